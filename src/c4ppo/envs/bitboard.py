"""The rules of Connect Four, as pure functions on any number of boards at once.

A set of cells is an int64 with bit `7 * column + row` for each cell. Row 0 is the bottom, and
each column's seventh bit stays clear, so that shifts never carry a line into the next column.
"""

from typing import NamedTuple

import torch
from torch import Tensor

ROWS, COLUMNS = 6, 7
CELLS = ROWS * COLUMNS
STRIDE = ROWS + 1
FIRST_COLUMN = (1 << ROWS) - 1
BOTTOM = sum(1 << STRIDE * column for column in range(COLUMNS))
FULL = BOTTOM * FIRST_COLUMN
DIRECTIONS = (1, STRIDE - 1, STRIDE, STRIDE + 1)


class Board(NamedTuple):
    mover: Tensor
    """The stones of the player to move."""
    waiter: Tensor
    """The stones of the player who moved last."""

    def select(self, index: Tensor | slice) -> "Board":
        return Board(self.mover[index], self.waiter[index])

    def where(self, which: Tensor, other: "Board") -> "Board":
        return Board(self.mover.where(which, other.mover), self.waiter.where(which, other.waiter))


def has_four(stones: Tensor) -> Tensor:
    fours = torch.zeros_like(stones)
    for step in DIRECTIONS:
        pairs = stones & (stones >> step)
        fours |= pairs & (pairs >> 2 * step)
    return fours != 0


def is_full(board: Board) -> Tensor:
    return (board.mover | board.waiter) == FULL


def landing_cell(board: Board, column: Tensor) -> Tensor:
    """Where a stone dropped in `column` comes to rest: no cell if the column is full."""
    return ((board.mover | board.waiter) + BOTTOM) & (FIRST_COLUMN << STRIDE * column)


def play(board: Board, column: Tensor) -> Board:
    return Board(board.waiter, board.mover | landing_cell(board, column))


def children(board: Board) -> Board:
    """The board after each of the seven moves, (..., 7). Only the legal ones mean anything."""
    wide = Board(board.mover[..., None], board.waiter[..., None])
    mover, waiter = play(wide, torch.arange(COLUMNS, device=board.mover.device))
    return Board(mover.expand_as(waiter), waiter)


def legal_moves(board: Board) -> Tensor:
    """Which columns have room, (..., 7)."""
    top = torch.arange(COLUMNS, device=board.mover.device) * STRIDE + ROWS - 1
    return ((board.mover | board.waiter)[..., None] >> top) & 1 == 0


def winning_moves(board: Board) -> Tensor:
    """Which columns win at once for the mover of an unfinished game, (..., 7)."""
    return has_four(children(board).waiter)


def blocking_moves(board: Board) -> Tensor:
    """Which columns would win at once for the other player, (..., 7)."""
    return winning_moves(Board(board.waiter, board.mover))


def from_moves(moves: Tensor) -> Board:
    """The boards after legal sequences of moves, (boards, length), padded with -1."""
    played, column = moves >= 0, moves.clamp(min=0)
    # Three bits a column count its stones, so one running sum gives every move's row.
    heights = (played.long() << 3 * column).cumsum(1)
    row = ((heights >> 3 * column) & 7) - 1
    stones = played.long() << (STRIDE * column + row).clamp(min=0)
    first, second = stones[:, 0::2].sum(1), stones[:, 1::2].sum(1)
    first_to_move = played.sum(1) % 2 == 0
    return Board(first.where(first_to_move, second), second.where(first_to_move, first))


def to_planes(board: Board, seat: Tensor) -> Tensor:
    """The first player's, the second player's and the empty cells, (boards, 3 * 42).

    Args:
        board: (boards,).
        seat: Who is to move, 0 or 1, (boards,).
    """
    first = board.mover.where(seat == 0, board.waiter)
    taken = board.mover | board.waiter
    sets = torch.stack([first, taken ^ first, ~taken], 1)
    # Unpacking bytes is several times cheaper than unpacking int64 words.
    columns = (sets[..., None] >> torch.arange(COLUMNS, device=seat.device) * STRIDE).byte()
    rows = [(columns >> row) & 1 for row in range(ROWS)]
    return torch.stack(rows, 2).flatten(1).float()
