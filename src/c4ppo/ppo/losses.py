"""The terms of PPO's loss. Unless a docstring says otherwise, every argument is (rows,)."""

import torch
from torch import Tensor

from c4ppo.agents.distribution import MASKED


def normalize(advantages: Tensor) -> Tensor:
    """Scale to mean 0 and standard deviation 1. Without Bessel's correction, one row works too."""
    return (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)


def policy_loss(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """`-mean(min(ratio * A, clamp(ratio, 1 - clip, 1 + clip) * A))`."""
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()


def value_loss(values: Tensor, old_values: Tensor, targets: Tensor, clip: float | None) -> Tensor:
    """Half the mean squared error. With `clip`, it is PPO's clipped value loss."""
    errors = (values - targets).square()
    if clip is not None:
        clipped = old_values + (values - old_values).clamp(-clip, clip)
        errors = errors.maximum((clipped - targets).square())
    return 0.5 * errors.mean()


def approx_kl(log_ratio: Tensor) -> Tensor:
    """`mean(ratio - 1 - log(ratio))`: an estimate of the KL divergence that is never negative."""
    return (log_ratio.exp() - 1 - log_ratio).mean()


def bounded_divergence(log_probs: Tensor, references: Tensor) -> Tensor:
    """The mean of `KL / (1 + KL)`, in 0..1, from a policy to each reference policy.

    Without the bound, a policy could gain without limit from one move that a reference shuns.

    Args:
        log_probs: (rows, actions). An illegal move has probability 0, so it adds nothing.
        references: (rows, references, actions), under the same masks.
    """
    own = log_probs[:, None]
    divergence = (own.exp() * (own - references)).sum(-1)
    return (divergence / (1 + divergence)).mean()


def explained_variance(values: Tensor, targets: Tensor) -> Tensor:
    """1 for perfect values, and 0 for a constant or where the targets do not vary."""
    spread = targets.var(correction=0)
    return torch.where(spread > 0, 1 - (targets - values).var(correction=0) / spread, 0)


def tactics_loss(log_probs: Tensor, sensible: Tensor) -> Tensor:
    """`-mean(log P(a sensible move))`, which teaches taking a win and blocking the opponent's.

    Rewards alone never teach that: a slow win earns as much as a win at once, and a lost game is
    lost however soon it ends. The loss favours no sensible move over another.

    Args:
        log_probs: (rows, actions).
        sensible: The moves that win at once, or else those that allow no such win, (rows, actions).
    """
    return -log_probs.masked_fill(~sensible, MASKED).logsumexp(1).mean()
