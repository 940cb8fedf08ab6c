"""The 69 winning lines, and the classes into which they fall for a player.

A line is open for a player while the other has no stone on it. Rows matter too: when the board
fills up, the first player gets rows 1, 3 and 5, and the second player gets the others.
"""

from itertools import product

import numpy as np

from c4ppo.envs.bitboard import COLUMNS, ROWS

CLOSED, NO_STONE, ONE_STONE, THREE_STONES, TWO_STONES = -1, 0, 1, 2, 3
CLASSES = 6
"""Two stones make three classes: with 0, 1 or 2 of the line's gaps on the player's rows."""


def _line_class(stones: int, blockers: int, gaps_on_own_rows: int) -> int:
    if blockers or stones == 4 or gaps_on_own_rows not in range(5 - stones):
        return CLOSED
    return [NO_STONE, ONE_STONE, TWO_STONES + gaps_on_own_rows, THREE_STONES][stones]


LINE_CELLS = np.array(
    [
        [(row + up * step) * COLUMNS + column + right * step for step in range(4)]
        for up, right in [(0, 1), (1, 0), (1, 1), (1, -1)]
        for row, column in product(range(ROWS), range(COLUMNS))
        if row + 3 * up < ROWS and column + 3 * right in range(COLUMNS)
    ],
    np.uint8,  # Numba need not check an unsigned index for counting from the end
)
LINES = len(LINE_CELLS)

OWN, OTHER = 25, 5
"""A stone's code. An empty cell on the mover's rows is 1, and a line's state is its cells' sum."""

CLASS_OF_STATE = np.array(
    [
        [_line_class(own, other, gaps), _line_class(other, own, 4 - own - other - gaps)]
        for own, other, gaps in product(range(5), repeat=3)
    ],
    np.int8,
)
"""By a line's state, its class for the mover and for the other player, (125, 2)."""
