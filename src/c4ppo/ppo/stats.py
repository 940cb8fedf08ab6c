"""What an update reports."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

Terms = dict[str, Tensor]
"""A minibatch's loss, its parts and its diagnostics, by name."""


@dataclass(frozen=True)
class UpdateStats:
    """Means over the steps that an update took, and counts of what went wrong."""

    loss: float = 0.0
    entropy: float = 0.0
    policy_loss: float = 0.0
    value_loss: float = 0.0
    explained_variance: float = 0.0
    approx_kl: float = 0.0
    old_approx_kl: float = 0.0
    clipfrac: float = 0.0
    reference_divergence: float = 0.0
    steps: int = 0
    skipped_steps: int = 0
    """Steps that were not taken, because their loss or gradient was not finite."""
    repaired_logits: int = 0
    rolled_back: int = 0
    """1 if `kle_rollback` undid the update."""
    tactics_loss: float = 0.0
    terms: dict[str, float] = field(default_factory=dict)
    """Those of `extra_loss`, by their names, and `teacher_loss`."""


def summarize(steps: list[Terms], explained_variance: Tensor) -> UpdateStats:
    """Average the steps' terms. Each also has `repaired_logits`, and whether it was `taken`."""
    taken = torch.stack([step.pop("taken") for step in steps]).tolist()
    repairs = torch.stack([step.pop("repaired_logits") for step in steps])
    sound = [step for step, was_taken in zip(steps, taken, strict=True) if was_taken]
    means: dict[str, Any] = {}
    for name in dict.fromkeys(name for step in sound for name in step):
        means[name] = torch.stack([step[name] for step in sound if name in step]).mean().item()
    standard = {name: means.pop(name) for name in UpdateStats.__dataclass_fields__ if name in means}
    return UpdateStats(
        **standard,
        terms=means,
        explained_variance=explained_variance.nan_to_num().item(),
        steps=len(sound),
        skipped_steps=len(steps) - len(sound),
        repaired_logits=int(repairs.sum()),
    )
