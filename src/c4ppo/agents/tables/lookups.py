"""Kernels that sum the table's rows for positions, and for the positions that their moves lead to.

A move changes only a few shapes. So a child's sum is its parent's, plus the new rows of those
shapes, minus their old ones. The Kaggle file includes this source.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from c4ppo.agents.tables.shapes import Layout
from c4ppo.support.kernels import compiled_as, inlined
from c4ppo.support.vectors import add_to_rows, aligned_empty, sum_rows

FORBIDDEN = -3.0
"""The payoff of an illegal move."""


class Families(NamedTuple):
    """Positions and their children. A board is a row of `board_bytes`."""

    boards: np.ndarray
    payoffs: np.ndarray
    """Of each move for its mover, (positions, actions), or NaN where the child has to be valued."""
    children: np.ndarray
    """The boards of those children, in order."""
    starts: np.ndarray
    """Where each position's children begin, and at last where they all end."""


def board_bytes(cells: int) -> int:
    """Each cell's state, then zeros, and the seat in the last byte of a word of its own."""
    return cells + -cells % 8 + 8


class Scratch(NamedTuple):
    codes: np.ndarray
    changes: np.ndarray
    """What a move adds to each shape's code. It is all 0 between moves."""
    changed: np.ndarray
    """The numbers of the shapes that a move changes."""
    rows: np.ndarray
    signs: np.ndarray
    """1, -1, 1, -1..., for a new row and an old one in turn."""
    ones: np.ndarray
    by_seat: np.ndarray
    """The position's sum with each seat to move, and a row of zeros."""


def new_scratch(layout: Layout, width: int) -> Scratch:
    shapes, by_seat = len(layout.cells), aligned_empty(3, width)
    by_seat[:] = 0
    sizes = shapes, shapes, len(layout.through), 2 * shapes
    codes, changes, changed, rows = (np.zeros(size, np.int32) for size in sizes)
    signs = np.tile(np.array([1, -1], np.float32), shapes)
    return Scratch(codes, changes, changed, rows, signs, np.ones(shapes, np.float32), by_seat)


@inlined
def _add_up_codes(layout: Layout, board: np.ndarray, size: int, codes: np.ndarray) -> None:
    for shape in range(len(codes)):
        code = layout.first_codes[shape]
        for slot in range(size):
            code += board[np.uint32(layout.cells[shape, slot])] * layout.digits[shape, slot]
        codes[shape] = code


def _codes_by_loops() -> Callable[..., None]:
    def loops(layout: Layout, board: np.ndarray, codes: np.ndarray) -> None:
        cells = layout.cells
        if cells.shape[1] == 4:  # given the usual size as a constant, the compiler unrolls the loop
            _add_up_codes(layout, board, 4, codes)
        else:
            _add_up_codes(layout, board, cells.shape[1], codes)

    return loops


@compiled_as(_codes_by_loops, inline=True)
def find_codes(layout: Layout, board: np.ndarray, codes: np.ndarray) -> None:
    codes[:] = layout.first_codes + (board[layout.cells] * layout.digits).sum(1)


@inlined
def find_rows(layout: Layout, seat: Any, work: Scratch) -> int:
    for shape in range(len(work.codes)):
        work.rows[shape] = layout.rows[seat, np.uint32(work.codes[shape])]
    return len(work.codes)


@inlined
def find_changed_rows(layout: Layout, board: np.ndarray, child: np.ndarray, work: Scratch) -> int:
    """The new and the old row of each shape that differs. Returns how many rows those are."""
    words, child_words, touched = board.view(np.uint64), child.view(np.uint64), 0
    for word in range(len(words) - 1):
        if words[word] != child_words[word]:
            for cell in range(8 * word, 8 * word + 8):
                change = np.int32(child[cell]) - np.int32(board[cell])
                if change != 0:
                    for entry in range(
                        layout.through_starts[cell], layout.through_starts[cell + 1]
                    ):
                        shape = np.uint32(layout.through[np.uint32(entry), 0])
                        work.changed[np.uint32(touched)] = shape
                        touched += work.changes[shape] == 0
                        work.changes[shape] += change * layout.through[np.uint32(entry), 1]
    rows = layout.rows[child[-1]]
    for index in range(touched):
        shape = np.uint32(work.changed[index])
        work.rows[2 * index] = rows[np.uint32(work.codes[shape] + work.changes[shape])]
        work.rows[2 * index + 1] = rows[np.uint32(work.codes[shape])]
        work.changes[shape] = 0
    return 2 * touched


@inlined
def sum_family(
    layout: Layout,
    table: np.ndarray,
    board: np.ndarray,
    children: np.ndarray,
    work: Scratch,
    out: np.ndarray,
) -> None:
    """Write the position's sum, and then each child's, to the rows of `out`."""
    find_codes(layout, board, work.codes)
    seat, for_other_seat, zeros = np.int64(board[-1]), work.by_seat[0], work.by_seat[2]
    sum_rows(table, work.rows, work.ones, find_rows(layout, seat, work), zeros, out[0])
    if len(children):
        count = find_rows(layout, 1 - seat, work)
        sum_rows(table, work.rows, work.ones, count, zeros, for_other_seat)
    for index in range(len(children)):
        start = out[0] if children[index, -1] == seat else for_other_seat
        count = find_changed_rows(layout, board, children[index], work)
        sum_rows(table, work.rows, work.signs, count, start, out[1 + index])


@inlined
def spread_family(
    layout: Layout,
    gradient: np.ndarray,
    board: np.ndarray,
    children: np.ndarray,
    work: Scratch,
    d_sums: np.ndarray,
) -> None:
    """The backward pass of `sum_family`. It adds to the table's `gradient`."""
    find_codes(layout, board, work.codes)
    seat, by_seat = np.int64(board[-1]), work.by_seat
    for unit in range(gradient.shape[1]):
        by_seat[seat, unit], by_seat[1 - seat, unit] = d_sums[0, unit], 0
    for index in range(len(children)):
        count = find_changed_rows(layout, board, children[index], work)
        add_to_rows(gradient, work.rows, work.signs, count, d_sums[1 + index])
        total = by_seat[children[index, -1]]
        for unit in range(len(total)):
            total[unit] += d_sums[1 + index, unit]
    for mover in range(2):
        if mover == seat or len(children):
            count = find_rows(layout, mover, work)
            add_to_rows(gradient, work.rows, work.ones, count, by_seat[mover])
