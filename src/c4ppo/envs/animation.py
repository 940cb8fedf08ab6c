"""A game of any kind as a GIF."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps

from c4ppo.envs import notation
from c4ppo.games.chance import after_chance, luck_from
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions
from c4ppo.support.animations import as_gif
from c4ppo.support.errors import InputError

_FONT_SIZE, _MARGIN = 24, 16


def animation_of(game: Game, moves: Sequence[int], seed: int | None = None) -> bytes:
    """With a `seed`, chance events are drawn from it. Without, they are among the moves."""
    if game.extras.animation:
        return game.extras.animation(moves)
    position, frames = notation.position_after(game, seed=seed or 0), []
    luck = luck_from(torch.tensor([seed or 0]))
    for number, move in enumerate([*moves, None]):
        position = position if seed is None else after_chance(position, luck)
        frames.append(_frame(position))
        if move is not None:
            if move not in position.options()[1]:
                raise InputError(f"move {number + 1} is not legal in {game.name}")
            position = position.after(torch.tensor([move]))
    size = max(frame.width for frame in frames), max(frame.height for frame in frames)
    borders = [(0, 0, size[0] - frame.width, size[1] - frame.height) for frame in frames]
    return as_gif([ImageOps.expand(f, b, "white") for f, b in zip(frames, borders, strict=True)])


def _frame(position: Positions) -> Image.Image:
    from matplotlib import font_manager  # it is slow to import, and brings a font of fixed width

    if isinstance(drawn := notation.drawing_of(position, None), np.ndarray):
        return Image.fromarray(drawn).convert("RGB")
    text = notation.text_of(position, (), None)
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans Mono"), _FONT_SIZE)
    *_, width, height = ImageDraw.Draw(Image.new("RGB", (1, 1))).textbbox((0, 0), text, font)
    image = Image.new("RGB", (int(width) + 2 * _MARGIN, int(height) + 2 * _MARGIN), "white")
    ImageDraw.Draw(image).text((_MARGIN, _MARGIN), text, "black", font)
    return image
