"""A bonus for differing from other agents."""

from collections.abc import Sequence

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Prediction
from c4ppo.ppo.objective import Columns, Objective, Terms


class Novelty(Objective):
    is_traceable = True

    def __init__(self, weight: float, references: Sequence[Agent]) -> None:
        self._weight, self._references = weight, references

    def prepare(self, data: RolloutData, agent: Agent) -> Columns:
        theirs = [
            each.infer(data.features_for(each), data.action_masks) for each in self._references
        ]
        return {"references": torch.stack([prediction.log_probs for prediction in theirs], 1)}

    def loss(self, batch: Columns, prediction: Prediction) -> Terms:
        divergence = bounded_divergence(prediction.log_probs, batch["references"])
        return {"loss": -self._weight * divergence, "reference_divergence": divergence}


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
