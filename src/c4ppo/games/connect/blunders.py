"""Where lost games were thrown away, and who wins with perfect play, by c4ppo's own solver."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.connect.bitboard import Board, after_moves
from c4ppo.games.connect.exact import TABLE_SLOTS
from c4ppo.games.connect.notation import pad_moves
from c4ppo.games.connect.rules import STANDARD, Rules
from c4ppo.games.connect.solver import UNSOLVED, new_solver, score_moves
from c4ppo.games.game import NO_MOVE
from c4ppo.support.progress import Progress

_SLOTS = 2_097_143
_LARGEST_SOLVABLE_BOARD, _NODES_FOR_A_BOARD = 36, 150_000_000
_LEAST_SHARE_FOR_ONE_POSITION = 1 / 16


@cache
def first_seats_outcome(rules: Rules) -> int | None:
    """With perfect play, or `None` where the board is too large to tell."""
    if rules == STANDARD:
        return 1
    if rules.cells > _LARGEST_SOLVABLE_BOARD:
        return None
    solver, scores = new_solver(rules, TABLE_SLOTS), np.zeros(rules.columns, np.int64)
    solver.budget[0] = _NODES_FOR_A_BOARD
    score_moves(rules, solver, Board(0, 0, 0), False, scores)
    return 1 if 1 in scores else None if UNSOLVED in scores else int(scores.max())


def blunders(
    rules: Rules,
    games: Tensor,
    seat: int,
    target: int,
    nodes: int,
    progress: Progress | None = None,
) -> tuple[Tensor, Tensor]:
    """Each game's last position in which the seat could reach the target, and its best moves.

    The solver goes back through all the games together, the cheap late positions first, until it
    has visited so many `nodes`.

    Returns:
        The distinct positions as moves, padded with -1, and a mask of the moves.
    """
    solver, scores = new_solver(rules, _SLOTS), np.zeros(rules.columns, np.int64)
    waiting: dict[int, dict[Board, list[int]]] = {stones: {} for stones in range(-2, rules.cells)}
    for game in games.tolist():
        moves = [move for move in game if move != NO_MOVE]
        moves = moves[: len(moves) - (len(moves) - seat) % 2]  # to the seat's last turn
        waiting[len(moves)][after_moves(rules, moves)] = moves
    positions, best, least = [], [], int(nodes * _LEAST_SHARE_FOR_ONE_POSITION)
    for stones in reversed(range(rules.cells)):
        share = max(least, nodes // (len(waiting[stones]) + 1))
        for board, moves in waiting[stones].items():
            solver.budget[0] = allowed = min(nodes, share)
            score_moves(rules, solver, board, False, scores)
            nodes -= allowed - solver.budget[0]
            if progress:
                progress(1)
            if scores.max() < target:
                waiting[stones - 2][after_moves(rules, moves[:-2])] = moves[:-2]
            elif UNSOLVED not in scores:
                positions.append(moves)
                best.append((scores == scores.max()).tolist())
    return pad_moves(rules, positions), torch.tensor(best).bool().view(-1, rules.columns)
