"""`line_features` in one pass over each board, compiled by Numba, which needs no C compiler."""

from itertools import accumulate

import numba
import numpy as np

from c4ppo.agent import lines
from c4ppo.agent.features import BOARD_FEATURES, COLUMN_FEATURES
from c4ppo.agent.lines import CLASS_OF_STATE, CLASSES, LINE_CELLS, LINES
from c4ppo.envs.bitboard import CELLS, COLUMNS, ROWS


def _offsets(features: dict[str, tuple[int, float]]) -> list[int]:
    return [0, *accumulate(size for size, _ in features.values())]


STONES, LANDING, ONES, TWOS, THREAT_TOTALS, SEAT, BOARD_SIZE = _offsets(BOARD_FEATURES)
TACTICS, THREATS, ROW, OWN_ROW, HERE, ABOVE, ANYWHERE, COLUMN_SIZE = _offsets(COLUMN_FEATURES)


@numba.njit(cache=True, nogil=True)
def feature_rows(obs: np.ndarray) -> np.ndarray:
    rows = np.zeros((len(obs), BOARD_SIZE + COLUMNS * COLUMN_SIZE), np.uint8)
    codes, through = np.empty(CELLS, np.uint8), np.empty((2, CELLS), np.uint64)
    for index in range(len(obs)):
        seat = int(obs[index, -1] > 0)
        _read_cells(obs[index], seat, rows[index], codes)
        _class_lines(codes, rows[index], through)
        for column in range(COLUMNS):
            _describe_column(column, seat, codes, through, rows[index])
    return rows


@numba.njit(inline="always")
def _read_cells(obs: np.ndarray, seat: int, out: np.ndarray, codes: np.ndarray) -> None:
    out[SEAT + seat] = 1
    for cell in range(CELLS):
        own, other = obs[seat * CELLS + cell] > 0, obs[(1 - seat) * CELLS + cell] > 0
        own_row_gap = (cell // COLUMNS % 2 == seat) & ~(own | other)
        out[STONES + cell], out[STONES + CELLS + cell] = own, other
        codes[cell] = lines.OWN * own + lines.OTHER * other + own_row_gap


@numba.njit(inline="always")
def _class_lines(codes: np.ndarray, out: np.ndarray, through: np.ndarray) -> None:
    """Count each player's open lines through each cell, in one word with a byte for each class."""
    through[:] = 0
    for line in range(LINES):
        state = 0
        for step in range(4):
            state += codes[LINE_CELLS[line, step]]
        for player in range(2):
            kind = CLASS_OF_STATE[state, player]
            out[ONES + player * LINES + line] = kind == lines.ONE_STONE
            out[TWOS + player * LINES + line] = kind >= lines.TWO_STONES
            word = np.uint64(int(kind != lines.CLOSED) << 8 * max(kind, 0))
            for step in range(4):
                through[player, LINE_CELLS[line, step]] += word


@numba.njit(inline="always")
def _describe_column(
    column: int, seat: int, codes: np.ndarray, through: np.ndarray, out: np.ndarray
) -> None:
    start, height = BOARD_SIZE + column * COLUMN_SIZE, 0
    for row in range(ROWS):
        height += codes[row * COLUMNS + column] >= lines.OTHER
    if height == ROWS:
        return
    out[LANDING + height * COLUMNS + column] = out[start + ROW + height] = 1
    out[start + OWN_ROW] = height % 2 == seat

    lowest_threat = ROWS
    for row in range(height, ROWS):
        for player in range(2):
            word, rise = np.int64(through[player, row * COLUMNS + column]), row - height
            for kind in range(CLASSES):
                count, place = (word >> 8 * kind) & 255, start + player * CLASSES + kind
                out[place + ANYWHERE] += count
                if rise < 2:
                    out[place + (ABOVE if rise else HERE)] = count
            if (word >> 8 * lines.THREE_STONES) & 255:
                lowest_threat = min(lowest_threat, row)
                if rise < 2:
                    out[start + TACTICS + 2 * rise + player] = 1
                for also_lowest in range(1 + (row == lowest_threat)):
                    slot = 4 * also_lowest + 2 * player + (row % 2 != seat)
                    out[start + THREATS + slot] += 1
                    out[THREAT_TOTALS + slot] += 1
