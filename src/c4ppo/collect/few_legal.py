"""A distribution over thousands of actions, worked out on the few that are legal.

`distribution.py` has the definitions. In chess, these take a tenth of their time.
"""

import math

import numpy as np
import torch
from torch import Tensor

_MANY_ACTIONS = 200


def suits(table: Tensor) -> bool:
    is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
    return not is_traced and table.is_cpu and table.ndim == 2 and table.shape[1] >= _MANY_ACTIONS


def places_of(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Where a mask holds: the indices into its flat form, and their rows."""
    places = torch.from_numpy(np.flatnonzero(mask.numpy()))  # far quicker than torch's nonzero
    return places, places // mask.shape[1]


def log_softmax(
    logits: Tensor, places: Tensor, rows: Tensor, like: Tensor, masked: float
) -> Tensor:
    """`logits` has only the legal moves'. A row with none is uniform."""
    count, actions = like.shape
    highest = logits.new_full((count,), masked).scatter_reduce(0, rows, logits.detach(), "amax")
    shifted = logits - highest[rows]
    totals = logits.new_zeros(count).index_add(0, rows, shifted.exp())
    others = torch.where(totals.detach() > 0, masked, -math.log(actions))
    table = others[:, None].expand(count, actions).contiguous().view(-1)
    return table.index_copy_(0, places, shifted - totals[rows].log()).view(count, actions)


def entropy(log_probs: Tensor, masked: float) -> Tensor:
    places, rows = places_of(log_probs.detach() > masked / 2)
    legal = log_probs.flatten().index_select(0, places)
    return legal.new_zeros(len(log_probs)).index_add(0, rows, -legal.exp() * legal)
