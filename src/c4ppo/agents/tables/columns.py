"""`tables` on a board of Connect Four: its shapes, and its moves. The Kaggle file includes this."""

from functools import cache, partial

import numpy as np

from c4ppo.agents.tables.judge import Judge
from c4ppo.agents.tables.lookups import FORBIDDEN, Families, board_bytes
from c4ppo.agents.tables.shapes import Layout, Shape, layout_of
from c4ppo.games.connect.bitboard import Board, count_cells, legal, safe_moves, threats
from c4ppo.games.connect.rules import Rules, or_standard, unless_standard
from c4ppo.support.kernels import kernel

EMPTY, FIRST, SECOND, LANDING = range(4)
"""A cell's states. A stone would land on the lowest free cell of its column."""


@cache
def column_layout(rules: Rules) -> Layout:
    """Its shapes are the winning lines, or on a board without any, the single cells."""
    cells = np.arange(rules.cells).reshape(rules.rows, rules.columns)
    shapes = [tuple(int(cells[row, column]) for column, row in line) for line in rules.lines]
    symmetries = [cells.ravel(), cells[:, ::-1].ravel()]
    shapes = shapes or [(cell,) for cell in range(rules.cells)]
    return layout_of(shapes, 4, [s.tolist() for s in symmetries], partial(_obeys_gravity, rules))


def _obeys_gravity(rules: Rules, shape: Shape, states: np.ndarray) -> np.ndarray:
    """Each state tells something of its column's height, and some height must fit them all."""
    rows, columns = np.divmod(shape, rules.columns)
    least = np.select([states == EMPTY, states == LANDING], [0, rows], rows + 1)
    most = np.select([states == EMPTY, states == LANDING], [rows - 1, rows], rules.rows)
    fits = [least[:, columns == c].max(1) <= most[:, columns == c].min(1) for c in set(columns)]
    return np.all(fits, 0)


def column_families(rules: Rules, boards: np.ndarray, wanted: np.ndarray) -> Families:
    """`boards` has a `Board` in each row. Only the `wanted` ones get their children."""
    count, size = len(boards), board_bytes(rules.cells)
    families = Families(
        np.zeros((count, size), np.uint8),
        np.zeros((count, rules.columns), np.float32),
        np.empty((np.count_nonzero(wanted) * rules.columns, size), np.uint8),
        np.zeros(count + 1, np.int64),
    )
    _find_families(unless_standard(rules), boards, wanted, families)
    return families._replace(children=families.children[: families.starts[-1]])


@kernel
def _find_families(
    given: Rules | None, boards: np.ndarray, wanted: np.ndarray, out: Families
) -> None:
    rules, found = or_standard(given), 0
    for index in range(len(boards)):
        board, cells = (
            Board(boards[index, 0], boards[index, 1], boards[index, 2]),
            out.boards[index],
        )
        landing, taken = legal(rules, board), board.mover | board.opponent
        first = board.opponent if board.seat else board.mover
        low, high = first | landing, (taken ^ first) | landing  # the two bits of each state
        for row in range(rules.rows):
            for column in range(rules.columns):
                bit = rules.stride * column + row
                cells[row * rules.columns + column] = (low >> bit & 1) + 2 * (high >> bit & 1)
        cells[-1], out.starts[index] = board.seat, found
        if not wanted[index]:
            continue
        wins, safe = threats(rules, board), safe_moves(rules, board.opponent, taken)
        for column in range(rules.columns):
            row = count_cells(taken >> rules.stride * column & (1 << rules.rows) - 1)
            stone = 1 << rules.stride * column + row
            if row == rules.rows:
                out.payoffs[index, column] = FORBIDDEN
            elif stone & wins:
                out.payoffs[index, column] = 1
            elif not stone & safe:
                out.payoffs[index, column] = -1
            elif taken | stone != rules.full:
                out.payoffs[index, column] = np.nan
                child, words = out.children[found], cells.view(np.uint64)
                for word in range(len(words)):
                    child.view(np.uint64)[word] = words[word]
                child[row * rules.columns + column] = FIRST + board.seat
                if row + 1 < rules.rows:
                    child[(row + 1) * rules.columns + column] = LANDING
                child[-1], found = 1 - board.seat, found + 1
    out.starts[-1] = found


class TablesEvaluator:
    """For the search: from boards to their logits, and to the mean values of their moves."""

    def __init__(self, rules: Rules, weights: dict[str, np.ndarray]) -> None:
        self._rules, self.weights = rules, weights
        self._judge = Judge(column_layout(rules), weights)

    def __call__(self, boards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boards, everyone = np.ascontiguousarray(boards), np.ones(len(boards), bool)
        logits, _, values = self._judge(column_families(self._rules, boards, everyone))
        return logits, values

    def skipping_won_boards(self, boards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same top moves, without valuing the others where one wins at once.

        That holds for nearly half of the positions of a walk.
        """
        boards, everyone = np.ascontiguousarray(boards), np.ones(len(boards), bool)
        wins = column_families(self._rules, boards, everyone).payoffs == 1
        logits, values = wins.astype(np.float32), np.ones(len(boards), np.float32)
        is_open = ~wins.any(1)
        logits[is_open], values[is_open] = self(boards[is_open])
        return logits, values
