"""What an update reports."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from c4ppo.collect import distribution
from c4ppo.ppo.objective import Columns, Terms

NOT_TERMS = {"steps", "skipped_steps", "repaired_logits", "rolled_back", "taken", "terms"}
NOT_TERMS |= {"approx_kl", "old_approx_kl", "explained_variance"}
"""The update works these out itself, so no objective may use their names."""


@dataclass(frozen=True)
class UpdateStats:
    """Means over the steps that an update took, and counts of what went wrong."""

    loss: float = 0.0
    """All that was minimized."""
    entropy: float = 0.0
    """Of the policy, in nats."""
    policy_loss: float = 0.0
    """PPO's clipped objective, negated."""
    value_loss: float = 0.0
    """Half the value's squared error, in shares of the largest payoff."""
    explained_variance: float = 0.0
    """Of the returns by the values before the update: 1 is perfect, and 0 is a constant's."""
    approx_kl: float = 0.0
    """The KL divergence from the policy that played, as `mean(ratio - 1 - log(ratio))`."""
    old_approx_kl: float = 0.0
    """The same as `mean(-log(ratio))`."""
    clipfrac: float = 0.0
    """The share of the rows whose ratio was beyond `clip_coef`."""
    reference_divergence: float = 0.0
    """What `novelty_coef` weighs, in 0..1."""
    steps: int = 0
    """Those of the optimizer."""
    skipped_steps: int = 0
    """Steps that were not taken, because their loss or gradient was not finite."""
    repaired_logits: int = 0
    """How many were NaN or huge."""
    rolled_back: int = 0
    """1 if `kle_rollback` undid the update."""
    tactics_loss: float = 0.0
    """What `tactics_coef` weighs."""
    terms: dict[str, float] = field(default_factory=dict)
    """Those of `objective` and `extra_loss`, by their names, and `teacher_loss`."""


def divergences(log_probs: Tensor, rows: Columns) -> Terms:
    """Two estimates of the KL divergence from the policy that played. `approx_kl` is never < 0."""
    log_ratio = distribution.pick(log_probs, rows["actions"]) - rows["logprobs"]
    approx_kl = (log_ratio.exp() - 1 - log_ratio).mean()
    return {"approx_kl": approx_kl, "old_approx_kl": -log_ratio.mean()}


def explained_variance(values: Tensor, returns: Tensor) -> Tensor:
    """1 for perfect values, and 0 for a constant or where the returns do not vary."""
    if not len(values):
        return values.new_zeros(())
    spread = returns.var(correction=0)
    return torch.where(spread > 0, 1 - (returns - values).var(correction=0) / spread, 0)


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
