"""The positions in which one seat is to move, and where each of its moves can lead.

A walk knows a position only by its key: an integer that the graph gives out.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.game import NO_MOVE
from c4ppo.games.lookahead import minimax
from c4ppo.games.positions import Positions, padded
from c4ppo.games.simulator import Simulator
from c4ppo.support.errors import InputError, TooLittleMemoryError
from c4ppo.support.memory import free_bytes
from c4ppo.support.progress import Progress
from c4ppo.support.seeding import global_states

_POSITIONS_AT_ONCE, _BYTES_FOR_A_POSITION = 4096, 300
_SOLVERS_SECONDS = 20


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
    endings: np.ndarray
    """For each of the player's moves, the worst outcome that ends a game: -1, 0, or else 1."""


class Graph(Protocol):
    """It is made for a seat, an opening to start from, and a limit of plies."""

    keys_are_observations: bool
    """Whether an observation always has the same key, in any process, and a key only one turn."""
    expected_positions: int
    """About how many a walk meets, or 0 if that is unknown."""

    @property
    def bytes_for_a_move(self) -> int:
        """The memory that the replies to one move of the player take, at most."""

    def start(self) -> Replies:
        """From the opening to the player's first turn."""

    def replies(self, level: Level, turn: int) -> Replies:
        """From the player's turn of this number, counted from 0, to its next."""

    def positions(self, keys: np.ndarray) -> Positions: ...

    def games_to(self, keys: np.ndarray, earlier: Sequence[Level]) -> Tensor:
        """The moves of a game to each position, padded with -1, through all the `earlier` turns."""

    def parents(self, keys: np.ndarray, level: Level) -> np.ndarray:
        """The keys of the level's positions whose moves can lead to any of these, a turn later."""

    def saving_moves(
        self, keys: np.ndarray, logits: np.ndarray, target: int, progress: Progress
    ) -> np.ndarray:
        """In each position, a move whose outcome is at least `target`, or else `NO_MOVE`.

        It prefers a quick win, and among equal moves the one with the highest of the `logits`.
        """


def check_fits(graph: Graph, moves: int, what: str, way_out: str = "") -> None:
    """Refuse to follow so many of the player's moves, if memory would run out."""
    needed = graph.bytes_for_a_move * moves
    if needed > 2**27 and needed > (free := free_bytes()):
        raise TooLittleMemoryError(
            f"{what} needs {needed / 2**30:.1f} GB more memory, and {free / 2**30:.1f} GB are "
            f"free{way_out}"
        )


