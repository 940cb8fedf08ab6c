"""Grids of cells: their names, and their symmetries.

A cell's number is `row * columns + column`. A symmetry is a number from 0 to 7, whose bits say what
is done to the grid.
"""

from string import ascii_lowercase
from typing import Literal

import numpy as np

SymmetryName = Literal["square", "mirror", "half-turn"]
IDENTITY, MIRROR, FLIP, TRANSPOSE = 0, 1, 2, 4
SYMMETRIES: dict[str | None, tuple[int, ...]] = {
    None: (IDENTITY,),
    "mirror": (IDENTITY, MIRROR),
    "half-turn": (IDENTITY, MIRROR | FLIP),
    "square": tuple(range(8)),
}


def turned(boards: np.ndarray, symmetry: int) -> np.ndarray:
    """The image of boards, (..., rows, columns)."""
    if symmetry & MIRROR:
        boards = boards[..., ::-1]
    if symmetry & FLIP:
        boards = boards[..., ::-1, :]
    return (boards.swapaxes(-1, -2) if symmetry & TRANSPOSE else boards).copy()


def cell_images(symmetry: int, *shape: int) -> np.ndarray:
    """Where it moves each cell of a board of this shape, which may have planes first."""
    return turned(np.arange(np.prod(shape)).reshape(shape), symmetry).ravel().argsort()


def move_images(symmetry: int, num_actions: int, rows: int, columns: int) -> list[np.ndarray]:
    """Where it may move each action, by each usual way of numbering moves that fits their count.

    Those are a cell, a cell and a target, and a column. They may come in several kinds, one after
    the other, and one more action may follow, such as a pass.
    """
    cells = cell_images(symmetry, rows, columns)
    blocks = [cells]
    if num_actions >= len(cells) ** 2:
        blocks.append((len(cells) * cells[:, None] + cells).ravel())
    if symmetry in (IDENTITY, MIRROR):
        blocks.append(cells[:columns])
    found = []
    for block in blocks:
        kinds, more = divmod(num_actions, len(block))
        if kinds and more <= 1:
            images = (len(block) * np.arange(kinds)[:, None] + block).ravel()
            found.append(np.append(images, np.arange(len(images), num_actions)))
    return found


def moves_are_cells(num_actions: int, cells: int) -> bool:
    """Whether there is a move for each cell, and at most one more, which is a pass."""
    return num_actions - cells in (0, 1)


def name_of_move(move: int, num_actions: int, rows: int, columns: int) -> str:
    """Where each cell is a move, its column's letter and its row's number. Else a number from 1."""
    if not moves_are_cells(num_actions, rows * columns) or columns > len(ascii_lowercase):
        return str(move + 1)
    row, column = divmod(move, columns)
    return f"{ascii_lowercase[column]}{row + 1}" if row < rows else "pass"
