"""`Board`: what a `BoardGame`'s board can hold, and the observation that is made of it.

Each plane of the board becomes one plane of 0 and 1 for each of its values but 0. A plane that
counts something has too many values for that, and stays as it is. Boards are flat rows of int8.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import torch
from torch import Tensor

MOST_KINDS_OF_PIECES = 16
COUNTS: tuple[int, ...] = ()


@dataclass(frozen=True)
class Board:
    shape: tuple[int, ...]
    values: tuple[tuple[int, ...], ...]
    """Those of each plane, without 0; or `COUNTS`."""
    seats_play_alike: bool = False
    """Whether the players capture, and the trial games stay the same if they swap their stones."""

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return sum(len(values) or 1 for values in self.values), *self.shape[-2:]

    def observe(self, boards: Tensor) -> Tensor:
        planes = boards.view(len(boards), len(self.values), 1, self._cells).unbind(1)
        parts = [
            (plane == plane.new_tensor(values)[:, None] if values else plane).float()
            for plane, values in zip(planes, self.values, strict=True)
        ]
        return torch.cat(parts, 1).flatten(1)

    def from_observations(self, views: Tensor) -> Tensor:
        worths = torch.block_diag(*(views.new_tensor([values or (1,)]) for values in self.values))
        return (worths @ views.unflatten(1, (-1, self._cells))).flatten(1).to(torch.int8)

    def first_stranger(self, boards: np.ndarray) -> int | None:
        """A value on these boards that their observations could not show."""
        planes = boards.reshape(len(boards), len(self.values), self._cells)
        for number, is_known in enumerate(self._is_known):
            if not (found := is_known.take(planes[:, number].view(np.uint8))).all():
                return int(planes[:, number][~found][0])
        return None

    @cached_property
    def _is_known(self) -> np.ndarray:
        """By plane, and by a value's byte."""
        every = np.arange(256, dtype=np.uint8).view(np.int8)
        return np.array([np.isin(every, (0, *values)) | (not values) for values in self.values])

    @property
    def _cells(self) -> int:
        return prod(self.shape[-2:])
