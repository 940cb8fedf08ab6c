"""The walk's graph for Connect Four, in kernels. A key is the whole position, in 8 bytes.

`StateGraph` gives the same walks, but needs far more time and memory for each position.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.connect.bitboard import Board, column_cells, is_full, legal, play, wins
from c4ppo.games.connect.rules import Rules
from c4ppo.games.connect.saving_moves import MoveFinder
from c4ppo.games.connect.simulator import ConnectFour
from c4ppo.games.connect.solver import position_key
from c4ppo.games.game import NO_MOVE
from c4ppo.games.lookahead.graph import Level, Replies, StateGraph
from c4ppo.games.positions import Positions
from c4ppo.support.kernels import inlined, jitable, kernel
from c4ppo.support.progress import Progress

_OPEN, _LOST, _DRAWN, _WON = range(4)
"""How a game stands for the player. The kernels count the games of each kind."""


class KeyGraph:
    keys_are_observations = True

    def __init__(self, game: ConnectFour, seat: int, opening: Sequence[int], plies: int) -> None:
        self._game, self._rules, self._seat, self._plies = game, game.rules, seat, plies
        # A fit to walks of networks on boards from 4x4 to 6x7.
        self.expected_positions = int(math.exp(1.9 + 0.385 * self._rules.cells))
        # The few positions of the first turn come from the general graph.
        general = StateGraph(game, seat, opening, plies)
        start = general.start()
        games = general.games_to(np.concatenate([start.keys, start.lost]))
        boards = torch.stack(tuple(Positions.of(game, games).state), 1).tolist()
        words = [position_key(self._rules, mover, mover | other) for mover, other, _ in boards]
        keys = np.array(words, np.uint64).view(np.int64)
        self._first_keys, self._first_games = np.sort(keys), games.numpy()[keys.argsort()]
        running, lost = np.split(keys, [len(start.keys)])
        self._start = start._replace(keys=np.sort(running), lost=np.sort(lost))

    @property
    def bytes_for_a_move(self) -> int:
        """For each reply: its key, its key again once they are distinct, and the answer to it."""
        return 24 * self._rules.columns

    def start(self) -> Replies:
        return self._start

    def replies(self, level: Level, turn: int) -> Replies:
        (keys, moves), counts = level, np.zeros(4, np.int64)
        going_on, endings = np.zeros(len(keys), bool), np.ones(len(keys), np.int8)
        _after_own_moves(self._rules, keys, moves, going_on, endings, counts)
        next_ply = self._first_games.shape[1] + 2 * turn + 2
        is_cut = next_ply > self._plies and going_on.any()
        rows = np.flatnonzero(going_on & (next_ply <= self._plies))
        found, lost = np.empty((2, len(rows) * self._rules.columns), np.int64)
        _after_replies(self._rules, keys, moves, rows, found, lost, endings, counts)
        if next_ply == self._plies and counts[_OPEN]:
            is_cut, counts[_OPEN] = True, 0
        payoffs = [payoff for kind, payoff in enumerate((-1, 0, 1), _LOST) if counts[kind]]
        running, lost = _distinct(found[: counts[_OPEN]]), _distinct(lost[: counts[_LOST]])
        return Replies(running, lost, min(payoffs, default=None), bool(is_cut), endings)

    def positions(self, keys: np.ndarray) -> Positions:
        _write_boards(self._rules, keys, self._seat, boards := np.empty((len(keys), 3), np.int64))
        return Positions.at(self._game, torch.from_numpy(boards).unbind(1))

    def games_to(self, keys: np.ndarray, earlier: Sequence[Level]) -> Tensor:
        first_ply, keys = self._first_games.shape[1], keys.copy()
        games = np.full((len(keys), self._rules.cells), NO_MOVE)
        for turn in reversed(range(len(earlier))):
            _step_back(self._rules, keys, *earlier[turn], games, first_ply + 2 * turn)
        games[:, :first_ply] = self._first_games[self._first_keys.searchsorted(keys)]
        return torch.from_numpy(games)

    def parents(self, keys: np.ndarray, level: Level) -> np.ndarray:
        _mark_parents(self._rules, keys, *level, is_parent := np.zeros(len(level.keys), bool))
        return level.keys[is_parent]

    def saving_moves(
        self, keys: np.ndarray, logits: np.ndarray, target: int, progress: Progress
    ) -> np.ndarray:
        boards, moves = torch.stack(tuple(self.positions(keys).state), 1).tolist(), []
        for board, ranking in zip(boards, (-logits).argsort(1, kind="stable"), strict=True):
            moves.append(self._finder.move(Board(*board), ranking, target, progress))
        return np.array(moves)

    @cached_property
    def _finder(self) -> MoveFinder:
        return MoveFinder(self._rules)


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
    rules: Rules,
    keys: np.ndarray,
    moves: np.ndarray,
    going_on: np.ndarray,
    endings: np.ndarray,
    counts: np.ndarray,
) -> None:
    for row in range(len(keys)):
        board = play(rules, _board_of(rules, keys[row], 0), np.int64(moves[row]))
        going_on[row] = not wins(rules, board) and not is_full(rules, board)
        counts[_WON] += wins(rules, board)
        if not wins(rules, board) and is_full(rules, board):
            counts[_DRAWN] += 1
            endings[row] = 0


@kernel
def _after_replies(
    rules: Rules,
    keys: np.ndarray,
    moves: np.ndarray,
    rows: np.ndarray,
    found: np.ndarray,
    lost: np.ndarray,
    endings: np.ndarray,
    counts: np.ndarray,
) -> None:
    for row in rows:
        before = play(rules, _board_of(rules, keys[row], 0), np.int64(moves[row]))
        for column in range(rules.columns):
            if legal(rules, before) & column_cells(rules, column):
                board = play(rules, before, column)
                kind = _LOST if wins(rules, board) else _DRAWN if is_full(rules, board) else _OPEN
                if kind != _DRAWN:
                    key = position_key(rules, board.mover, board.mover | board.opponent)
                    (lost if kind == _LOST else found)[counts[kind]] = key
                if kind != _OPEN:
                    endings[row] = min(endings[row], kind - _DRAWN)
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
        for pair in range(rules.columns**2):
            move, reply = divmod(pair, rules.columns)
            place = _place_of_parent(rules, keys[row], move, reply, earlier_keys, earlier_moves)
            if place >= 0:
                keys[row], games[row, ply], games[row, ply + 1] = earlier_keys[place], move, reply
                break


@kernel
def _mark_parents(
    rules: Rules,
    keys: np.ndarray,
    earlier_keys: np.ndarray,
    earlier_moves: np.ndarray,
    is_parent: np.ndarray,
) -> None:
    for key in keys:
        for pair in range(rules.columns**2):
            move, reply = divmod(pair, rules.columns)
            place = _place_of_parent(rules, key, move, reply, earlier_keys, earlier_moves)
            if place >= 0:
                is_parent[place] = True


@jitable
def _place_of_parent(
    rules: Rules, key: int, move: int, reply: int, keys: np.ndarray, moves: np.ndarray
) -> int:
    """The row of an earlier turn whose move, and then this reply, lead to the key; or else -1."""
    own, other, _ = _board_of(rules, key, 0)
    last = _top_stone(rules, own | other, reply) & other
    stone = _top_stone(rules, (own | other) ^ last, move) & own
    if not last or not stone:
        return -1
    parent = position_key(rules, own ^ stone, (own | other) ^ last ^ stone)
    place = int(np.searchsorted(keys, parent))
    while place < len(keys) and keys[place] == parent:  # a proof may follow several of its moves
        if moves[place] == move:
            return place
        place += 1
    return -1


@inlined
def _top_stone(rules: Rules, taken: int, column: int) -> int:
    return taken & ~(taken >> 1) & column_cells(rules, column)
