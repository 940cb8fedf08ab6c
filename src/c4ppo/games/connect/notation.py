"""A position as people write it: its moves, in columns counted from 1, such as `4453`."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from c4ppo.games.connect import batches, bitboard
from c4ppo.games.connect.rules import Rules
from c4ppo.games.game import NO_MOVE, write_moves
from c4ppo.games.positions import padded
from c4ppo.support.errors import InputError


def read_moves(rules: Rules, text: str) -> list[int]:
    """A field of a file or a request, `4453`, `4 4 5 3`, `4,4,5,3` or `ddec`, as columns from 0.

    It does not check the rules. Games as people type them are read by `evaluation/files/games.py`.
    """
    columns, letters = rules.columns, re.sub(r"[\s,]", "", text)
    words = list(letters) if columns < 10 else text.replace(",", " ").split()
    if letters and all(0 <= ord(letter) - ord("a") < columns for letter in letters.lower()):
        words = [str(ord(letter) - ord("a") + 1) for letter in letters.lower()]
    if len(words) > rules.cells:
        raise InputError(f"a game has at most {rules.cells} moves, but this has {len(words)}")
    column_of = {str(column + 1): column for column in range(columns)}
    for number, word in enumerate(words, 1):
        if word not in column_of:
            written = ("" if columns < 10 else " ").join(words)
            cause = f"{word!r} at move {number} of {written} is not a column from 1 to {columns}"
            raise InputError(cause + hint_if_from_zero(rules, written))
    return [column_of[word] for word in words]


def hint_if_from_zero(rules: Rules, text: str) -> str:
    """A sentence to add to an error, if these moves would fit the board when counted from 0."""
    columns = [int(word) for word in re.findall(r"\d" if rules.columns < 10 else r"\d+", text)]
    if 0 not in columns or max(columns) >= rules.columns or re.search(r"[^\W\d]|[.]", text):
        return ""
    return f". If the moves are 0-based, add 1 to each move: {write_moves(columns, rules.columns)}"


def pad_moves(rules: Rules, positions: Sequence[Sequence[int]]) -> Tensor:
    return padded(positions, rules.cells)


def first_fault(rules: Rules, moves: Tensor) -> tuple[int, str] | None:
    """The first of these padded positions that is not an unfinished game, and why it is not."""
    board = batches.from_moves(rules, moves[:, :0])
    overflows, ends = torch.zeros(2, *moves.shape, dtype=torch.bool)
    for ply, move in enumerate(moves.T):
        made, stones = move != NO_MOVE, board.mover
        board = bitboard.play(rules, board, move.clamp(min=0))
        overflows[:, ply] = made & (board.opponent == stones)
        ends[:, ply] = made & (bitboard.wins(rules, board) | bitboard.is_full(rules, board))
    if not len(faults := (overflows | ends).nonzero()):
        return None
    index, ply = faults[0].tolist()
    text = write_moves(moves[index].tolist(), rules.columns)
    if overflows[index, ply]:
        return index, f"column {moves[index, ply] + 1} is full at move {ply + 1} of {text}"
    if (moves[index, ply + 1 :] != NO_MOVE).any():
        return index, f"move {ply + 2} of {text} comes after the game has ended"
    return index, f"the game is over after {text}, so there is no move to choose"
