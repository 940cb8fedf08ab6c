"""A network is known by what it computes, and not by its name."""

import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from c4ppo import (
    Agent,
    Config,
    analyze,
    export_agent,
    make_env,
    match,
    rollout,
    train,
    update_model,
    with_search,
)
from c4ppo.agents.built_in import is_exactly_built_in
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import place_of
from tests.helpers import Linear, opinionated, tiny, turn_at

SOURCE = """
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.head = nn.Linear(128, 8), nn.Linear(8, 8)

    def forward(self, obs):
        return self.head(self.hidden(obs).ACTIVATION()).split([7, 1], 1)
"""
BAN = 100.0 * torch.eye(7)[3]


def value(agent):
    return agent.get_value(turn_at("4453").obs).item()


def test_other_network_of_the_same_name_is_refused_and_overwrites_nothing(c4ppo):
    for name in ("relu", "cos"):
        Path(f"{name}.py").write_text(SOURCE.replace("ACTIVATION", name))
    run = train(tiny(network="relu.py:Net", total_timesteps=128))
    before = (run / "agent.safetensors").read_bytes()
    assert "does not repeat" in c4ppo("analyze", run, "--network", "cos.py:Net").refusal
    with pytest.raises(InputError, match="does not repeat"):
        train(Config(run_dir=run, resume=True, network="cos.py:Net", total_timesteps=256))
    assert (run / "agent.safetensors").read_bytes() == before
    Path("relu.py").rename("moved.py")
    assert Agent.load(run, ["cos.py:Net", "moved.py:Net"]).network_source == "moved.py:Net"


def test_network_with_state_outside_its_state_dict_is_refused_before_it_trains():
    class Forgetful(Linear):
        def __init__(self):
            super().__init__()
            self.scale = torch.randn(128)

        def forward(self, obs):
            return super().forward(obs * self.scale)

    with pytest.raises(InputError, match="not in its state_dict"):
        train(tiny(network=Forgetful))
    assert not Path("runs").exists()


def hook(network, monkeypatch):
    network.register_forward_hook(lambda _, inputs, outputs: (outputs[0] - BAN, outputs[1]))


def swap_a_layer(network, monkeypatch):
    network.blocks[0][1] = nn.Tanh()


def patch_the_class(network, monkeypatch):
    forward = type(network).forward

    def banning(self, features):
        logits, values = forward(self, features)
        return logits - BAN, values

    monkeypatch.setattr(type(network), "forward", banning)


def edit_a_table(network, monkeypatch):
    network.column_scales.zero_()


each_change = pytest.mark.parametrize("change", [hook, swap_a_layer, patch_the_class, edit_a_table])


class Wrapped(nn.Module):
    """The same network, in a form that nothing can take for a built-in one."""

    def __init__(self, network):
        super().__init__()
        self.inner, self.features = network, network.features

    def forward(self, features):
        return self.inner(features)


@each_change
def test_search_training_and_the_export_follow_a_changed_built_in_network(change, monkeypatch):
    env = make_env(num_envs=16, seed=0)
    agent = opinionated(env)
    change(agent.network, monkeypatch)
    reference = Agent(env, Wrapped(agent.network))
    searches = [analyze(with_search(a, 40), "4", solve=False).search for a in (agent, reference)]
    assert searches[0]["weights"] == searches[1]["weights"]
    assert searches[0]["value"] == pytest.approx(searches[1]["value"], abs=1e-4)
    data = rollout(env, agent, num_steps=4)
    assert data.logits.allclose(reference.predict(data.obs).log_probs, atol=1e-3)
    stats = update_model(agent, torch.optim.SGD(agent.parameters(), 0), data)
    assert stats.approx_kl < 1e-6


@pytest.mark.slow
def test_kaggle_file_follows_a_changed_built_in_network(monkeypatch):
    agent = Agent.load("pretrained")
    hook(agent.network, monkeypatch)
    export_agent(agent, "bot.py", seconds=0)
    assert (
        analyze("kaggle:bot.py", solve=False).best != 4 == analyze("pretrained", solve=False).best
    )


@each_change
def test_changed_built_in_network_is_loaded_only_with_its_change(change, monkeypatch):
    agent = opinionated(make_env())
    with monkeypatch.context() as patches:
        change(agent.network, patches)
        agent.save("changed")
        assert value(Agent.load("changed", agent.frozen().network)) == value(agent)
    with pytest.raises(InputError, match="lines network that was changed"):
        Agent.load("changed")


def test_hook_that_only_watches_leaves_a_file_that_loads():
    agent = opinionated(make_env(), "mlp")
    agent.network.actor.register_forward_hook(lambda *_: None)
    agent.save("watched")
    assert value(Agent.load("watched")) == value(agent)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pretrained", "greedy"])
def test_name_of_both_a_built_in_player_and_a_run_is_refused(c4ppo, name):
    Path(name).mkdir()
    Agent(make_env(), "mlp").save(name)
    for player in (name, f"search:5:{name}", f"sample:{name}"):
        assert f"write ./{name} for yours" in c4ppo("export", player, "--format", "kaggle").refusal
    with pytest.raises(InputError, match="both a built-in"):
        train(tiny(initial_weights=name))
    assert match(f"./{name}", "random", 2) and train(tiny(total_timesteps=128))
    assert c4ppo("review", "44", "--judge", "search").status == 0


def test_code_in_a_folder_whose_name_only_starts_like_torchs_is_the_users(monkeypatch):
    network = Agent("c4").network
    forward = eval(compile("lambda *_: None", f"{Path(torch.__file__).parent}rl/x.py", "eval"))
    monkeypatch.setattr(type(network), "forward", forward)
    assert not is_exactly_built_in(network)


def test_error_in_a_folder_whose_name_only_starts_like_the_environments_has_its_place():
    with pytest.raises(ZeroDivisionError) as raised:
        eval(compile("1 / 0", f"{sys.prefix}-idea/mine.py", "eval"))
    assert place_of(raised.value) == " at mine.py, line 1"
