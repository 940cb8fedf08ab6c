"""A position as people write it: its moves, in columns 1 to 7, such as `4453`."""

import re
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from c4ppo.envs import bitboard
from c4ppo.envs.bitboard import CELLS, COLUMNS
from c4ppo.envs.game import NO_MOVE
from c4ppo.errors import InputError


def write_moves(moves: Iterable[int], num_actions: int = COLUMNS) -> str:
    """Counted from 1, and with spaces only in games where a move can have two digits."""
    return ("" if num_actions < 10 else " ").join(str(m + 1) for m in moves if m != NO_MOVE)


def read_moves(text: str) -> list[int]:
    """`4453`, `4 4 5 3`, `4,4,5,3` or `ddec` as columns 0 to 6. It does not check the rules."""
    digits = re.sub(r"[\s,]", "", text)
    if re.fullmatch("[a-gA-G]+", digits):
        digits = write_moves(ord(letter) - ord("a") for letter in digits.lower())
    if len(digits) > CELLS:
        raise InputError(f"a game has at most {CELLS} moves, but this has {len(digits)}")
    if stray := re.search("[^1-7]", digits):
        cause = f"{stray[0]!r} at move {stray.end()} of {digits} is not a column from 1 to 7"
        if re.fullmatch("[0-6]+", digits):
            shifted = write_moves(map(int, digits))
            cause += f". If the position is 0-based, add 1 to each move: {shifted}"
        raise InputError(cause)
    return [int(digit) - 1 for digit in digits]


def pad_moves(positions: Sequence[Sequence[int]]) -> Tensor:
    return torch.tensor([[*moves, *[NO_MOVE] * (CELLS - len(moves))] for moves in positions])


def first_fault(moves: Tensor) -> tuple[int, str] | None:
    """The first of these padded positions that is not an unfinished game, and why it is not."""
    board = bitboard.from_moves(moves[:, :0])
    full, ends = torch.zeros(2, *moves.shape, dtype=torch.bool)
    for ply, move in enumerate(moves.T):
        made, column = move != NO_MOVE, move.clamp(min=0)
        full[:, ply] = made & (bitboard.landing_cell(board, column) == 0)
        board = bitboard.play(board, column)
        ends[:, ply] = made & (bitboard.has_four(board.waiter) | bitboard.is_full(board))
    if not len(faults := (full | ends).nonzero()):
        return None
    index, ply = faults[0].tolist()
    text = write_moves(moves[index].tolist())
    if full[index, ply]:
        return index, f"column {text[ply]} is full at move {ply + 1} of {text}"
    if ply + 1 < len(text):
        return index, f"move {ply + 2} of {text} comes after the game has ended"
    return index, f"the game is over after {text}, so there is no move to choose"
