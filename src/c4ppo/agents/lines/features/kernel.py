"""The features of one board at a time. `portable.py` defines what they must be."""

from typing import NamedTuple

import numpy as np

from c4ppo.agents.lines.features.layout import (
    CLASSES,
    COLUMN_STARTS,
    LACKS_ONE,
    LACKS_THREE,
    LACKS_TWO,
    OUTLOOK_SETS,
    Layout,
    feature_count,
    layout_of,
)
from c4ppo.agents.lines.features.lookahead import (
    MOST_COUNTED,
    OTHER_CHAINS,
    OWN_CHAINS,
    outlook,
    own_rows,
)
from c4ppo.games.connect.bitboard import (
    Board,
    column_cells,
    count_cells,
    legal,
    only_one,
    safe_moves,
)
from c4ppo.games.connect.rules import Rules, or_standard, unless_standard
from c4ppo.support.kernels import inlined, kernel

_STARTS = list(COLUMN_STARTS.values())
_HAS_ROOM, _TACTICS, _CHAINS, _THREATS, _ROW, _OWN_ROW, _HERE, _NEXT, _ANYWHERE = _STARTS[:9]
_OUTLOOK, _NO_LINES, _FORCES, _ODD_SPARE = _STARTS[9:13]
_THREAT_TOTALS, _SEAT = -10, -2  # from the end of the board's features


class Scratch(NamedTuple):
    """Memory that is used again for each board."""

    through: np.ndarray
    """Each player's open lines through each cell, with one byte for each class, (cells, 2)."""
    chain: np.ndarray
    """The positions of a forced line, each with the moves that are left to try."""


def scratch_shapes(rules: Rules) -> tuple[tuple[int, int], tuple[int, int]]:
    return (rules.cells, 2), (OWN_CHAINS[-1] + 1, 3)


def features_of_boards(rules: Rules, boards: np.ndarray) -> np.ndarray:
    """A row of features for each row of `boards`, a `Board`."""
    scratch = Scratch(*(np.zeros(shape, np.int64) for shape in scratch_shapes(rules)))
    features = np.zeros((len(boards), feature_count(rules)), np.uint8)
    write_batch(unless_standard(rules), layout_of(rules), scratch, boards, features)
    return features


@kernel
def write_batch(
    rules: Rules | None, layout: Layout, scratch: Scratch, boards: np.ndarray, out: np.ndarray
) -> None:
    for index in range(len(boards)):
        board = Board(boards[index, 0], boards[index, 1], boards[index, 2])
        write_features(or_standard(rules), layout, scratch, board, out[index])


@inlined
def write_features(
    rules: Rules, layout: Layout, scratch: Scratch, board: Board, out: np.ndarray
) -> None:
    """Write one board's features into `out`, which is all zeros."""
    own, other, rows = board.mover, board.opponent, own_rows(rules, board.seat)
    out[layout.board_size + _SEAT + board.seat] = 1
    _count_lines(rules, layout, own, other, rows, scratch.through, out[3 * rules.cells :])
    moves, safe = legal(rules, board), safe_moves(rules, other, own | other)
    for column in range(rules.columns):
        height = count_cells((own | other) & column_cells(rules, column))
        for row in range(height):
            is_others = (other >> rules.stride * column + row) & 1
            out[is_others * rules.cells + row * rules.columns + column] = 1
        stone = moves & column_cells(rules, column)
        if stone:
            start = layout.board_size + column * layout.column_size
            head, tail = out[start:], out[start + rules.rows :]
            out[2 * rules.cells + height * rules.columns + column] = 1
            head[_HAS_ROOM], head[_ROW + height], tail[_OWN_ROW] = 1, 1, stone & rows != 0
            totals = out[layout.board_size + _THREAT_TOTALS :]
            _write_threats(rules, column, height, rows, scratch.through, totals, head)
            _write_lines(rules, column, height, scratch.through, tail)
            _write_outlook(rules, own, other, stone, rows, tail)
            if stone & safe:
                _write_chains(rules, own, other, stone, scratch.chain, head, tail)


