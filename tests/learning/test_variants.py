import copy

import pytest
import torch

from c4ppo import Agent, Lineup, make_env, rollout, update_model
from c4ppo.agents.networks import initialize
from c4ppo.learning.learner import Learner, optimizer_for
from tests.helpers import Linear, tiny, weights


@pytest.mark.parametrize("minibatches", [1, 4])
def test_rollback_undoes_weights_and_optimizer_only_past_the_target(minibatches):
    env = make_env(num_envs=16)
    agent = Agent(env)
    optimizer = optimizer_for(agent, 0.01)
    settings = {"kle_rollback": True, "num_minibatches": minibatches}
    start = weights(agent)
    kept = update_model(agent, optimizer, rollout(env, agent), target_kl=100, **settings)
    before = copy.deepcopy((weights(agent), optimizer.state_dict()["state"]))
    undone = update_model(agent, optimizer, rollout(env, agent), target_kl=1e-6, **settings)
    assert (kept.rolled_back, undone.rolled_back) == (0, 1) and not start.equal(before[0])
    torch.testing.assert_close(
        (weights(agent), optimizer.state_dict()["state"]), before, rtol=0, atol=0
    )


def test_value_lr_paces_the_critic_alone_and_follows_the_schedule():
    agent = Agent(make_env(), "mlp")
    before, optimizer = copy.deepcopy(agent), optimizer_for(agent, 0.02, muon=False, value_lr=0.002)
    optimizer.set_learning_rate(0.01)
    for weight in agent.parameters():
        weight.grad = torch.ones_like(weight)
    optimizer.step()
    for part, step in {
        "actor": 0.01,
        "actor_head": 0.01,
        "critic": 0.001,
        "critic_head": 0.001,
    }.items():
        moved = weights(getattr(before.network, part)) - weights(getattr(agent.network, part))
        torch.testing.assert_close(moved, torch.full_like(moved, step))


def test_weights_init_draws_as_its_name_says():
    network = Agent(make_env(), "mlp").network
    layer = network.actor[2]
    initialize(network, "orthogonal", {layer.weight})
    torch.testing.assert_close(layer.weight @ layer.weight.T, 2 * torch.eye(256))
    initialize(network, "xavier", {layer.weight})
    assert layer.weight.abs().max().item() == pytest.approx((12 / (512 + 256)) ** 0.5, rel=0.01)
    assert not layer.bias.any() and network.actor_head.weight.abs().max() < 0.01


def test_central_critic_tells_opponents_apart_and_leaves_the_actor_alone():
    env = make_env(num_envs=300, seed=0)
    agent = Learner(Agent(env, Linear()), central_critic=True)
    critic = agent.central_critic
    data = rollout(env, agent, Lineup([None, "random", "greedy"]))
    policy, optimizer = (
        agent.predict(data.obs).log_probs,
        torch.optim.Adam(critic.parameters(), 0.02),
    )
    first, *_, last = (update_model(agent, optimizer, data, gae_lambda=1) for _ in range(8))
    in_self_play, against_random, against_greedy = critic(torch.zeros(3), torch.tensor([-1, 0, 1]))
    assert in_self_play == 0 and against_greedy < -0.6 < against_random
    assert last.value_loss < first.value_loss and last.explained_variance > first.explained_variance
    assert agent.predict(data.obs).log_probs.equal(policy)
    assert agent.frozen().state_dict().keys() == {"network.layer.weight", "network.layer.bias"}


def test_variants_that_have_nothing_to_work_on_say_so():
    idle = tiny(kle_stop=True, kle_rollback=True, value_lr=0.1, central_critic=True)
    named = [note.split()[0] for note in idle.resolved().without_effect()]
    assert named == ["kle_stop", "kle_rollback"]
    assert "value_lr" in tiny(value_lr=0.1).resolved().without_effect()[0]
    assert not tiny(kle_stop=True, target_kl=0.1).resolved().without_effect()


def test_target_kl_turns_overlap_off_unless_it_is_asked_for():
    assert tiny(threads=2).resolved().overlap
    assert not tiny(threads=2, target_kl=0.1).resolved().overlap