class StateGraph:
    """The graph of any game without chance. It keeps the moves that first led to each position.

    Equal states are merged. Where the simulator can't compare states, each game stands alone.
    """

    keys_are_observations, expected_positions = False, 0

    def __init__(self, simulator: Simulator, seat: int, opening: Sequence[int], plies: int) -> None:
        self._simulator, self._seat, self._plies = simulator, seat, plies
        self._opening = padded([opening])
        self.bytes_for_a_move = _BYTES_FOR_A_POSITION * simulator.game.num_actions
        self._keys: dict[bytes, int] = {}
        self._games: list[bytes] = []

    def start(self) -> Replies:
        with self._refusing_chance():
            position = Positions.start(self._simulator, 1)
            for move in self._opening.T:  # one at a time, since it may end the game
                position = position.after(move)
            return self._until_next_turn(position, self._opening)[0]

    def replies(self, level: Level, turn: int) -> Replies:
        return _joined([self._after(part)[0] for part in _parts_of(level)])

    def parents(self, keys: np.ndarray, level: Level) -> np.ndarray:
        found = []
        for part in _parts_of(level):
            rows, children = self._after(part)[1]
            found.append(part.keys[rows[np.isin(children, keys)]])
        return np.concatenate(found)

    def saving_moves(
        self, keys: np.ndarray, logits: np.ndarray, target: int, progress: Progress
    ) -> np.ndarray:
        budget = _SOLVERS_SECONDS * self._simulator.moves_a_second
        lower, _, upper = (s.numpy() for s in minimax.solve(self.positions(keys), budget))
        progress(0)
        can_reach, may_reach = (np.sign(bound.max(1)) >= target for bound in (lower, upper))
        moves = np.where(lower == lower.max(1, keepdims=True), logits, -np.inf).argmax(1)
        moves[~can_reach] = NO_MOVE
        if (unsolved := np.flatnonzero(may_reach & ~can_reach)).size and len(keys) == 1:
            raise InputError(f"{self._simulator.game.name} is too large for the solver of a proof")
        for half in filter(len, np.array_split(unsolved, 2)):  # each gets the whole budget
            moves[half] = self.saving_moves(keys[half], logits[half], target, progress)
        return moves

    def positions(self, keys: np.ndarray) -> Positions:
        return Positions.of(self._simulator, self.games_to(keys))

    def games_to(self, keys: np.ndarray, earlier: Sequence[Level] = ()) -> Tensor:
        games = [self._games[key] for key in keys.tolist()]
        width = max(map(len, games), default=0)
        joined = b"".join(game.ljust(width, b"\xff") for game in games)  # all ones is -1
        table = np.frombuffer(joined, np.int32).reshape(len(games), width // 4)
        return torch.from_numpy(table.astype(np.int64))

    def _after(self, level: Level) -> tuple[Replies, np.ndarray]:
        games, moves = self.games_to(level.keys), torch.from_numpy(level.moves)
        with self._refusing_chance():
            positions = Positions.of(self._simulator, games).after(moves.long())
            return self._until_next_turn(positions, _extended(games, moves))

    @contextmanager
    def _refusing_chance(self) -> Iterator[None]:
        """A `BatchedGame` may draw no random numbers. Trial games miss those that seldom matter."""
        game, before = self._simulator.game, global_states()
        yield
        if game.is_batched and global_states() != before:
            raise InputError(
                f"{game.name} draws random numbers, so its games can't all be walked: make each "
                "chance event a turn of its own, with chance()"
            )

    def _until_next_turn(self, positions: Positions, games: Tensor) -> tuple[Replies, np.ndarray]:
        """The opponent may move several times in a row, or not at all.

        Returns:
            The replies; and for each way to the next turn, the row that it starts from and the
            key that it leads to, (2, ways).
        """
        parts, ways = [], []
        origins, endings = np.arange(len(positions)), np.ones(len(positions), np.int8)
        while len(positions):
            payoffs, over = positions.paid * (1 - 2 * self._seat), positions.over
            is_cut = ~over & (positions.length >= self._plies)
            is_own_turn = ~over & ~is_cut & (positions.seat == self._seat)
            keys, lost = (
                self._keys_of(positions, games, mask)
                for mask in (is_own_turn, over & (payoffs < 0))
            )
            worst = float(payoffs[over].min()) + 0.0 if over.any() else None
            parts.append(Replies(keys, lost, worst, bool(is_cut.any()), endings[:0]))
            ways.append(np.stack([origins[is_own_turn.numpy()], keys]))
            np.minimum.at(endings, origins[over.numpy()], payoffs[over].sign().char().numpy())
            rows = (~over & ~is_cut & ~is_own_turn).nonzero()[:, 0]
            if not len(rows):
                break
            parents, actions, _, positions = positions.select(rows).children()
            games, origins = (
                _extended(games[rows[parents]], actions),
                origins[rows[parents].numpy()],
            )
        return _joined(parts)._replace(endings=endings), np.hstack(ways)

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


def _parts_of(level: Level) -> Iterator[Level]:
    for start in range(0, len(level.keys), _POSITIONS_AT_ONCE):
        yield Level(*(column[start : start + _POSITIONS_AT_ONCE] for column in level))


def _joined(parts: Sequence[Replies]) -> Replies:
    keys, lost, payoffs, cuts, endings = zip(*parts, strict=True)
    worst = min((payoff for payoff in payoffs if payoff is not None), default=None)
    distinct_keys, distinct_lost = (np.unique(np.concatenate(part)) for part in (keys, lost))
    return Replies(distinct_keys, distinct_lost, worst, any(cuts), np.concatenate(endings))
