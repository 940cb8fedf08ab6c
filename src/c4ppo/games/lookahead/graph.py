"""The positions in which one seat is to move, and where each of its moves can lead.

A walk knows a position only by its key: an integer that the graph gives out.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.game import NO_MOVE
from c4ppo.games.positions import Positions, padded
from c4ppo.games.simulator import Simulator

_POSITIONS_AT_ONCE = 4096


class Level(NamedTuple):
    """One of the player's turns."""

    keys: np.ndarray
    """Its distinct positions, sorted."""
    moves: np.ndarray
    """The player's move in each."""


class Replies(NamedTuple):
    """All that can happen from a player's moves until its next turn."""

    keys: np.ndarray
    """The distinct positions in which it is to move again, sorted."""
    lost: np.ndarray
    """The distinct final positions that it has lost, sorted."""
    worst: float | None
    """Its lowest payoff in a game that has ended, if any has."""
    is_cut: bool
    """Whether games were left out for passing the limit of plies."""


class Graph(Protocol):
    """It is made for a seat, an opening to start from, and a limit of plies."""

    bytes_for_a_reply: int
    """The memory that each legal move of the opponent takes, at most."""

    def start(self) -> Replies:
        """From the opening to the player's first turn."""

    def replies(self, level: Level, turn: int) -> Replies:
        """From the player's turn of this number, counted from 0, to its next."""

    def positions(self, keys: np.ndarray) -> Positions: ...

    def games_to(self, keys: np.ndarray, earlier: Sequence[Level]) -> Tensor:
        """The moves of a game to each position, padded with -1, through all the `earlier` turns."""


class StateGraph:
    """The graph of any game without chance. It keeps the moves that first led to each position.

    Equal states are merged. Where the simulator can't compare states, each game stands alone.
    """

    bytes_for_a_reply = 300

    def __init__(self, simulator: Simulator, seat: int, opening: Sequence[int], plies: int) -> None:
        self._simulator, self._seat, self._plies = simulator, seat, plies
        self._opening = padded([opening])
        self._keys: dict[bytes, int] = {}
        self._games: list[bytes] = []

    def start(self) -> Replies:
        position = Positions.start(self._simulator, 1)
        for move in self._opening.T:  # one at a time, since it may end the game
            position = position.after(move)
        return self._until_next_turn(position, self._opening)

    def replies(self, level: Level, turn: int) -> Replies:
        parts = []
        for start in range(0, len(level.keys), _POSITIONS_AT_ONCE):
            rows = slice(start, start + _POSITIONS_AT_ONCE)
            games, moves = self.games_to(level.keys[rows]), torch.from_numpy(level.moves[rows])
            positions = Positions.of(self._simulator, games).after(moves.long())
            parts.append(self._until_next_turn(positions, _extended(games, moves)))
        return _joined(parts)

    def positions(self, keys: np.ndarray) -> Positions:
        return Positions.of(self._simulator, self.games_to(keys))

    def games_to(self, keys: np.ndarray, earlier: Sequence[Level] = ()) -> Tensor:
        games = [self._games[key] for key in keys.tolist()]
        width = max(map(len, games), default=0)
        joined = b"".join(game.ljust(width, b"\xff") for game in games)  # all ones is -1
        table = np.frombuffer(joined, np.int32).reshape(len(games), width // 4)
        return torch.from_numpy(table.astype(np.int64))

    def _until_next_turn(self, positions: Positions, games: Tensor) -> Replies:
        """The opponent may move several times in a row, or not at all."""
        parts = []
        while len(positions):
            payoffs, over = positions.paid * (1 - 2 * self._seat), positions.over
            is_cut = ~over & (positions.length >= self._plies)
            is_own_turn = ~over & ~is_cut & (positions.seat == self._seat)
            keys, lost = (
                self._keys_of(positions, games, mask)
                for mask in (is_own_turn, over & (payoffs < 0))
            )
            worst = float(payoffs[over].min()) + 0.0 if over.any() else None
            parts.append(Replies(keys, lost, worst, bool(is_cut.any())))
            rows = (~over & ~is_cut & ~is_own_turn).nonzero()[:, 0]
            if not len(rows):
                break
            parents, actions, _, positions = positions.select(rows).children()
            games = _extended(games[rows[parents]], actions)
        return _joined(parts)

    def _keys_of(self, positions: Positions, games: Tensor, mask: Tensor) -> np.ndarray:
        if not len(rows := mask.nonzero()[:, 0]):
            return np.zeros(0, np.int64)
        moves = [game[game != NO_MOVE].tobytes() for game in games[rows].int().numpy()]
        states, keys = positions.select(rows).keys(), []
        for name, game in zip(moves if states is None else states.tolist(), moves, strict=True):
            keys.append(key := self._keys.setdefault(name, len(self._games)))
            if key == len(self._games):
                self._games.append(game)
        return np.array(keys, np.int64)


def _extended(games: Tensor, moves: Tensor) -> Tensor:
    lengths = (games != NO_MOVE).sum(1, keepdim=True)
    wider = torch.nn.functional.pad(games, (0, 1), value=NO_MOVE)
    return wider.scatter(1, lengths, moves.long()[:, None])


def _joined(parts: Sequence[Replies]) -> Replies:
    keys, lost, payoffs, cuts = zip(*parts, strict=True)
    worst = min((payoff for payoff in payoffs if payoff is not None), default=None)
    return Replies(
        np.unique(np.concatenate(keys)), np.unique(np.concatenate(lost)), worst, any(cuts)
    )
