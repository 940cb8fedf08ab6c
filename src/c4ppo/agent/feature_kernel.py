"""`line_features` in one pass over each board, compiled by Numba, which needs no C compiler."""

import inspect
from itertools import accumulate
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, register_jitable

from c4ppo.agent import lines, lookahead
from c4ppo.agent.features import BOARD_FEATURES, COLUMN_FEATURES
from c4ppo.agent.lines import CLASS_OF_STATE, CLASSES, LINE_CELLS, LINES
from c4ppo.envs.bitboard import CELLS, COLUMNS, FIRST_COLUMN, FULL, ROWS, STRIDE
from c4ppo.kernels import kernel

STONES, LANDING, ONES, TWOS, THREAT_TOTALS, SEAT, BOARD_SIZE = accumulate(
    BOARD_FEATURES.values(), initial=0
)
_OFFSETS = list(accumulate((size for size, _ in COLUMN_FEATURES.values()), initial=0))
HAS_ROOM, TACTICS, CHAINS, THREATS, ROW, OWN_ROW, HERE, ABOVE, ANYWHERE = _OFFSETS[:9]
OUTLOOK, NO_LINES, FORCES, ODD_SPARE, COLUMN_SIZE = _OFFSETS[9:]

WORD_OF_STATE = (CLASS_OF_STATE >= 0).astype(np.uint64) << 8 * CLASS_OF_STATE.clip(0).astype(
    np.uint64
)

for _, _function in inspect.getmembers(lookahead, inspect.isfunction):
    register_jitable(forceinline=True)(_function)


def _population_count(_typing: Any, _cells: Any) -> Any:
    return numba.int64(numba.int64), lambda _, builder, _signature, args: builder.ctpop(args[0])


_count_cells: Any = intrinsic(_population_count)


@kernel
def feature_rows(obs: np.ndarray) -> np.ndarray:
    rows = np.zeros((len(obs), BOARD_SIZE + COLUMNS * COLUMN_SIZE), np.uint8)
    codes, through = np.empty(CELLS, np.uint8), np.empty((2, CELLS), np.uint64)
    for index in range(len(obs)):
        seat, out = int(obs[index, -1] > 0), rows[index]
        own, other = _read_cells(obs[index], seat, out, codes)
        _class_lines(codes, out, through)
        moves, safe = lookahead.landing(own | other), lookahead.safe_moves(other, own | other)
        for column in range(COLUMNS):
            stone = moves & (FIRST_COLUMN << STRIDE * column)
            if stone:
                part = out[BOARD_SIZE + column * COLUMN_SIZE :]
                height = _count_cells(stone - (1 << STRIDE * column))
                _describe_column(column, height, seat, through, out, part)
                _describe_outlook(own, other, stone, seat, part)
                if stone & safe:
                    _describe_chains(own, other, stone, part)
    return rows


@register_jitable(forceinline=True)
def _read_cells(obs: np.ndarray, seat: int, out: np.ndarray, codes: np.ndarray) -> tuple[int, int]:
    out[SEAT + seat] = 1
    own_stones = other_stones = 0
    for row in range(ROWS):
        for column in range(COLUMNS):
            cell = row * COLUMNS + column
            own, other = obs[seat * CELLS + cell] > 0, obs[(1 - seat) * CELLS + cell] > 0
            own_row_gap = (row % 2 == seat) & ~(own | other)
            out[STONES + cell], out[STONES + CELLS + cell] = own, other
            codes[cell] = lines.OWN * own + lines.OTHER * other + own_row_gap
            own_stones |= int(own) << STRIDE * column + row
            other_stones |= int(other) << STRIDE * column + row
    return own_stones, other_stones


