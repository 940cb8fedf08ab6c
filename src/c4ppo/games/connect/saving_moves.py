"""The moves that a proof stores in Connect Four: by c4ppo's own solver, or else BitBully."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from c4ppo.games.connect import exact
from c4ppo.games.connect.bitboard import Board, column_cells, count_cells, legal, play, wins
from c4ppo.games.connect.reach import moves_that_reach
from c4ppo.games.connect.rules import STANDARD, Rules, cell_bits
from c4ppo.games.connect.solver import UNSOLVED, Solver, new_solver, score_moves, solve
from c4ppo.games.game import NO_MOVE
from c4ppo.support.kernels import kernel
from c4ppo.support.progress import Progress

_EMPTY_CELLS_FOR_EXACT_SCORES = 26
"""Up to here it is cheap to find the quickest win, which leaves the fewest new games to walk."""
_FIRST_BUDGET = 5_000_000


class MoveFinder:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._solver = rules, new_solver(rules, exact.TABLE_SLOTS)

    def move(self, board: Board, ranking: np.ndarray, target: int, progress: Progress) -> int:
        """A move that reaches the target, or else `NO_MOVE`.

        Args:
            board: An unfinished game.
            ranking: The columns, the player's favourite first. It decides among equal moves.
            target: 1 for a win, or 0 for at least a draw.
            progress: It is told of no work done, but is called now and then, and may stop this.
        """
        rules = self._rules
        if rules.cells - count_cells(board.mover | board.opponent) <= _EMPTY_CELLS_FOR_EXACT_SCORES:
            scores = self._exact_scores(board, progress)
        elif rules == STANDARD and exact.has_solver(rules):
            progress(0)
            scores = np.array(exact.solve(rules, _moves_to(rules, board)))
        else:
            good = (c for c in ranking.tolist() if self._reaches(board, c, target, progress))
            return next(good, NO_MOVE)
        best = int(ranking[scores[ranking].argmax()])
        return best if scores[best] >= target else NO_MOVE

    def _exact_scores(self, board: Board, progress: Progress) -> np.ndarray:
        scores = np.empty(self._rules.columns, np.int64)
        for _ in self._ever_longer_tries(progress):
            score_moves(self._rules, self._solver, board, True, scores)
            if UNSOLVED not in scores:
                break
        return scores

    def _reaches(self, board: Board, column: int, target: int, progress: Progress) -> bool:
        rules = self._rules
        if not legal(rules, board) & column_cells(rules, column):
            return False
        if wins(rules, after := play(rules, board, column)):
            return True
        tries = (_outcome(rules, self._solver, after) for _ in self._ever_longer_tries(progress))
        return -next(outcome for outcome in tries if outcome != UNSOLVED) >= target

    def _ever_longer_tries(self, progress: Progress) -> Iterator[None]:
        """The solver keeps what it has proven, so a try that runs out is not wasted."""
        for doublings in count():
            self._solver.budget[0] = _FIRST_BUDGET << doublings
            yield
            progress(0)


@kernel
def _outcome(rules: Rules, solver: Solver, board: Board) -> int:
    return solve(rules, solver, board, False)


def _moves_to(rules: Rules, board: Board) -> list[int]:
    seat = count_cells(board.mover | board.opponent) % 2
    stones = {
        (column, row): seat if board.mover >> int(bit) & 1 else 1 - seat
        for (row, column), bit in np.ndenumerate(cell_bits(rules))
        if (board.mover | board.opponent) >> int(bit) & 1
    }
    return moves_that_reach(rules, stones)
