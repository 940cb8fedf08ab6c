"""The agent that a run starts from."""

import warnings
from typing import Any

from c4ppo.agents.agent import Agent
from c4ppo.agents.layer_roles import roles_in
from c4ppo.agents.networks import initialize
from c4ppo.agents.own_networks import build_network
from c4ppo.agents.players.grammar import load_network
from c4ppo.envs.env import Env
from c4ppo.learning.network_checks import check_suits_ppo
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import reference_to
from c4ppo.support.shell import pasteable
from c4ppo.training.config import Config


def new_agent(config: Config, env: Env) -> Agent:
    own = config.own_network
    agent = Agent(env.game, config.network) if own is None else _with_own_network(own, env)
    if config.weights_init:
        initialize(agent.network, config.weights_init, roles_in(agent).hidden)
    if config.initial_weights:
        _take_weights(agent, config.initial_weights, own)
    if own is not None:  # or the run's files would turn out useless only when they are opened
        check_suits_ppo(agent)
        Agent.from_tree(agent.to_tree(), own)
    if agent.temperature and env.game.has_columns and not env.game.extras.sensible_moves:
        warnings.warn(
            f"{agent.title} looks ahead by the ordinary rules, so it may not learn what is new in "
            f"{env.game.name}: use network = lines",
            stacklevel=1,
        )
    return agent.to(env.device)


def _with_own_network(own: Any, env: Env) -> Agent:
    agent = Agent(env.game, build_network(own, env.game))
    agent.network_source = reference_to(own)
    # One pass gives lazy layers their sizes, and shows a wrong shape before any work is done.
    agent.infer(agent.compute_features(env.observe()[:2].to(agent.device)), env.legal()[:2])
    return agent


def _take_weights(agent: Agent, name: str, own: Any) -> None:
    source = load_network(name, own, "initial_weights")
    source.check_plays(agent.game)
    if source.network_name != agent.network_name:
        raise InputError(f"initial_weights {name} need network = {pasteable(source.network_name)}")
    if own is None and getattr(source.network, "options", None):
        agent.network = source.frozen().network.requires_grad_()
    # Under other rules, a network may have more weights, which keep their first values.
    agent.load_state_dict(source.state_dict(), strict=False)
