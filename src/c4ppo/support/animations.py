"""A game's frames as a GIF."""

import io
from collections.abc import Sequence

from PIL import Image

from c4ppo.support.files import GIF_MARK

_MOVE_MS, _ENDING_MS = 600, 3000


def as_gif(frames: Sequence[Image.Image]) -> bytes:
    durations = [_MOVE_MS] * (len(frames) - 1) + [_ENDING_MS]
    frames[0].save(
        gif := io.BytesIO(),
        "gif",
        save_all=True,
        append_images=frames[1:],
        duration=durations,
        loop=0,
        comment=GIF_MARK,
    )
    return gif.getvalue()