@inlined
def _count_lines(
    rules: Rules,
    layout: Layout,
    own: int,
    other: int,
    rows: int,
    through: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Flag the lines that lack two or three stones, and count the open lines through each cell."""
    masks, cells, classes = layout.line_masks, layout.line_cells, layout.line_classes
    lines = len(masks)
    through.fill(0)
    for line in range(lines):
        mine, theirs = count_cells(masks[line] & own), count_cells(masks[line] & other)
        gaps = count_cells(masks[line] & rows & ~(own | other))
        own_class, other_class = classes[mine, theirs, gaps, 0], classes[mine, theirs, gaps, 1]
        flags[line], flags[lines + line] = own_class == LACKS_THREE, other_class == LACKS_THREE
        flags[2 * lines + line] = own_class >= LACKS_TWO
        flags[3 * lines + line] = other_class >= LACKS_TWO
        # A closed line adds to a byte that is never read, since a branch would cost more.
        own_byte, other_byte = (
            1 << 8 * min(own_class & 7, CLASSES),
            1 << 8 * min(other_class & 7, CLASSES),
        )
        for step in range(6):
            if step < rules.connect:
                through[cells[line, step], 0] += own_byte
                through[cells[line, step], 1] += other_byte


@inlined
def _write_lines(
    rules: Rules, column: int, height: int, through: np.ndarray, tail: np.ndarray
) -> None:
    landing = height * rules.columns + column
    for player in range(2):
        here, anywhere = through[landing, player], 0
        next_up = through[landing + rules.columns, player] if height + 1 < rules.rows else 0
        for row in range(height, rules.rows):
            anywhere += through[row * rules.columns + column, player]
        for kind in range(CLASSES):
            place = player * CLASSES + kind
            tail[_HERE + place] = (here >> 8 * kind) & 255
            tail[_NEXT + place] = (next_up >> 8 * kind) & 255
            tail[_ANYWHERE + place] = (anywhere >> 8 * kind) & 255


@inlined
def _write_threats(
    rules: Rules,
    column: int,
    height: int,
    rows: int,
    through: np.ndarray,
    totals: np.ndarray,
    head: np.ndarray,
) -> None:
    lowest = rules.rows
    for row in range(height, rules.rows):
        for player in range(2):
            if (through[row * rules.columns + column, player] >> 8 * LACKS_ONE) & 255:
                lowest = min(lowest, row)
                if row - height < 2:
                    head[_TACTICS + 2 * (row - height) + player] = 1
                for also_lowest in range(1 + (row == lowest)):
                    slot = 4 * also_lowest + 2 * player + 1 - ((rows >> row) & 1)
                    head[_THREATS + slot] += 1
                    totals[slot] += 1


@inlined
def _write_outlook(
    rules: Rules, own: int, other: int, stone: int, rows: int, tail: np.ndarray
) -> None:
    sets, spare = outlook(rules, own, other, stone, rows)
    for index in range(OUTLOOK_SETS):
        tail[_OUTLOOK + index] = min(count_cells(sets[index]), MOST_COUNTED)
    for index in range(4):
        tail[_NO_LINES + index] = tail[_NO_LINES - 4 + index] == 0
    tail[_ODD_SPARE] = count_cells(spare) & 1


@inlined
def _write_chains(
    rules: Rules,
    own: int,
    other: int,
    stone: int,
    chain: np.ndarray,
    head: np.ndarray,
    tail: np.ndarray,
) -> None:
    played = own | stone
    replies = safe_moves(rules, played, played | other)
    head[_CHAINS], tail[_FORCES] = 1, only_one(replies) != 0
    win = _replies_to_win(rules, own, other, stone, OWN_CHAINS[-1], chain)
    loss = _replies_to_win(rules, other, played, replies, OTHER_CHAINS[-1], chain)
    for flag in range(2):
        head[_CHAINS + 1 + flag] = win <= OWN_CHAINS[flag]
        head[_CHAINS + 3 + flag] = loss <= OTHER_CHAINS[flag]


@inlined
def _replies_to_win(
    rules: Rules, own: int, other: int, moves: int, most: int, chain: np.ndarray
) -> int:
    """The fewest forced replies before one of the safe `moves` wins, or else more than `most`."""
    fewest, depth = most + 1, 0
    while moves or depth:
        if not moves or depth >= fewest:
            if not depth:
                break
            depth -= 1
            own, other, moves = chain[depth, 0], chain[depth, 1], chain[depth, 2]
            continue
        stone = moves & -moves
        moves, taken = moves ^ stone, own | other | stone
        replies = safe_moves(rules, own | stone, taken)
        if not replies and taken != rules.full:
            fewest = depth
        elif depth < most and only_one(replies):
            chain[depth, 0], chain[depth, 1], chain[depth, 2] = own, other, moves
            own, other, depth = own | stone, other | replies, depth + 1
            moves = safe_moves(rules, other, own | other)
    return fewest
