"""Hex as a `BoardGame`: c4ppo train --env-id "examples/hex.py:Hex(size=9)", or 7 by default."""

import numpy as np

from c4ppo import BoardGame

NEIGHBOURS = [(-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0)]


class Hex(BoardGame):
    """The first player's stones, 1, join the top to the bottom. The second's, 2, join the sides."""

    symmetries = "half-turn"
    hexagonal = True

    def __init__(self, size=7):
        self.size = size
        self.num_actions = self.max_moves = size * size

    def start(self):
        return np.zeros((self.size, self.size), np.int8)

    def moves(self, board, seat):
        return [cell for cell in range(board.size) if board.flat[cell] == 0]

    def play(self, board, seat, move):
        board[divmod(move, self.size)] = seat + 1
        return 1 - seat

    def result(self, board, seat):
        """Only the player who has just moved can have won."""
        if seat == 1:
            return 1 if self.joins_top_and_bottom(board == 1) else None
        return -1 if self.joins_top_and_bottom(board.T == 2) else None

    def joins_top_and_bottom(self, stones):
        reached = [(-1, column) for column in range(self.size)]
        while reached:
            row, column = reached.pop()
            if row == self.size - 1:
                return True
            for down, right in NEIGHBOURS:
                r, c = row + down, column + right
                if r >= 0 and 0 <= c < self.size and stones[r, c]:
                    stones[r, c] = False  # so that it is visited once
                    reached.append((r, c))
        return False
