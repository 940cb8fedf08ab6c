"""`MultiDiscrete` actions, as one index into all the combinations of their parts.

A combination is legal if each part is, and its logit is the sum of the parts' logits. The softmax
over the combinations is then exactly the product of a masked softmax for each part.
"""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from torch import Tensor

from c4ppo.support.errors import InputError

MAX_COMBINATIONS = 100_000


def joint_mask(mask: Any, sizes: tuple[int, ...]) -> np.ndarray:
    """From a mask for each part, in a tuple or end to end, or from a table of the combinations."""
    if getattr(mask, "shape", None) == sizes:
        return np.ravel(mask)
    flat = np.hstack(mask)
    if len(flat) == prod(sizes) != sum(sizes):
        return flat
    if len(flat) != sum(sizes):
        raise InputError(f"the action_mask must have a mask for each part, of the sizes {sizes}")
    parts = np.split(flat.astype(bool), np.cumsum(sizes)[:-1])
    return reduce(np.logical_and.outer, parts).ravel()


def joint_logits(logits: Tensor | Sequence[Tensor], sizes: tuple[int, ...]) -> Any:
    """From the parts' logits, in a list or end to end. Other logits are returned as they are."""
    if isinstance(logits, Tensor):
        if logits.shape[-1] != sum(sizes) or sum(sizes) == prod(sizes):
            return logits
        logits = logits.split(list(sizes), -1)
    if (found := tuple(part.shape[-1] for part in logits)) != sizes:
        raise InputError(f"the network must return logits of the sizes {sizes}, not {found}")
    return reduce(lambda a, b: (a[:, :, None] + b[:, None, :]).flatten(1), logits)
