"""Checks for faults of a user's network that raise no error, and yet break PPO."""

from weakref import WeakSet

import torch
from torch import Tensor, nn

from c4ppo.agents.agent import Agent
from c4ppo.agents.stored import answers_of
from c4ppo.envs.samples import sample_positions
from c4ppo.support.errors import InputError

_have_passed: WeakSet[nn.Module] = WeakSet()


@torch.no_grad()
def check_suits_ppo(agent: Agent) -> None:
    """PPO's ratio needs logits, and the same ones whenever a position is asked for again."""
    if agent.network in _have_passed or not agent.network_source:
        return
    obs, mask = sample_positions(agent.game)
    everywhere, half = torch.ones_like(mask), len(obs) // 2
    answers = answers_of(agent, obs, everywhere)
    if _differ(answers, answers_of(agent, obs, everywhere, seed=1)):
        raise InputError(
            f"{agent.title} answers at random even in eval mode, which breaks PPO's ratio: use "
            "nn.Dropout, or pass training=self.training to F.dropout"
        )
    if _differ(answers[:half], answers_of(agent, obs[:half], everywhere[:half])):
        raise InputError(
            f"{agent.title} gives a position another answer in another batch, which breaks PPO's "
            "ratio: normalize by running statistics or within each row, and not across the batch"
        )
    if _are_probabilities(agent.frozen().cpu().float().predict(obs, mask).raw_logits, agent):
        raise InputError(
            f"{agent.title} returns probabilities, where logits are needed: remove its softmax"
        )
    _have_passed.add(agent.network)


def _differ(a: Tensor, b: Tensor) -> bool:
    return bool(((a - b).abs() > 1e-4 * (1 + a.abs().max())).any())


def _are_probabilities(logits: Tensor, agent: Agent) -> bool:
    """With `MultiDiscrete` actions, each part's probabilities sum to 1."""
    actions = agent.game.num_actions
    total = sum(actions / size for size in agent.game.action_parts or [actions])
    return bool(logits.min() >= 0 and ((logits.sum(1) - total).abs() < 1e-4 * total).all())
