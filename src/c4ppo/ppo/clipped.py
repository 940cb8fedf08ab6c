"""PPO's objective (Schulman et al., 2017). Every tensor has one value for each row.

loss = -min(ratio * A, clip(ratio, 1 - ε, 1 + ε) * A) + c1 * (V - return)² / 2 - c2 * entropy
"""

import math

import torch
from torch import Tensor

from c4ppo.collect import distribution
from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Policy, Prediction
from c4ppo.ppo.objective import Columns, Objective, Terms
from c4ppo.ppo.settings import PpoSettings


class Ppo(Objective):
    """`urgency` has a number for each move, which adds to its claim to be trained on."""

    is_traceable = True

    def __init__(self, settings: PpoSettings, urgency: Tensor | float = 0.0) -> None:
        self.clip, self.clips_values = settings.clip_coef, settings.clip_vloss
        self.pg_coef, self.vf_coef = settings.pg_coef, settings.vf_coef
        self.normalizes, self.share = settings.norm_adv, settings.train_share
        self._ent_coef, self._urgency, self._scale = settings.ent_coef, urgency, 1.0

    def prepare(self, data: RolloutData, agent: Policy) -> Columns:
        """Most moves whose advantage is near 0 were forced, or came after the game was decided."""
        assert data.advantages is not None
        chosen = top_share(data.advantages.abs() + self._urgency, data.trainable, self.share)
        # Where the logits are values over a temperature, their gradients are larger by that factor.
        # Those values must be right in calm positions too, so only the policy's rows are chosen.
        self._scale = agent.temperature or 1.0
        return {
            "policy_rows" if agent.temperature else "trainable": chosen,
            # It may change with every update. As a Python number, it would be compiled in.
            "ent_coef": data.values.new_tensor(self._ent_coef),
        }

    def loss(self, batch: Columns, prediction: Prediction) -> Terms:
        ratio = (
            distribution.pick(prediction.log_probs, batch["actions"]) - batch["logprobs"]
        ).exp()
        advantages = normalize(batch["advantages"]) if self.normalizes else batch["advantages"]
        value_clip = self.clip if self.clips_values else None

        policy = policy_loss(ratio, advantages, self.clip)
        value = value_loss(prediction.values, batch["values"], batch["returns"], value_clip)
        entropy = distribution.entropy(prediction.log_probs).mean()
        of_policy = self.pg_coef * policy - batch["ent_coef"] * entropy
        return {
            "loss": self._scale * of_policy + self.vf_coef * value,
            "policy_loss": policy,
            "value_loss": value,
            "entropy": entropy,
            "clipfrac": ((ratio.detach() - 1).abs() > self.clip).float().mean(),
        }


def policy_loss(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()


def value_loss(values: Tensor, old_values: Tensor, returns: Tensor, clip: float | None) -> Tensor:
    """Half the mean squared error. With `clip`, it is PPO's clipped value loss."""
    errors = (values - returns).square()
    if clip is not None:
        clipped = old_values + (values - old_values).clamp(-clip, clip)
        errors = errors.maximum((clipped - returns).square())
    return 0.5 * errors.mean()


def normalize(advantages: Tensor) -> Tensor:
    """Scale to mean 0 and standard deviation 1. Without Bessel's correction, one row works too."""
    return (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)


def top_share(priorities: Tensor, among: Tensor, share: float) -> Tensor:
    """A mask of that share of the rows of the mask `among` which have the highest priorities."""
    if share == 1:
        return among
    rows = among.nonzero()[:, 0]
    best = priorities[rows].topk(math.ceil(share * len(rows)), sorted=False).indices
    return torch.zeros_like(among).index_fill(0, rows[best], True)