@register_jitable(forceinline=True)
def _class_lines(codes: np.ndarray, out: np.ndarray, through: np.ndarray) -> None:
    """Count each player's open lines through each cell, in one word with a byte for each class."""
    through[:] = 0
    for line in range(LINES):
        state = np.uint64(0)
        for step in range(4):
            state += codes[LINE_CELLS[line, step]]
        for player in range(2):
            kind = CLASS_OF_STATE[state, player]
            out[ONES + player * LINES + line] = kind == lines.ONE_STONE
            out[TWOS + player * LINES + line] = kind >= lines.TWO_STONES
            word = WORD_OF_STATE[state, player]
            for step in range(4):
                through[player, LINE_CELLS[line, step]] += word


@register_jitable(forceinline=True)
def _describe_column(
    column: int, height: int, seat: int, through: np.ndarray, board: np.ndarray, out: np.ndarray
) -> None:
    board[LANDING + height * COLUMNS + column] = out[ROW + height] = 1
    out[HAS_ROOM], out[OWN_ROW] = 1, height % 2 == seat
    for player in range(2):
        here, anywhere = np.int64(through[player, height * COLUMNS + column]), np.int64(0)
        above = (
            np.int64(through[player, (height + 1) * COLUMNS + column]) if height + 1 < ROWS else 0
        )
        for row in range(height, ROWS):
            anywhere += np.int64(through[player, row * COLUMNS + column])
        for kind in range(CLASSES):  # each store keeps the low byte
            place = player * CLASSES + kind
            out[place + HERE], out[place + ABOVE] = here >> 8 * kind, above >> 8 * kind
            out[place + ANYWHERE] = anywhere >> 8 * kind

    lowest_threat = ROWS
    for row in range(height, ROWS):
        for player in range(2):
            if (np.int64(through[player, row * COLUMNS + column]) >> 8 * lines.THREE_STONES) & 255:
                lowest_threat = min(lowest_threat, row)
                if row - height < 2:
                    out[TACTICS + 2 * (row - height) + player] = 1
                for also_lowest in range(1 + (row == lowest_threat)):
                    slot = 4 * also_lowest + 2 * player + (row % 2 != seat)
                    out[THREATS + slot] += 1
                    board[THREAT_TOTALS + slot] += 1


@register_jitable(forceinline=True)
def _describe_outlook(own: int, other: int, stone: int, seat: int, out: np.ndarray) -> None:
    sets, spare = lookahead.outlook(own, other, stone, lookahead.FIRST_PLAYERS_ROWS << seat)
    for index in range(lookahead.OUTLOOK_SETS):
        out[OUTLOOK + index] = min(_count_cells(sets[index]), lookahead.MOST_COUNTED)
    for index in range(4):
        out[NO_LINES + index] = out[NO_LINES - 4 + index] == 0
    out[ODD_SPARE] = _count_cells(spare) & 1


@register_jitable(forceinline=True)
def _describe_chains(own: int, other: int, stone: int, out: np.ndarray) -> None:
    played = own | stone
    replies = lookahead.safe_moves(played, played | other)
    out[CHAINS], out[FORCES] = 1, lookahead.only_one(replies) != 0
    win = _replies_to_win(own, other, stone, lookahead.OWN_CHAINS[-1])
    loss = _replies_to_win(other, played, replies, lookahead.OTHER_CHAINS[-1])
    for flag in range(2):
        out[CHAINS + 1 + flag] = win <= lookahead.OWN_CHAINS[flag]
        out[CHAINS + 3 + flag] = loss <= lookahead.OTHER_CHAINS[flag]


@numba.njit
def _replies_to_win(own: int, other: int, moves: int, most: int) -> int:
    """The fewest forced replies before one of the safe `moves` wins, or else more than `most`."""
    fewest = most + 1
    while moves:
        stone = moves & -moves
        moves ^= stone
        taken = own | other | stone
        replies = lookahead.safe_moves(own | stone, taken)
        if not replies and taken != FULL:
            return 0
        if most and lookahead.only_one(replies):
            onward = lookahead.safe_moves(other | replies, taken | replies)
            fewest = min(
                fewest, 1 + _replies_to_win(own | stone, other | replies, onward, most - 1)
            )
    return fewest
