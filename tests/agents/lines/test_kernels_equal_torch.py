from contextlib import ExitStack

import numpy as np
import pytest
import torch
from torch import nn

from c4ppo import Agent, analyze, make_env, rollout, update_model
from c4ppo.agents.lines.inference import run_kernels
from c4ppo.agents.lines.network import LinesNetwork
from c4ppo.agents.players.search import own_evaluator
from c4ppo.games.connect.batches import from_observations
from c4ppo.support import kernels
from c4ppo.support.kernels import without_numba
from tests.helpers import TINY, flags, opinionated


def agent_and_data(game="c4", network="lines"):
    env = make_env(game, 15, opening_moves=0 if game == "c4-dominant" else 8)
    agent = opinionated(env, network)
    return agent, rollout(env, agent, num_steps=13)


@pytest.mark.parametrize(
    ("game", "network"),
    [
        ("c4", "lines"),
        ("c4", "lines-large"),
        ("c4-dominant", "lines"),
        ("c5-6x9", "lines"),
        ("c3-3x4", "lines"),
    ],
)
@pytest.mark.parametrize("rows", [1, 64, 195])
def test_the_outputs_are_torchs(game, network, rows):
    agent, data = agent_and_data(game, network)
    features = data.features[-rows:]
    found, expected = run_kernels(agent.network, features), agent.network.in_torch(features)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_a_users_hook_on_a_layer_is_called():
    agent, data = agent_and_data()
    calls = []
    agent.network.value_head.register_forward_hook(lambda *_: calls.append(1))
    update_model(agent, torch.optim.SGD(agent.parameters()), data, num_minibatches=3)
    assert len(calls) == 3
    rollout(make_env(num_envs=2), agent, num_steps=4)
    assert len(calls) == 3 + 5


def test_a_layer_that_a_user_put_in_is_used():
    agent, data = agent_and_data()
    agent.network.blocks[0][1] = nn.Tanh()
    found = agent.infer(data.features, data.action_masks).values
    assert found.equal(agent.network.in_torch(data.features)[1])


@pytest.mark.parametrize("size", [{"column_width": 24}, {"blocks": 0}, {"width": 100, "blocks": 3}])
def test_other_sizes_give_torchs_values(size):
    env = make_env("c4-7x8", 8, opening_moves=8)
    agent = Agent(env, LinesNetwork(env.game, **size))
    data = rollout(env, agent, num_steps=3)
    torch.testing.assert_close(data.values, agent.network.in_torch(data.features)[1])


def test_a_global_hook_is_called():
    agent, data = agent_and_data()
    calls = []
    with nn.modules.module.register_module_forward_hook(lambda *_: calls.append(1)):
        agent.infer(data.features, data.action_masks)
    assert calls


def test_an_edit_of_one_weight_is_noticed():
    agent, data = agent_and_data()
    agent.network.value_head.bias.data += 1
    found = agent.infer(data.features, data.action_masks).values
    torch.testing.assert_close(found, agent.network.in_torch(data.features)[1])


@pytest.mark.parametrize("game", ["c4", "c4-7x8", "c3-3x2"])
@pytest.mark.parametrize("as_plain_python", [False, True])
def test_the_searchs_evaluator_is_torchs_at_any_batch_size(game, as_plain_python):
    agent, data = agent_and_data(game)
    boards = torch.stack(from_observations(agent.game.rules, data.obs), 1).numpy()
    evaluator, expected = own_evaluator(agent), agent.network.in_torch(data.features)
    with np.errstate(over="ignore"), ExitStack() as stack:
        stack.callback(without_numba.reset, without_numba.set(as_plain_python))
        for rows in (1, 5, 40):
            for found, wanted in zip(evaluator(boards[:rows]), expected, strict=True):
                np.testing.assert_allclose(found, wanted[:rows].detach(), atol=1e-4)


def test_a_position_gets_the_same_bits_in_any_batch():
    agent, data = agent_and_data()
    with torch.no_grad():
        alone = torch.cat([agent.network(row[None])[0] for row in data.features])
        assert alone.equal(agent.network(data.features)[0])


@pytest.mark.slow
def test_without_numba_torch_trains_and_searches_and_says_so(c4ppo, monkeypatch):
    def fail(*_):
        raise RuntimeError("no compiler")

    monkeypatch.setattr(kernels, "_failures", [])
    monkeypatch.setattr(kernels, "_call_compiled", fail)
    outcome = c4ppo("train", *flags(TINY), "--run-dir", "run")
    assert outcome.status == 0 and outcome.err.count("Numba can't compile") == 1
    assert analyze("search:20:run", "121212", solve=False).best == 1
