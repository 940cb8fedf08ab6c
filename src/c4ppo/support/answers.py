"""Whether code still answers as it did: a network with its weights, or a part on a resume."""

from collections.abc import Sequence

from torch import Tensor

Answers = Sequence[Tensor]
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-3, 1e-6
_MASKED_BEYOND = 1e8
"""A larger number stands for an illegal move, and says nothing about the size of the others."""


def are_alike(before: Answers, now: Answers) -> bool:
    """Whether they differ by no more than another CPU's rounding can explain."""
    return len(before) == len(now) and all(map(_is_close, before, now))


def _is_close(before: Tensor, now: Tensor) -> bool:
    if before.shape != now.shape:
        return False
    before, now = before.double(), now.double()
    sizes = before.abs()[before.abs() < _MASKED_BEYOND]
    slack = _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * (float(sizes.max()) if len(sizes) else 0)
    return before.allclose(now, _ABSOLUTE_TOLERANCE, slack, equal_nan=True)
