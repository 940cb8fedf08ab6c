"""Batches of boards as tensors: from moves and observations, and to masks and observations."""

import torch
from torch import Tensor

from c4ppo.games.connect import bitboard
from c4ppo.games.connect.bitboard import Board
from c4ppo.games.connect.rules import Rules


def by_column(rules: Rules, cells: Tensor) -> Tensor:
    """Each column's part of a set of cells, (..., columns)."""
    columns = torch.arange(rules.columns, device=cells.device)
    return cells[..., None] & bitboard.column_cells(rules, columns)


def legal_moves(rules: Rules, board: Board) -> Tensor:
    """Which columns have room, (..., columns)."""
    return by_column(rules, bitboard.legal(rules, board)) != 0


def winning_moves(rules: Rules, board: Board) -> Tensor:
    """Which columns win at once for the player to move, (..., columns)."""
    return by_column(rules, bitboard.threats(rules, board) & bitboard.legal(rules, board)) != 0


def blocking_moves(rules: Rules, board: Board) -> Tensor:
    """Which columns would win at once for the other player, (..., columns)."""
    return winning_moves(rules, Board(board.opponent, board.mover, 1 - board.seat))


def safe_moves(rules: Rules, board: Board) -> Tensor:
    """After which columns the other player can't win at once, (..., columns)."""
    taken = board.mover | board.opponent
    return by_column(rules, bitboard.safe_moves(rules, board.opponent, taken)) != 0


def sensible_moves(rules: Rules, obs: Tensor) -> Tensor:
    """The moves that win at once; or else those that allow no such win; or else all of them."""
    board = from_observations(rules, obs)
    wins = winning_moves(rules, board)
    best = wins.where(wins.any(1, keepdim=True), safe_moves(rules, board))
    return best | ~best.any(1, keepdim=True)


def wins_and_blocks(rules: Rules, games: Tensor) -> tuple[Tensor, Tensor]:
    board = from_moves(rules, games)
    return winning_moves(rules, board), blocking_moves(rules, board)


def from_moves(rules: Rules, moves: Tensor) -> Board:
    """The boards after legal sequences of moves, (boards, length), padded with -1."""
    played, column_start = (moves >= 0).long(), rules.stride * moves.long().clamp(min=0)
    # Each column's own bits count its stones, so one running sum gives every move's row.
    heights = (played << column_start).cumsum(1)
    row = ((heights >> column_start) & ((1 << rules.rows) - 1)) - 1
    stones = played << (column_start + row).clamp(min=0)
    return _by_turn(stones[:, 0::2].sum(1), stones[:, 1::2].sum(1), played.sum(1) % 2)


def to_planes(rules: Rules, cells: Tensor) -> Tensor:
    """Sets of cells as planes of 0 and 1, (..., rows, columns), in a small integer type."""
    starts = torch.arange(rules.columns, device=cells.device) * rules.stride
    # Unpacking bytes is several times cheaper than unpacking int64 words.
    columns = (cells[..., None] >> starts).to(torch.uint8 if rules.rows <= 8 else torch.int32)
    return torch.stack([(columns >> row) & 1 for row in range(rules.rows)], -2)


def to_observations(rules: Rules, board: Board) -> Tensor:
    """The first player's, the second player's and the empty cells, (boards, 3 * cells)."""
    first, taken = board.mover.where(board.seat == 0, board.opponent), board.mover | board.opponent
    sets = torch.stack([first, taken ^ first, taken ^ rules.full], 1)
    return to_planes(rules, sets).flatten(1).float()


def from_observations(rules: Rules, obs: Tensor) -> Board:
    """The boards of observations, whose last value is the seat."""
    rows, columns = (torch.arange(size, device=obs.device) for size in (rules.rows, rules.columns))
    places = (rows[:, None] + rules.stride * columns).flatten()
    # A product packs each byte of a set. Even in bfloat16, numbers of 8 bits are exact.
    byte = torch.arange(8, device=obs.device)
    packing = ((places >> 3)[:, None] == byte) * (1 << (places & 7))[:, None]
    stones = obs[:, : 2 * rules.cells].sign().relu().float()  # `> 0` takes five times as long
    planes = stones.unflatten(1, (2, rules.cells))
    packed = (planes @ packing.float()).long() << 8 * byte
    first, second = packed.cumsum(2)[..., -1].unbind(1)  # ONNX's sum loses low bits
    return _by_turn(first, second, (obs[:, -1] > 0).long())


def _by_turn(first: Tensor, second: Tensor, seat: Tensor) -> Board:
    return Board(first.where(seat == 0, second), second.where(seat == 0, first), seat)
