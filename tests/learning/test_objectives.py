"""A user's own objective: what a loss is given, a teacher, and networks in CleanRL's style."""

import numpy as np
import pytest
import torch
from torch import nn

from c4ppo import Agent, load_metrics, make_env, rollout, train, update_model
from c4ppo.support.errors import InputError
from tests.helpers import leftmost, opinionated, tiny, weights
from tests.own import WithOutputs


class CleanRl(nn.Module):
    def __init__(self, envs):
        super().__init__()
        inputs = np.array(envs.single_observation_space.shape).prod()
        self.critic = nn.Sequential(nn.Linear(inputs, 8), nn.Tanh(), nn.Linear(8, 1))
        self.actor = nn.Linear(inputs, envs.single_action_space.n)


class CleanRlWithTrunk(nn.Module):
    def __init__(self, envs):
        super().__init__()
        self.network = nn.Linear(envs.single_observation_space.shape[0], 8)
        self.actor, self.critic = nn.Linear(8, envs.single_action_space.n), nn.Linear(8, 1)

    def get_action_and_value(self, x, action=None):
        hidden = self.network(x / 2)
        policy = torch.distributions.Categorical(logits=self.actor(hidden))
        return action, policy.log_prob(action), policy.entropy(), self.critic(hidden)


def update(agent, data, times=1, **settings):
    optimizer = torch.optim.Adam(agent.parameters(), 3e-3)
    return [update_model(agent, optimizer, data, **settings) for _ in range(times)]


@pytest.mark.slow
@pytest.mark.parametrize("network", [CleanRl, CleanRlWithTrunk])
def test_a_cleanrl_agent_class_trains_as_it_is(network):
    agent, obs = Agent.load(train(tiny(network=network)), network), make_env(num_envs=3).observe()
    hidden = agent.network.network(obs / 2) if network is CleanRlWithTrunk else obs
    assert agent.predict(obs).raw_logits.equal(agent.network.actor(hidden))
    assert agent.get_value(obs).equal(agent.network.critic(hidden)[:, 0])
    assert network(make_env()).actor.out_features == 7


def test_a_loss_gets_what_it_asks_for_and_its_terms_are_logged():
    def loss(rows, logits, values, moves, outputs, game, agent, data):
        env = make_env(game, len(rows))
        env.reset(openings=moves)
        assert env.observe().equal(data.obs[rows])
        assert outputs["q"].requires_grad
        torch.testing.assert_close(outputs["q"], agent.network(data.obs[rows])[2]["q"])
        return {"q": outputs["q"].square().mean(), "two": 2.0}

    last = load_metrics(train(tiny(network=WithOutputs, extra_loss=loss)))[-1]
    assert last["losses/two"] == 2 and last["losses/q"] > 0 and last["losses/loss"] > 1.5


def test_a_term_may_not_take_the_name_of_one_of_ppos():
    with pytest.raises(InputError, match="losses/entropy is taken"):
        train(tiny(extra_loss=lambda *_: {"entropy": 0.0}))


def test_without_the_policy_term_the_actor_stays_as_it_is():
    agent = Agent(env := make_env(num_envs=16, seed=0), "mlp")
    actor, critic = weights(agent.network.actor), weights(agent.network.critic)
    update(agent, rollout(env, agent), pg_coef=0, ent_coef=0)
    assert weights(agent.network.actor).equal(actor)
    assert not weights(agent.network.critic).equal(critic)


@pytest.mark.slow
def test_a_network_as_the_teacher_passes_on_its_policy_and_its_value():
    env, teacher = make_env(num_envs=16, seed=0), Agent.load("pretrained")
    data = rollout(env, agent := Agent(env, "mlp"))
    update(agent, data, 40, teacher=teacher, pg_coef=0, vf_coef=0, ent_coef=0)
    own, taught = agent.predict(data.obs), teacher.predict(data.obs)
    assert (own.log_probs.exp() - taught.log_probs.exp()).abs().sum(1).mean() < 0.3
    assert (own.values - taught.values).abs().mean() < 0.2


def test_any_player_teaches_in_one_batch_on_its_share_of_the_rows():
    asked = []

    def teacher(turn):
        asked.append(len(turn.obs))
        return leftmost(turn)

    agent = opinionated(env := make_env(num_envs=16, seed=0), "mlp")
    data = rollout(env, agent, num_steps=4, with_moves=True)
    update(agent, data, 10, teacher=teacher, teacher_share=0.25, pg_coef=0, ent_coef=0)
    assert asked == [16] * 10
    assert agent.predict(env.turn().obs).log_probs.exp()[:, 0].min() > 0.8


def test_a_teacher_of_another_game_is_refused_before_training():
    with pytest.raises(InputError, match="c4"):
        train(tiny(env_id="tic_tac_toe", teacher="pretrained"))
