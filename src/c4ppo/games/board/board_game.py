"""`BoardGame`: the rules of a game, as plain methods on one NumPy board."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Self

import numpy as np

from c4ppo.games.grid import SymmetryName, name_of_move


class BoardGame(ABC):
    """A game for two with no chance and no secrets. Pass the class or an instance as an `env_id`.

    A board is (rows, columns), or (planes, rows, columns) where a position has more to it than its
    stones. It holds the whole position: the methods may keep nothing on `self`. Numba compiles
    them, with the constants, methods and functions that they use.
    """

    num_actions: int
    """How many different moves there are. With at most one more than cells, move
    `row * columns + column` is that cell."""
    max_moves: int
    """A game that reaches this many moves is a draw."""
    max_payoff: float = 1.0
    """The most that a player can win."""
    symmetries: SymmetryName | None = None
    """`square`, `mirror` (left and right) or `half-turn`, if those change nothing in the rules."""
    cell_values: Collection[int] = ()
    """Values that a cell can hold, and that are too rare for random games to show."""
    owners: Mapping[int, int] | None = None
    """The seat to which each value belongs, for drawing. By default 1 is seat 0's and 2 is seat
    1's; on a board with negative values, those are seat 1's and the positive ones seat 0's."""
    symbols: Mapping[int, str] | None = None
    """What to draw for each value, as in `{1: "♙", 2: "♟"}`."""
    hexagonal: bool = False
    """Whether each row is drawn half a cell further to the right, as in Hex."""

    @abstractmethod
    def start(self) -> np.ndarray:
        """The first board, of integers from -128 to 127. Seat 0 moves first."""

    @abstractmethod
    def moves(self, board: np.ndarray, seat: int) -> Sequence[int]:
        """The legal moves of the seat that is to move. A running game needs at least one."""

    @abstractmethod
    def play(self, board: np.ndarray, seat: int, move: int) -> int:
        """Make a legal move by changing the board in place, and return who moves next."""

    @abstractmethod
    def result(self, board: np.ndarray, seat: int) -> float | None:
        """`None` while the game goes on, and else seat 0's payoff. `seat` would move next."""

    def move_name(self, board: np.ndarray, seat: int, move: int) -> str:
        """Optional: what people call a move. By default a cell such as `c4`, `pass`, or 1, 2..."""
        return name_of_move(move, self.num_actions, *board.shape[-2:])

    def __call__(self) -> Self:
        """An instance stands wherever a class or a function that makes a game does."""
        return self
