"""Othello as a `BoardGame`: c4ppo train --env-id examples/othello.py:Othello"""

import numpy as np

from c4ppo import BoardGame

DIRECTIONS = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]


class Othello(BoardGame):
    """A cell holds 0, or 1 for Black, or 2 for White. A player who can't move is skipped."""

    num_actions = 64
    max_moves = 60
    symmetries = "square"

    def start(self):
        board = np.zeros((8, 8), np.int8)
        board[3:5, 3:5] = [[2, 1], [1, 2]]
        return board

    def moves(self, board, seat):
        return [cell for cell in range(64) if self.is_legal(board, seat, cell)]

    def play(self, board, seat, move):
        row, column = divmod(move, 8)
        for down, right in DIRECTIONS:
            for step in range(self.flips(board, seat, move, down, right) + 1):
                board[row + step * down, column + step * right] = seat + 1
        return 1 - seat if self.can_move(board, 1 - seat) else seat

    def result(self, board, seat):
        if self.can_move(board, seat):
            return None
        return np.sign((board == 1).sum() - (board == 2).sum())

    def can_move(self, board, seat):
        for cell in range(64):  # noqa: SIM110, since Numba can't compile any()
            if self.is_legal(board, seat, cell):
                return True
        return False

    def is_legal(self, board, seat, cell):
        if board[cell // 8, cell % 8] == 0:
            for down, right in DIRECTIONS:
                if self.flips(board, seat, cell, down, right):
                    return True
        return False

    def flips(self, board, seat, cell, down, right):
        """How many discs a move there would turn over in one direction."""
        row, column, count = cell // 8 + down, cell % 8 + right, 0
        while 0 <= row < 8 and 0 <= column < 8 and board[row, column] != 0:
            if board[row, column] == seat + 1:
                return count
            row, column, count = row + down, column + right, count + 1
        return 0
