"""Comparing what a part answers now with what it answered before."""

from torch import Tensor

from c4ppo.support.errors import InputError

Answers = list[Tensor]
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-3, 1e-6


class ChangedPartError(InputError):
    """A part of the user's no longer behaves as it did when the run began."""


def are_alike(before: Answers, now: Answers) -> bool:
    """Whether they differ by no more than another CPU's rounding can explain."""
    return len(before) == len(now) and all(map(_is_close, before, now))


def _is_close(before: Tensor, now: Tensor) -> bool:
    if before.shape != now.shape:
        return False
    before, now = before.double(), now.double()
    size = float(before.nan_to_num(0, 0, 0).abs().max()) if before.numel() else 0.0
    return before.allclose(now, 0, _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * size, equal_nan=True)
