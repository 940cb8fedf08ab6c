"""Every game that a deterministic player can meet.

Such a player has one move in each position, so going forward ply by ply, with every move for its
opponent, reaches them all. Equal positions are merged by sorting their keys. Mirror images are not,
since a network need not answer them alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.connect.bitboard import Board, column_cells, is_full, legal, play, wins
from c4ppo.games.connect.rules import Rules
from c4ppo.games.connect.solver import position_key
from c4ppo.games.game import NO_MOVE
from c4ppo.support.errors import InputError
from c4ppo.support.kernels import inlined, kernel
from c4ppo.support.memory import free_bytes

Chooser = Callable[["Walk", np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the keys of the positions at a walk's present ply to the player's moves and its values."""
_NOTHING, _LOST, _DRAWN, _WON = range(4)
_REPEATS = 10
_BYTES_FOR_A_POSITION = 24
"""Its key, its key again once they are distinct, and the player's answer."""


@dataclass
class Walk:
    """One seat's walk, as far as it has come."""

    rules: Rules
    seat: int
    """The player's."""
    levels: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    """For each of the player's turns so far: the sorted keys of its positions, and its moves."""
    losses: list[tuple[int, np.ndarray]] = field(default_factory=list)
    """After how many plies it has lost, and the keys of those final positions."""
    can_draw: bool = False
    can_win: bool = False
    is_whole: bool = True
    """False once positions, or other orders of moves that may matter, have been left out."""

    def __post_init__(self) -> None:
        empty = Board(0, 0, 0)
        starts = (
            [play(self.rules, empty, c) for c in range(self.rules.columns)]
            if self.seat
            else [empty]
        )
        keys = [position_key(self.rules, 0, board.opponent) for board in starts]
        self.frontier = np.sort(np.array(keys, np.uint64).view(np.int64))
        """The keys of the positions in which the player is to move next."""

    @property
    def ply(self) -> int:
        """How many stones the positions of the frontier have."""
        return self.seat + 2 * len(self.levels)

    @property
    def is_over(self) -> bool:
        return not len(self.frontier)

    @property
    def positions(self) -> int:
        return sum(len(keys) for keys, _ in self.levels)

    @property
    def lost_positions(self) -> int:
        return sum(len(keys) for _, keys in self.losses)

    @property
    def is_complete(self) -> bool:
        """Whether every game has been followed to its end."""
        return self.is_over and self.is_whole

    @property
    def worst_result(self) -> int | None:
        """For the player, among the games that have ended, if any has."""
        if self.losses:
            return -1
        if self.can_draw:
            return 0
        return 1 if self.can_win else None

    def run(self, choose: Chooser, *, plies: int | None = None, budget: int | None = None) -> Self:
        """Go to the end, or through so many `plies`, or through about `budget` positions.

        To keep to a budget, it goes on only from the positions that the player likes least.
        """
        last = min(plies or self.rules.cells, self.rules.cells)
        while not self.is_over and self.ply < last:
            width = None
            if budget is not None:
                left = budget - self.positions - len(self.frontier)
                width = max(1, left // (self.rules.cells - self.ply + 1))
            self.advance(choose, width if self.ply + 2 <= last else 0)
        return self

    def advance(self, choose: Chooser, width: int | None = None) -> None:
        """Make the player's move, and then every reply, in at most `width` of the positions."""
        keys, (moves, values) = self.frontier, choose(self, self.frontier)
        self.levels.append((keys, moves := moves.astype(np.int8)))
        counts = np.zeros(4, np.int64)
        going_on = np.zeros(len(keys), bool)
        _after_own_moves(self.rules, keys, moves, going_on, counts)
        rows = np.flatnonzero(going_on)
        if width is not None and len(rows) > width:
            self.is_whole, rows = False, rows[values[rows].argsort(kind="stable")[:width]]
        self._check_fits(len(rows))
        found, lost = np.empty((2, len(rows) * self.rules.columns), np.int64)
        _after_replies(self.rules, keys[rows], moves[rows], found, lost, counts)
        self.frontier = _distinct(found[: counts[_NOTHING]])
        self.can_draw |= bool(counts[_DRAWN])
        self.can_win |= bool(counts[_WON])
        if counts[_LOST]:
            self.losses.append((self.ply, _distinct(lost[: counts[_LOST]])))

    def boards(self, keys: np.ndarray) -> np.ndarray:
        """Positions in which the player is to move, each as a row of a `Board`."""
        _write_boards(self.rules, keys, self.seat, boards := np.empty((len(keys), 3), np.int64))
        return boards

    def games_to(self, keys: np.ndarray, ply: int) -> Tensor:
        """For each position of so many stones, a game of this walk to it, padded with -1."""
        games, keys = np.full((len(keys), self.rules.cells), NO_MOVE), keys.copy()
        for earlier in range(ply - 2, -1, -2):
            _step_back(self.rules, keys, *self.levels[earlier // 2], games, earlier)
        if self.seat:
            stones = self.boards(keys)[:, 1]
            games[:, 0] = np.log2(stones).astype(int) // self.rules.stride
        return torch.from_numpy(games)

    def lost_games(self, most: int) -> Tensor:
        """Up to so many, spread evenly over all of them from the shortest on, padded with -1."""
        games = [torch.zeros(0, self.rules.cells, dtype=torch.long)]
        stride = -(-self.lost_positions // most)
        games += [self.games_to(keys[::stride], ply) for ply, keys in self.losses]
        return torch.cat(games)[:most]

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        """Up to so many positions from each turn, as games, and a mask of the player's moves.

        Those of the first turns come several times, since all the others follow from them.
        """
        games, chosen = [], []
        for turn, (keys, moves) in enumerate(self.levels):
            rows = (
                np.linspace(0, len(keys) - 1, min(count, _REPEATS * len(keys))).round().astype(int)
            )
            games.append(self.games_to(keys[rows], self.seat + 2 * turn))
            chosen.append(torch.from_numpy(moves[rows, None] == np.arange(self.rules.columns)))
        return torch.cat(games), torch.cat(chosen)

    def _check_fits(self, parents: int) -> None:
        needed = _BYTES_FOR_A_POSITION * parents * self.rules.columns
        if needed > 2**27 and needed > (free := free_bytes()):
            raise InputError(
                f"after {self.positions:,} positions, ply {self.ply} needs {needed / 2**30:.1f} GB "
                f"more memory, and {free / 2**30:.1f} GB are free: stop sooner, with --plies "
                f"{self.ply - 2}"
            )


def _distinct(keys: np.ndarray) -> np.ndarray:
    """`np.unique`, without its copy."""
    keys.sort()
    return keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]


@inlined
def _board_of(rules: Rules, key: int, seat: int) -> Board:
    """A key has a mark on top of each column, and below that the mover's stones."""
    taken = key & 0
    for column in range(rules.columns):
        bits = (key >> rules.stride * column) & ((1 << rules.stride) - 1)
        for distance in (1, 2, 4, 8, 16):
            bits |= bits >> distance
        taken |= (bits >> 1) << rules.stride * column
    return Board(key & taken, ~key & taken, seat)


@kernel
def _write_boards(rules: Rules, keys: np.ndarray, seat: int, boards: np.ndarray) -> None:
    for row in range(len(keys)):
        boards[row, 0], boards[row, 1], boards[row, 2] = _board_of(rules, keys[row], seat)


@kernel
def _after_own_moves(
    rules: Rules, keys: np.ndarray, moves: np.ndarray, going_on: np.ndarray, counts: np.ndarray
) -> None:
    for row in range(len(keys)):
        board = play(rules, _board_of(rules, keys[row], 0), np.int64(moves[row]))
        going_on[row] = not wins(rules, board) and not is_full(rules, board)
        counts[_WON] += wins(rules, board)
        counts[_DRAWN] += not wins(rules, board) and is_full(rules, board)


@kernel
def _after_replies(
    rules: Rules,
    keys: np.ndarray,
    moves: np.ndarray,
    found: np.ndarray,
    lost: np.ndarray,
    counts: np.ndarray,
) -> None:
    for row in range(len(keys)):
        before = play(rules, _board_of(rules, keys[row], 0), np.int64(moves[row]))
        for column in range(rules.columns):
            if legal(rules, before) & column_cells(rules, column):
                board = play(rules, before, column)
                kind = (
                    _LOST if wins(rules, board) else _DRAWN if is_full(rules, board) else _NOTHING
                )
                if kind != _DRAWN:
                    key = position_key(rules, board.mover, board.mover | board.opponent)
                    (lost if kind == _LOST else found)[counts[kind]] = key
                counts[kind] += 1


@kernel
def _step_back(
    rules: Rules,
    keys: np.ndarray,
    earlier_keys: np.ndarray,
    earlier_moves: np.ndarray,
    games: np.ndarray,
    ply: int,
) -> None:
    """Replace each key with that of a position two plies earlier, from which it was reached."""
    for row in range(len(keys)):
        own, other, _ = _board_of(rules, keys[row], 0)
        for pair in range(rules.columns**2):
            move, reply = divmod(pair, rules.columns)
            last = _top_stone(rules, own | other, reply) & other
            stone = _top_stone(rules, (own | other) ^ last, move) & own
            key = position_key(rules, own ^ stone, (own | other) ^ last ^ stone)
            place = np.searchsorted(earlier_keys[:-1], key)
            if last and stone and earlier_keys[place] == key and earlier_moves[place] == move:
                keys[row], games[row, ply], games[row, ply + 1] = key, move, reply
                break


@inlined
def _top_stone(rules: Rules, taken: int, column: int) -> int:
    return taken & ~(taken >> 1) & column_cells(rules, column)
