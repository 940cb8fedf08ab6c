"""An exact solver for any `Rules`: null-window alpha-beta search with a transposition table.

A score is for the player to move. It is 0 for a draw. For a win it is positive: 1 if the winning
stone is the last that the player has, 2 if it is the last but one, and so on. A loss is minus that.
"""

from typing import NamedTuple

import numpy as np

from c4ppo.games.answers import ILLEGAL, UNSOLVED
from c4ppo.games.connect.bitboard import (
    Board,
    column_cells,
    count_cells,
    is_full,
    legal,
    play,
    safe_moves,
    threats,
    threats_of,
    wins,
)
from c4ppo.games.connect.rules import Rules
from c4ppo.support.kernels import inlined, jitable, kernel

_NO, _YES = 0, 1
_LATE_CELLS, _LATE_SLOTS = 14, 16381
_MOVER, _TAKEN, _MOVES_LEFT, _LOWER, _UPPER = range(5)


class Solver(NamedTuple):
    """The memory of a solver. What it has proven serves every later position of the same rules."""

    table: np.ndarray
    """For each slot, a position's key and the bounds on its score."""
    frames: np.ndarray
    """For each depth of the search: `_MOVER`, `_TAKEN`, `_MOVES_LEFT`, `_LOWER` and `_UPPER`."""
    ordered_moves: np.ndarray
    """For each depth: the stones to try and their priorities, the most promising last."""
    budget: np.ndarray
    """One number: how many more positions it may visit."""


def new_solver(rules: Rules, slots: int) -> Solver:
    """A slot takes 16 bytes. A prime number of them spreads the keys best."""
    depths = rules.cells + 1
    shapes = [(slots, 2), (depths, 5), (depths, rules.columns, 2), (1,)]
    return Solver(*(np.zeros(shape, np.int64) for shape in shapes))


@kernel
def score_moves(
    rules: Rules, solver: Solver, board: Board, exact: bool, scores: np.ndarray
) -> None:
    """Write each column's score into `scores`: only its sign, unless it is to be `exact`."""
    stones = count_cells(board.mover | board.opponent)
    for column in range(rules.columns):
        after = play(rules, board, column)
        if after.opponent == board.mover:
            scores[column] = ILLEGAL
        elif wins(rules, after):
            scores[column] = winning_score(rules, stones) if exact else 1
        else:
            score = solve(rules, solver, after, exact)
            scores[column] = UNSOLVED if score == UNSOLVED else -score


@inlined
def winning_score(rules: Rules, stones: int) -> int:
    """The score of a win by the next move, on a board with this many stones."""
    return (rules.cells + 1 - stones) // 2


@inlined
def position_key(rules: Rules, mover: int, taken: int) -> int:
    """A number, never 0, that no other position has: the mover's stones, and each column's top."""
    return mover | (((taken << 1) | rules.bottom) & ~taken)


