"""Exact scores of positions.

The standard board is left to BitBully, whose opening book makes every position quick. It is
AGPL-licensed, and only this module imports it. Other boards go to `solver.py`.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from threading import Lock
from typing import Any

import numpy as np

from c4ppo.games.connect import bitboard
from c4ppo.games.connect.rules import STANDARD, Rules
from c4ppo.games.connect.solver import ILLEGAL, UNSOLVED, Solver, new_solver, score_moves
from c4ppo.games.game import NO_MOVE, write_moves
from c4ppo.games.scored import UnsolvedError

NODES_PER_POSITION = 200_000_000
"""About 20 seconds."""
TABLE_SLOTS = 8_388_593
"""A prime number of them, which take 128 MB."""
_lock = Lock()


def has_solver(rules: Rules = STANDARD) -> bool:
    return rules != STANDARD or find_spec("bitbully") is not None


def require_solver(purpose: str, rules: Rules) -> None:
    if not has_solver(rules):
        raise UnsolvedError(
            f'{purpose} needs the solver extra: in c4ppo\'s folder, run pip install ".[solver]"'
        )


def solve(rules: Rules, moves: Sequence[int], nodes: int | None = None) -> tuple[int, ...]:
    """Each column's exact score for the mover of an unfinished game, or `ILLEGAL`.

    Positive wins, 0 draws and negative loses. The further from 0, the sooner the game ends.
    Off the standard board, the solver gives up after visiting so many `nodes`.
    """
    played = tuple(move for move in moves if move != NO_MOVE)
    require_solver("solving a position of this board", rules)
    with _lock:  # each solver has one table
        if rules == STANDARD:
            return _solve_with_bitbully(played)
        return _solve_with_own(rules, played, nodes or NODES_PER_POSITION)


@cache
def _bitbully() -> Any:
    import bitbully

    return bitbully.BitBully()


@lru_cache(maxsize=2**16)
def _solve_with_bitbully(moves: tuple[int, ...]) -> tuple[int, ...]:
    import bitbully

    board = bitbully.Board()
    for move in moves:
        board.play(move)
    scores = _bitbully().score_all_moves(board)
    return tuple(scores.get(column, ILLEGAL) for column in range(STANDARD.columns))


@lru_cache(maxsize=1)
def _own_solver(rules: Rules) -> Solver:
    return new_solver(rules, TABLE_SLOTS)


def _solve_with_own(rules: Rules, moves: tuple[int, ...], nodes: int) -> tuple[int, ...]:
    solver, scores = _own_solver(rules), np.zeros(rules.columns, np.int64)
    solver.budget[0] = nodes
    score_moves(rules, solver, bitboard.after_moves(rules, moves), True, scores)
    if UNSOLVED in scores:
        position = write_moves(moves, rules.columns) or "the empty board"
        raise UnsolvedError(
            f"{position} is too early in a game on this board for the exact solver, "
            f"which gives up after {nodes:,} positions"
        )
    return tuple(scores.tolist())
