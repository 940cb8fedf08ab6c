"""How a board of cells is shown to people."""

from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from c4ppo.games.board.board import Board
from c4ppo.games.board.board_game import BoardGame


class Piece(NamedTuple):
    owner: int | None
    symbol: str
    """Empty for a plain stone, and for an empty cell."""


def pieces_on(cells: np.ndarray, rules: BoardGame, board: Board) -> list[list[Piece]]:
    """Row by row. Of a board with planes, the first is shown."""
    has_negatives = any(value < 0 for value in board.values[0])
    stones = {1: 0, -1 if has_negatives else 2: 1} if board.values[0] else {}

    def piece(value: int) -> Piece:
        usual_owner = int(value < 0) if has_negatives and value else stones.get(value)
        owner = usual_owner if rules.owners is None else rules.owners.get(value)
        is_plain = value == 0 or (value in stones and owner is not None)
        return Piece(owner, (rules.symbols or {}).get(value, "" if is_plain else str(value)))

    first_plane = cells.reshape(-1, *board.shape[-2:])[0]
    return [list(map(piece, row)) for row in first_plane.tolist()]


def as_text(pieces: list[list[Piece]], *, is_hexagonal: bool) -> str:
    stones = {None: ".", 0: "X", 1: "O"}
    rows = [[piece.symbol or stones[piece.owner] for piece in row] for row in pieces]
    width = max(len(symbol) for row in rows for symbol in row)

    def line(label: object, symbols: "list[str] | str") -> str:
        return f"{label:>2} " + " ".join(symbol.rjust(width) for symbol in symbols)

    lines = [line("", ascii_lowercase[: len(rows[0])])]
    lines += [" " * (n * is_hexagonal) + line(n + 1, row) for n, row in enumerate(rows)]
    return "\n".join(lines)
