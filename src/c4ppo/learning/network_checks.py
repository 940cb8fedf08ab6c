"""Checks for faults of a user's network that raise no error, and yet break PPO."""

import warnings
from weakref import WeakSet

import torch
from torch import Tensor, nn

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import call_own_method, is_in_cleanrl_style
from c4ppo.agents.stored import what_else_decides
from c4ppo.envs.samples import sample_positions
from c4ppo.support.answers import are_alike
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import globally_seeded

_CURES = {
    "chance": "answers at random even in eval mode, which breaks PPO's ratio: use nn.Dropout, or "
    "pass training=self.training to F.dropout",
    "batch": "gives a position another answer in another batch, which breaks PPO's ratio: "
    "normalize by running statistics or within each row, and not across the batch",
}
_have_passed: WeakSet[nn.Module] = WeakSet()


@torch.no_grad()
def check_suits_ppo(agent: Agent) -> None:
    """PPO's ratio needs logits, and the same ones whenever a position is asked for again."""
    if agent.network in _have_passed or not agent.network_source:
        return
    obs, mask = sample_positions(agent.game)
    if cause := what_else_decides(agent):
        raise InputError(f"{agent.title} {_CURES[cause]}")
    if _are_probabilities(agent.frozen().cpu().float().predict(obs, mask).raw_logits, agent):
        raise InputError(
            f"{agent.title} returns probabilities, where logits are needed: remove its softmax"
        )
    with globally_seeded(0):
        _warn_of_hidden_differences(agent.frozen().cpu().float(), obs, torch.ones_like(mask))
    _have_passed.add(agent.network)


def _warn_of_hidden_differences(copy: Agent, obs: Tensor, mask: Tensor) -> None:
    log_probs, values, *_ = copy.predict(obs.clone(), mask)
    if not copy.predict(obs.clone(), mask).log_probs.equal(log_probs):
        warnings.warn(
            f"{copy.title} changes its answers from call to call. If that state is not in its "
            "state_dict, it is not saved: keep it in a buffer",
            stacklevel=1,
        )
    if not is_in_cleanrl_style(copy.network) or copy.game.action_parts:
        return
    try:
        features = copy.compute_features(obs)
        _, log_prob, _, value, *_ = call_own_method(copy.network, features, copy.game.num_actions)
        own = torch.stack([log_prob.flatten(), value.flatten() * copy.payoff_scale])
    except Exception:  # it has another form than CleanRL's, so there is nothing to compare
        return
    if not are_alike([own], [torch.stack([log_probs[:, 0], values])]):
        warnings.warn(
            f"get_action_and_value of {copy.title} does not give the outputs of its actor and "
            "critic, which c4ppo trains. For what it does besides, add a forward that returns the "
            "logits and the value",
            stacklevel=1,
        )


def _are_probabilities(logits: Tensor, agent: Agent) -> bool:
    """With `MultiDiscrete` actions, each part's probabilities sum to 1."""
    actions = agent.game.num_actions
    total = sum(actions / size for size in agent.game.action_parts or [actions])
    return bool(logits.min() >= 0 and ((logits.sum(1) - total).abs() < 1e-4 * total).all())
