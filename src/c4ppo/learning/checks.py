"""Checks for arguments with which an update would fail, or would silently do nothing."""

import warnings
from collections.abc import Sequence

import torch

from c4ppo.agents.agent import Agent, require_agent
from c4ppo.collect.data import RolloutData
from c4ppo.learning.network_checks import check_suits_ppo
from c4ppo.learning.settings import LossSettings
from c4ppo.support.devices import require_same_device
from c4ppo.support.errors import InputError


def check_can_learn(
    agent: Agent,
    optimizer: torch.optim.Optimizer,
    data: RolloutData,
    settings: LossSettings,
    references: Sequence[Agent],
) -> None:
    trainable = {weight for weight in require_agent(agent).parameters() if weight.requires_grad}
    if not trainable:
        raise InputError(
            "this agent is a frozen snapshot: train copy.deepcopy(agent).requires_grad_()"
        )
    groups = getattr(optimizer, "param_groups", [])
    if trainable.isdisjoint(weight for group in groups for weight in group["params"]):
        raise InputError(
            "the optimizer has none of this agent's weights: make one from agent.parameters()"
        )
    if torch.is_inference_mode_enabled():
        raise InputError("update_model can't compute gradients under torch.inference_mode")
    require_same_device(("the rollout", data.actions.device), ("the agent", agent.device))
    for other in map(require_agent, references):
        require_same_device(("one of the references", other.device), ("the agent", agent.device))
    check_suits_ppo(agent)
    if agent.temperature and not agent.game.own_rules and data.rewards[~data.dones].any():
        warnings.warn(
            f"{agent.title} scores a move by the position that it leads to, so it learns a reward "
            "for the move itself poorly: use a network with a policy head, such as lines",
            stacklevel=3,
        )
    if settings.novelty_coef and not references:
        raise InputError("novelty_coef needs references: the agents to differ from")
