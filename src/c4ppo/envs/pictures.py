"""Boards as pictures: for a notebook to show, and as the frames of an animation."""

import base64
import io
from collections.abc import Sequence
from itertools import product

from PIL import Image, ImageDraw

from c4ppo.envs.bitboard import COLUMNS, ROWS
from c4ppo.envs.position import Position

GIF_MARK = b"A game, drawn by c4ppo"
_BOARD, _HOLE, _STONES = "#1d4ed8", "#f1f5f9", ("#dc2626", "#facc15")
_CELL, _MARGIN = 48, 8
_OVERSAMPLING = 3  # Pillow draws circles with jagged edges
_MOVE_MS, _ENDING_MS = 600, 3000


def draw_board(position: Position) -> Image.Image:
    """The first player is red. A dot marks the last stone, and rings mark a winning line."""
    cell, margin = _CELL * _OVERSAMPLING, _MARGIN * _OVERSAMPLING
    image = Image.new("RGB", (COLUMNS * cell + 2 * margin, ROWS * cell + 2 * margin), _BOARD)
    pen, stones = ImageDraw.Draw(image), position.stones
    for column, row in product(range(COLUMNS), range(ROWS)):
        centre = margin + (column + 0.5) * cell, margin + (ROWS - row - 0.5) * cell
        seat = stones.get((column, row))
        pen.circle(centre, 0.42 * cell, _HOLE if seat is None else _STONES[seat])
        if (column, row) in position.winning_cells:
            pen.circle(centre, 0.26 * cell, outline="black", width=cell // 14)
        if (column, row) == next(reversed(stones), None):
            pen.circle(centre, 0.08 * cell, "black")
    return image.reduce(_OVERSAMPLING)


def boards_html(positions: Sequence[Position]) -> str:
    tags = []
    for position in positions:
        draw_board(position).save(png := io.BytesIO(), "png")
        source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        moves = "".join(str(move + 1) for move in position.moves)
        style = "display:inline;margin:4px;border-radius:8px"
        tags.append(
            f'<img src="{source}" alt="The board after {moves}" width="176" style="{style}">'
        )
    return "".join(tags)


def animation(position: Position) -> bytes:
    """A GIF of the moves that led here."""
    moves = position.moves
    first, *rest = (draw_board(Position(moves[:ply])) for ply in range(len(moves) + 1))
    durations = [_MOVE_MS] * len(rest) + [_ENDING_MS]
    first.save(
        gif := io.BytesIO(),
        "gif",
        save_all=True,
        append_images=rest,
        duration=durations,
        loop=0,
        comment=GIF_MARK,
    )
    return gif.getvalue()
