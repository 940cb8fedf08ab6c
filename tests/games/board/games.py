"""Board games, written in the different ways that people write them."""

import numpy as np

from c4ppo import BoardGame

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def has_line(cells, stone):
    for a, b, c in LINES:  # noqa: SIM110
        if cells[a] == cells[b] == cells[c] == stone:
            return True
    return False


class TicTacToe(BoardGame):
    num_actions = max_moves = 9
    symmetries = "square"

    def start(self):
        return np.zeros((3, 3), dtype=int)

    def moves(self, board, seat):
        return [cell for cell in range(9) if board[cell // 3, cell % 3] == 0]

    def play(self, board, seat, move):
        board[move // 3, move % 3] = 1 if seat == 0 else -1
        return 1 - seat

    def result(self, board, seat):
        for stone in (1, -1):
            if has_line(board.ravel(), stone):
                return stone
        return None if (board == 0).any() else 0.0


class Breakthrough(BoardGame):
    """A move is a cell and one of three directions."""

    SIZE = 6
    num_actions, max_moves = 3 * SIZE * SIZE, 100
    symmetries = "mirror"
    symbols = {1: "♟", 2: "♙"}  # noqa: RUF012

    def start(self):
        board = np.zeros((self.SIZE, self.SIZE), np.int8)
        board[:2], board[-2:] = 2, 1
        return board

    @staticmethod
    def target(seat, move):
        row, column = divmod(move // 3, Breakthrough.SIZE)
        return row + 2 * seat - 1, column + move % 3 - 1

    def moves(self, board, seat):
        found = []
        for cell in np.flatnonzero(board == seat + 1):
            for move in range(3 * cell, 3 * cell + 3):
                row, column = self.target(seat, move)
                if self.is_free(board, row, column, other=2 - seat if move % 3 != 1 else 0):
                    found.append(move)
        return found

    def is_free(self, board, row, column, other=0):
        return 0 <= column < self.SIZE and board[row, column] in (0, other)

    def play(self, board, seat, move):
        board[divmod(move // 3, self.SIZE)], board[self.target(seat, move)] = 0, seat + 1
        return 1 - seat

    def result(self, board, seat):
        if 1 in board[0] or 2 not in board:
            return 1
        return -1 if 2 in board[-1] or 1 not in board else None

    def move_name(self, board, seat, move):
        cells = divmod(move // 3, self.SIZE), self.target(seat, move)
        return "".join(f"{'abcdef'[column]}{row + 1}" for row, column in cells)


class Ultimate(BoardGame):
    """Ultimate Tic-Tac-Toe. Plane 1 has the legal cells, and plane 2 the small boards won."""

    num_actions = max_moves = 81
    symmetries = "square"

    def start(self):
        board = np.zeros((3, 9, 9), np.int8)
        board[1] = 1
        return board

    def moves(self, board, seat):
        return np.flatnonzero(board[1])

    def play(self, board, seat, move):
        row, column = divmod(move, 9)
        top, left = row - row % 3, column - column % 3
        board[0, row, column] = seat + 1
        if has_line(board[0, top : top + 3, left : left + 3].flatten(), seat + 1):
            board[2, top : top + 3, left : left + 3] = seat + 1
        for anywhere in (False, True):
            for r in range(9):
                for c in range(9):
                    is_sent = anywhere or (r // 3 == row % 3 and c // 3 == column % 3)
                    board[1, r, c] = is_sent and board[0, r, c] == board[2, r, c] == 0
            if board[1].any():
                break
        return 1 - seat

    def result(self, board, seat):
        if has_line(board[2, ::3, ::3].flatten(), 2 - seat):
            return 2 * seat - 1
        return None if board[1].any() else 0


class Gomoku(BoardGame):
    SIZE = 9
    num_actions = max_moves = SIZE * SIZE
    symmetries = "square"

    def start(self):
        return np.zeros((self.SIZE, self.SIZE), np.int8)

    def moves(self, board, seat):
        return list(np.flatnonzero(board == 0))

    def play(self, board, seat, move):
        board[divmod(move, self.SIZE)] = seat + 1
        return 1 - seat

    def result(self, board, seat):
        for row in range(self.SIZE):
            for column in range(self.SIZE):
                for down, right in [(0, 1), (1, 0), (1, 1), (1, -1)]:
                    r, c, run = row, column, 0
                    while r < self.SIZE and 0 <= c < self.SIZE and board[r, c] == 2 - seat:
                        r, c, run = r + down, c + right, run + 1
                    if run >= 5:
                        return 2 * seat - 1
        return None


class Kalah(BoardGame):
    """Each row is a player's six pits and then its store. Here no stones are captured."""

    num_actions, max_moves = 6, 200

    def start(self):
        return np.array([[4] * 6 + [0]] * 2)

    def moves(self, board, seat):
        return [pit for pit in range(6) if board[seat, pit]]

    def play(self, board, seat, move):
        stones, board[seat, move], side, pit = board[seat, move], 0, seat, move
        for _ in range(stones):
            side, pit = (side, pit + 1) if pit < (6 if side == seat else 5) else (1 - side, 0)
            board[side, pit] += 1
        return seat if pit == 6 else 1 - seat

    def result(self, board, seat):
        if board[0, :6].any() and board[1, :6].any():
            return None
        return np.sign(board[0].sum() - board[1].sum())
