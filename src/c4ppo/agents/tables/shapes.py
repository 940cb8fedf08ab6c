"""Which row of the table each shape of cells looks up.

A shape is a few cells, such as a line of four. The states of its cells, read as the digits of a
number, are its code. Each code of each shape has a row of the table for each seat. Codes that a
symmetry of the board turns into each other share their row.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Shape = tuple[int, ...]
"""Its cells, each as `row * columns + column`."""


class Layout(NamedTuple):
    """Arrays of int32. Stored weights depend on the order of the rows."""

    cells: np.ndarray
    """Those of each shape, (shapes, the most cells of any). A shorter one is filled up with 0."""
    digits: np.ndarray
    """What each of those cells' states is multiplied by. It is 0 for the filling."""
    first_codes: np.ndarray
    """The codes of all shapes are numbered in one run. This is where each shape's begin."""
    rows: np.ndarray
    """The row of each code, (seats, codes)."""
    through: np.ndarray
    """For each cell in turn, the shapes through it, each with the cell's digit in it, (any, 2)."""
    through_starts: np.ndarray
    """Where each cell's part of `through` begins, and at last where that ends."""


def layout_of(
    shapes: Sequence[Shape],
    states: int | np.ndarray,
    symmetries: Sequence[Sequence[int]],
    can_occur: Callable[[Shape, np.ndarray], np.ndarray] | None = None,
    other_colours: Sequence[int] | None = None,
) -> Layout:
    """The codes that can't occur all share one row.

    Args:
        shapes: With each one, they must include its images under the symmetries.
        states: How many each cell can be in. Those of one shape must agree.
        symmetries: Where each of them moves each cell. One is the identity.
        can_occur: From a shape and its cells' states, (codes, cells), to a mask of the codes.
        other_colours: If the seats play alike, what each state becomes when the two swap sides.
            They then share their rows.
    """
    bases = np.broadcast_to(states, len(symmetries[0]))[[shape[0] for shape in shapes]].tolist()
    first_codes = np.cumsum([0, *(base ** len(s) for base, s in zip(bases, shapes, strict=True))])
    by_cells = {frozenset(shape): number for number, shape in enumerate(shapes)}
    cells, digits = np.zeros((2, len(shapes), max(map(len, shapes))), np.int64)
    least_images, swapped = [], []
    for number, (base, shape) in enumerate(zip(bases, shapes, strict=True)):
        cells[number, : len(shape)] = shape
        digits[number, : len(shape)] = own_digits = base ** np.arange(len(shape))
        patterns = np.arange(base ** len(shape))[:, None] // own_digits % base
        if other_colours:
            swapped.append(first_codes[number] + np.take(other_colours, patterns) @ own_digits)
        images = []
        for symmetry in symmetries:
            moved = [symmetry[cell] for cell in shape]
            image = by_cells[frozenset(moved)]
            moved_digits = own_digits[[shapes[image].index(cell) for cell in moved]]
            images.append(first_codes[image] + patterns @ moved_digits)
        least = np.min(images, 0)
        least_images.append(np.where(can_occur(shape, patterns), least, -1) if can_occur else least)
    rows = np.unique(np.concatenate(least_images), return_inverse=True)[1]

    members = np.argwhere(digits)
    members = members[np.argsort(cells[*members.T], kind="stable")]
    through = np.stack([members[:, 0], digits[*members.T]], 1)
    through_starts = np.searchsorted(cells[*members.T], np.arange(len(symmetries[0]) + 1))
    by_seat = np.stack([rows, rows[np.concatenate(swapped)] if swapped else rows + rows.max() + 1])
    arrays = cells, digits, first_codes[:-1], by_seat, through, through_starts
    return Layout._make(np.ascontiguousarray(array, np.int32) for array in arrays)
