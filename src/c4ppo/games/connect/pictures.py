"""Boards as pictures: for a terminal, for a notebook, and as the frames of an animation."""

import base64
import io
from collections.abc import Sequence
from itertools import product

from PIL import Image, ImageDraw
from torch import Tensor

from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import Cell, Rules
from c4ppo.support.animations import as_gif

_BOARD, _HOLE, _STONES = "#1d4ed8", "#f1f5f9", ("#dc2626", "#facc15")
_CELL, _MARGIN = 48, 8
_OVERSAMPLING = 3  # Pillow draws circles with jagged edges
_TERMINAL_COLOURS, _PLAIN = ("\x1b[1;31m", "\x1b[1;33m"), "\x1b[0m"
_BOARDS_SHOWN = 4


def draw_board(position: Position) -> Image.Image:
    """A picture of a position. Red moves first, a dot marks the last stone, and rings a win."""
    rows, columns = position.rules.rows, position.rules.columns
    cell, margin = _CELL * _OVERSAMPLING, _MARGIN * _OVERSAMPLING
    image = Image.new("RGB", (columns * cell + 2 * margin, rows * cell + 2 * margin), _BOARD)
    pen, stones = ImageDraw.Draw(image), position.stones
    for column, row in product(range(columns), range(rows)):
        centre = margin + (column + 0.5) * cell, margin + (rows - row - 0.5) * cell
        seat = stones.get((column, row))
        pen.circle(centre, 0.42 * cell, _HOLE if seat is None else _STONES[seat])
        if (column, row) in position.winning_cells:
            pen.circle(centre, 0.26 * cell, outline="black", width=cell // 14)
        if (column, row) == next(reversed(stones), None):
            pen.circle(centre, 0.08 * cell, "black")
    return image.reduce(_OVERSAMPLING)


def boards_html(rules: Rules, moves: Tensor) -> str:
    """Pictures of the first few games of a batch, whose `moves` are padded with -1."""
    tags = []
    for played in moves[:_BOARDS_SHOWN].tolist():
        position = Position(rules, tuple(move for move in played if move >= 0))
        draw_board(position).save(png := io.BytesIO(), "png")
        source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        style = "display:inline;margin:4px;border-radius:8px"
        tags.append(
            f'<img src="{source}" alt="The board after {position}" width="176" style="{style}">'
        )
    return "".join(tags)


def animation(rules: Rules, moves: Sequence[int]) -> bytes:
    played = Position.of(rules, moves).moves
    return as_gif([draw_board(Position(rules, played[:ply])) for ply in range(len(played) + 1)])


def board_text(rules: Rules, moves: Sequence[int], in_colour: bool) -> str:
    """Brackets mark the last stone or a winning line, so colour is optional."""
    position, columns = Position(rules, tuple(moves)), range(rules.columns)
    marked = position.winning_cells or list(position.stones)[-1:]

    def text(cell: Cell) -> str:
        if (seat := position.stones.get(cell)) is None:
            return " . "
        stone = f"[{'XO'[seat]}]" if cell in marked else f" {'XO'[seat]} "
        return f"{_TERMINAL_COLOURS[seat]}{stone}{_PLAIN}" if in_colour else stone

    rows = [f"|{''.join(text((c, row)) for c in columns)}|" for row in reversed(range(rules.rows))]
    return "\n".join([*rows, " " + " ".join(f"{column + 1:2}" for column in columns)])