@jitable
def solve(rules: Rules, solver: Solver, board: Board, exact: bool) -> int:
    """The score of a position that nobody has won yet, or only its sign, or `UNSOLVED`."""
    stones = count_cells(board.mover | board.opponent)
    if is_full(rules, board):
        return 0
    if threats(rules, board) & legal(rules, board):
        return winning_score(rules, stones) if exact else 1
    upper = winning_score(rules, stones) if exact else 1
    lower = -upper
    while lower < upper:
        # Quick wins and losses are cheap to prove, so the tests start far from 0.
        threshold = (lower + upper) // 2
        threshold = min(threshold, lower // 2) if threshold <= 0 else max(threshold, upper // 2)
        answer = score_exceeds(rules, solver, board, threshold)
        if answer == UNSOLVED:
            return UNSOLVED
        lower, upper = (threshold + 1, upper) if answer == _YES else (lower, threshold)
    return lower


@inlined
def score_exceeds(rules: Rules, solver: Solver, board: Board, threshold: int) -> int:
    """Whether the score is above `threshold`: 1, 0 or `UNSOLVED`. The mover can't win at once.

    It is if some move leaves the opponent with at most `-threshold - 1`. The search keeps a stack
    of its own, since Numba can't cache a recursive function safely.
    """
    table, frames, ordered_moves, budget = solver
    mover, taken = board.mover, board.mover | board.opponent
    depth = root = count_cells(taken)
    while budget[0] > 0:
        budget[0] -= 1
        safe = safe_moves(rules, mover ^ taken, taken)
        lower, upper = _bounds(rules, table, mover, taken, safe, depth)
        if lower <= threshold < upper:
            frames[depth, _MOVER], frames[depth, _TAKEN] = mover, taken
            frames[depth, _LOWER], frames[depth, _UPPER] = lower, upper
            frames[depth, _MOVES_LEFT] = _order(rules, mover, taken, safe, ordered_moves, depth)
        else:
            # Climb until a position has a move left to try that may still matter.
            answer = _YES if lower > threshold else _NO
            while True:
                if depth == root:
                    return answer
                depth, threshold, answer = depth - 1, -threshold - 1, 1 - answer
                if answer == _NO and frames[depth, _MOVES_LEFT]:
                    break
                lower = threshold + 1 if answer == _YES else frames[depth, _LOWER]
                upper = frames[depth, _UPPER] if answer == _YES else threshold
                key = position_key(rules, frames[depth, _MOVER], frames[depth, _TAKEN])
                slot = _slot(rules, table, key, depth)
                table[slot, 0], table[slot, 1] = key, _pack(lower, upper)
        frames[depth, _MOVES_LEFT] -= 1
        stone = ordered_moves[depth, frames[depth, _MOVES_LEFT], 0]
        mover, taken = frames[depth, _MOVER] ^ frames[depth, _TAKEN], frames[depth, _TAKEN] | stone
        depth, threshold = depth + 1, -threshold - 1
    return UNSOLVED


@inlined
def _slot(rules: Rules, table: np.ndarray, key: int, stones: int) -> int:
    """Late positions are many, and cheap to solve again. They keep to slots that stay in cache."""
    if rules.cells - stones <= _LATE_CELLS and len(table) > _LATE_SLOTS:
        return key % _LATE_SLOTS
    return key % len(table)


@inlined
def _pack(lower: int, upper: int) -> int:
    return (lower << 8) | (upper + 128)


@inlined
def _bounds(
    rules: Rules, table: np.ndarray, mover: int, taken: int, safe: int, stones: int
) -> tuple[int, int]:
    """The least and the most that a position can score, by the rules and by the table."""
    if not safe:
        return -winning_score(rules, stones + 1), -winning_score(rules, stones + 1)
    if stones >= rules.cells - 2:
        return 0, 0
    key = position_key(rules, mover, taken)
    slot = _slot(rules, table, key, stones)
    if table[slot, 0] == key:
        packed = table[slot, 1]
        return packed >> 8, (packed & 255) - 128
    return -winning_score(rules, stones + 3), winning_score(rules, stones + 2)


@inlined
def _order(rules: Rules, mover: int, taken: int, safe: int, moves: np.ndarray, depth: int) -> int:
    """Sort the safe moves by the threats that they make, then by the centre. Returns how many."""
    count = 0
    for column in range(rules.columns):
        stone = safe & column_cells(rules, column)
        if stone:
            made = (
                count_cells(threats_of(rules, mover | stone, taken | stone)) if stone != safe else 0
            )
            priority, place = 64 * made - abs(2 * column + 1 - rules.columns), count
            while place and moves[depth, place - 1, 1] > priority:
                moves[depth, place, 0] = moves[depth, place - 1, 0]
                moves[depth, place, 1] = moves[depth, place - 1, 1]
                place -= 1
            moves[depth, place, 0], moves[depth, place, 1] = stone, priority
            count += 1
    return count
