"""From a network's raw logits to a valid distribution over the legal moves."""

import torch
from torch import Tensor

from c4ppo.collect import few_legal

LOGIT_LIMIT = 1e4
MASKED = -1e9
"""Finite, unlike -inf, so that `p * log p` is 0 and a row with no legal move has no NaN."""
_FEW_ACTIONS = 16


def masked_log_probs(logits: Tensor, mask: Tensor) -> Tensor:
    if few_legal.suits(logits) and mask.shape == logits.shape:
        places, rows = few_legal.places_of(mask)
        legal = _sane(logits.flatten().index_select(0, places))
        return few_legal.log_softmax(legal, places, rows, logits, MASKED)
    logits = masked(logits, mask)
    if logits.is_cpu and not torch.compiler.is_compiling() and logits.shape[-1] < _FEW_ACTIONS:
        # On a CPU, torch is five times as fast if the long axis is the last in memory.
        return logits.movedim(-1, 0).contiguous().log_softmax(0).movedim(0, -1).contiguous()
    return logits.log_softmax(-1)


def masked(logits: Tensor, mask: Tensor) -> Tensor:
    """Sanitize and mask. Masking comes last, so no repair can revive a move."""
    return _sane(logits).masked_fill(~mask, MASKED)


def _sane(logits: Tensor) -> Tensor:
    return logits.float().nan_to_num(nan=0.0).clamp(-LOGIT_LIMIT, LOGIT_LIMIT)


def probabilities_of(log_probs: Tensor) -> Tensor:
    """`exp`, which on a CPU takes many times as long as `softmax` for a masked move."""
    return log_probs.exp() if log_probs.shape[-1] < _FEW_ACTIONS else log_probs.softmax(-1)


def log_probs_of(probabilities: Tensor) -> Tensor:
    """`log`, with `MASKED` for 0, at which it would be as slow."""
    return probabilities.clamp(min=1e-37).log_().masked_fill_(probabilities == 0, MASKED)


def count_repairs(logits: Tensor) -> Tensor:
    """How many logits `masked` has to replace or clamp."""
    return (~(logits.detach().abs() <= LOGIT_LIMIT)).sum()


def entropy(log_probs: Tensor) -> Tensor:
    if few_legal.suits(log_probs):
        return few_legal.entropy(log_probs, MASKED)
    return -(probabilities_of(log_probs) * log_probs).sum(-1)


def sample(probabilities: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """One draw for each row. Unlike `torch.multinomial`, it takes one random number a row."""
    draws = torch.rand(len(probabilities), generator=generator, device=probabilities.device)
    return sample_by(draws, probabilities)


def sample_by(draws: Tensor, probabilities: Tensor) -> Tensor:
    """The actions that these uniform numbers choose."""
    totals = probabilities.cumsum(-1)
    # A draw in (0, total] can't land on an action whose probability is 0.
    return (totals < (1 - draws[..., None]) * totals[..., -1:]).sum(-1)


def pick(table: Tensor, actions: Tensor) -> Tensor:
    """Each row's entry for its action: (rows, actions) and (rows,) give (rows,)."""
    return table.gather(1, actions[:, None])[:, 0]
