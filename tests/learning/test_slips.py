"""Slips of a notebook: each one works as it was meant, or is refused with its cause."""

import pytest
import torch

from c4ppo import (
    Agent,
    Archive,
    Lineup,
    load_player,
    make_env,
    match,
    novelty,
    rollout,
    train,
    update_model,
)
from c4ppo.support.errors import InputError
from tests.helpers import Linear, tiny, weights


@pytest.fixture
def env():
    return make_env(num_envs=8, seed=0)


def updated(agent, data):
    agent = agent.frozen().requires_grad_()
    update_model(agent, torch.optim.SGD(agent.parameters(), 1), data, num_minibatches=1)
    return weights(agent)


def test_optimizer_of_an_earlier_agent_is_refused(env):
    optimizer, agent = torch.optim.Adam(Agent(env).parameters()), Agent(env)
    with pytest.raises(InputError, match="none of this agent's weights"):
        update_model(agent, optimizer, rollout(env, agent))


@pytest.mark.parametrize("network", ["lines", "mlp"])
@pytest.mark.parametrize("how", ["in place", "through numpy", "replaced", "then combined"])
def test_edit_of_the_observations_is_trained_on(env, network, how):
    agent = Agent(env, network)
    data = rollout(env, agent, num_steps=6)
    before, edited = updated(agent, data), data.obs.roll(9, 0)
    if how == "replaced":
        data.obs = edited
    else:
        (data.obs.numpy() if how == "through numpy" else data.obs)[:] = edited
    data = data.combine() if how == "then combined" else data
    after, data.feature_function = updated(agent, data), None
    torch.testing.assert_close(after, updated(agent, data), atol=1e-6, rtol=0)
    assert (after - before).abs().max() > 5e-6


def test_update_works_under_no_grad_and_on_a_list(env):
    agent = Agent(env, Linear())
    parts = [rollout(env, agent) for _ in range(2)]
    expected = updated(agent, parts[0].combine(parts[1]))
    with torch.no_grad():
        torch.testing.assert_close(updated(agent, parts), expected)


@pytest.mark.slow
def test_everything_works_with_float64_as_the_default():
    torch.set_default_dtype(torch.float64)
    try:
        agents = [Agent(make_env(), network) for network in ("mlp", "resnet", Linear())]
        for agent in [*agents, Agent.load(train(tiny(admission="novelty", opponents="greedy")))]:
            data = rollout(make_env(num_envs=4), agent, "minimax:1")
            assert not updated(agent, data).equal(weights(agent))
        assert match("search:8:pretrained", "random", 2).wins == 2
    finally:
        torch.set_default_dtype(torch.float32)


def test_whole_numbers_may_be_floats():
    env = make_env(num_envs=2.0, opening_moves=2.0)
    assert len(rollout(env, Agent(env), num_steps=4.0)) == 8
    assert sum(match("random", "random", 1e1, opening_moves=2.0).as_first) == 5
    assert novelty(torch.ones(1), torch.ones(2, 1), k=2.0) == 0


def test_game_is_a_name_or_an_environment_and_a_player_may_be_an_agent():
    env = make_env("tic_tac_toe")
    assert Archive("tic_tac_toe").game == Agent("tic_tac_toe").game == env.game
    assert match(load_player(Agent(env)), "random", 2, env_id=env).game == env.game


class OneOutput(Linear):
    def forward(self, obs):
        return self.layer(obs)


def update_in_inference_mode(env, agent):
    with torch.inference_mode():
        update_model(agent, torch.optim.SGD(agent.parameters()), rollout(env, agent))


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda env, a: update_model(a.frozen(), None, rollout(env, a)), "frozen snapshot"),
        (lambda env, a: update_model(a, None, rollout(env, a).to_dict()), "what rollout returns"),
        (update_in_inference_mode, "inference_mode"),
        (lambda env, a: rollout(env, a, num_steps=4.5), "num_steps must be a whole number"),
        (lambda env, a: rollout(a, env), "not an environment"),
        (lambda env, a: rollout(env, a.network), "an Agent is needed"),
        (lambda env, a: Agent(env, torch.nn.Module()), "needs a forward method"),
        (lambda env, a: rollout(env, Agent(env, OneOutput())), "two tensors"),
        (lambda env, a: Agent.load(a), "a path is needed"),
        (lambda env, a: load_player(4), "not a player"),
        (lambda env, a: Lineup("greedy"), "a list of players"),
    ],
)
def test_slip_is_refused_with_its_cause(env, slip, cause):
    with pytest.raises(InputError, match=cause):
        slip(env, Agent(env, Linear()))
