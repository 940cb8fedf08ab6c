"""A user's `Objective` and `measure`, and the arguments that parts take."""

import copy
from pathlib import Path

import pytest
import torch
from torch import nn

from c4ppo import (
    Agent,
    Config,
    Objective,
    Trainer,
    compute_gae,
    load_metrics,
    make_env,
    rollout,
    train,
    update_model,
    write_report,
)
from c4ppo.support.errors import InputError
from tests.helpers import Linear, assert_same_run, small, weights

RULE = """
from c4ppo import Objective

class Rule(Objective):
    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def loss(self, batch, prediction):
        return {"value": (prediction.values - batch["returns"]).square().mean(), "a": self.alpha}

def size(agent, times=1):
    return {"size": times * sum(weight.numel() for weight in agent.parameters())}
"""


class Reinforce(Objective):
    def __init__(self, **prepared):
        self.prepared, self.rollouts, self.batches = prepared, [], []

    def prepare(self, data, agent):
        assert not torch.is_grad_enabled()
        self.rollouts.append(data)
        return {"number": torch.arange(len(data))} | self.prepared

    def loss(self, batch, prediction):
        self.batches.append(batch | {"predicted": prediction.values.detach()})
        chosen = prediction.log_probs.gather(1, batch["actions"][:, None])[:, 0]
        return {"policy": -(chosen * batch["advantages"]).mean()}

    def seen(self, name):
        return torch.cat([batch[name] for batch in self.batches])


def updated(agent, data, lr=0.0, **settings):
    agent = copy.deepcopy(agent)
    return agent, update_model(agent, torch.optim.SGD(agent.parameters(), lr), data, **settings)


@pytest.fixture
def agent():
    return Agent("c4", Linear())


@pytest.fixture
def data(agent):
    return rollout(make_env(num_envs=8, seed=0), agent, "random")


def test_it_prepares_once_and_sees_each_of_the_learners_rows_in_each_epoch(agent, data):
    stats = updated(agent, data, objective=(rule := Reinforce()), update_epochs=2)[1]
    rows = rule.seen("number")
    assert len(rule.rollouts) == 1 and len(rule.batches) == 16
    assert torch.bincount(rows, minlength=len(data)).equal(2 * data.is_learner)
    for name in ("obs", "actions", "action_masks", "logprobs", "values"):
        assert rule.seen(name).equal(getattr(data, name)[rows])
    assert stats.loss == pytest.approx(stats.terms["policy"]) and not stats.value_loss


def test_reinforce_takes_the_first_step_of_ppos_policy_term(agent, data):
    one_step = {"lr": 0.1, "num_minibatches": 1}
    ours = updated(agent, data, **one_step, objective=Reinforce())[0]
    ppo = updated(agent, data, **one_step, vf_coef=0, ent_coef=0)[0]
    twice = updated(agent, data, **one_step, vf_coef=0, ent_coef=0, extra_loss=Reinforce())[0]
    torch.testing.assert_close(weights(ours), weights(ppo))
    step = weights(ppo) - weights(agent)
    assert torch.cosine_similarity(weights(twice) - weights(agent), step, 0) > 0.999


@pytest.mark.parametrize("setting", ["objective", "extra_loss"])
def test_rewards_and_values_are_in_shares_of_the_largest_payoff(setting):
    agent = Agent(env := make_env("leduc_poker", 64, seed=0))
    data = rollout(env, agent)
    updated(agent, data, **{setting: (rule := Reinforce())})
    rows, (advantages, returns) = rule.seen("number"), compute_gae(data)
    assert data.rewards.abs().max() > 2 and rule.rollouts[0].rewards.equal(data.rewards / 13)
    expected = {"advantages": advantages, "returns": returns, "values": data.values}
    for name, in_chips in (expected | {"predicted": data.values}).items():
        torch.testing.assert_close(rule.seen(name), in_chips[rows] / 13)


@pytest.mark.parametrize("setting", ["objective", "extra_loss"])
def test_it_chooses_its_rows(agent, data, setting):
    chosen = data.is_learner & (data.actions < 3)
    updated(agent, data, **{setting: (rule := Reinforce(trainable=chosen))})
    assert rule.seen("number").sort().values.equal(chosen.nonzero()[:, 0])


class Careless(Objective):
    def __init__(self, prepared=None, result=lambda batch, values: values.mean()):
        self.prepare, self.result = lambda data, agent: prepared, result

    def loss(self, batch, prediction):
        return self.result(batch, prediction.values)


class AsksForTheArchive(Careless):
    def __init__(self):
        self.sizes, self.result = [], lambda batch, values: values.mean()

    def prepare(self, data, agent, archive):
        self.sizes.append(len(archive.snapshots))


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (Careless({"x": torch.zeros(3)}), "'x' as a tensor with one row for each"),
        (Careless([1]), "must return a dict of tensors"),
        (Careless(result=lambda batch, values: values), "one number for each term"),
        (Careless(result=lambda batch, values: values.sum() * torch.nan), "returned NaN"),
        (Careless(result=lambda batch, values: 1.0), "does not depend on any weight"),
        (lambda rows, logits, values: 0, "must be an Objective"),
        (AsksForTheArchive(), "only a run has"),
    ],
)
def test_slips_are_named(agent, data, objective, message):
    with pytest.raises(InputError, match=message):
        updated(agent, data, objective=objective)


def test_in_a_run_it_can_ask_for_the_archive():
    train(small(objective=(rule := AsksForTheArchive()), network="mlp-small"))
    assert rule.sizes == [1, 2, 3, 3]


class WithHead(Objective):
    def __init__(self):
        self.head, self.updates = nn.Linear(1, 1), 0

    def prepare(self, data, agent):
        self.updates += 1

    def loss(self, batch, prediction):
        return (self.head(prediction.values[:, None]) - self.updates).square().mean()


@pytest.mark.slow
def test_its_layers_are_trained_and_its_state_survives_a_resume():
    with Trainer(small(objective=WithHead, run_dir="run")) as trainer:
        before = weights(head := trainer.run.state.parts.made["objective"].head)
        next(trainer)
    assert not weights(head).equal(before)
    resumed = train(Config(objective=WithHead, run_dir="run", resume=True))
    assert_same_run(resumed, train(small(objective=WithHead)))


@pytest.mark.slow
def test_parts_take_arguments_and_a_measure_is_logged_at_each_rating_and_drawn():
    Path("rule.py").write_text(RULE)
    parts = {"objective": "rule.py:Rule(alpha=0.25)", "measure": "rule.py:size(times=2)"}
    rows = load_metrics(run := train(small(**parts, network="mlp(widths=[4])")))
    assert rows[-1]["losses/a"] == 0.25 and "losses/policy_loss" not in rows[-1]
    assert rows[-1]["measures/size"] == 2 * len(weights(Agent.load(run))) < 1000
    assert all(("measures/size" in row) == ("league/rating" in row) for row in rows)
    assert "measures/size" in write_report(run)[0].read_text("utf-8")


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("objective", "rule.py:Rule(alfa=1)", "no argument alfa: it takes alpha"),
        ("objective", "rule.py:Rule(0.1)", "write the arguments"),
        ("objective", "rule.py:Rule(alpha=open('made', 'w'))", "must be a number"),
        ("objective", "rule.py:size", "subclass of c4ppo.Objective"),
        ("network", "patterns(wide=3)", "has no argument wide"),
        ("network", "patterns(width=-1)", "width"),
    ],
)
def test_bad_arguments_are_refused_and_never_evaluated(c4ppo, flag, value, message):
    Path("rule.py").write_text(RULE)
    assert message in c4ppo("train", f"--{flag}", value).refusal
    assert not Path("made").exists() and not Path("runs").exists()


def test_a_built_in_networks_arguments_are_saved_with_it():
    (agent := Agent("tic_tac_toe", "patterns( width = 24 )")).save("a.safetensors")
    loaded = Agent.load("a.safetensors")
    assert loaded.network_name == "patterns(width=24)" and weights(loaded).equal(weights(agent))
    assert len(weights(agent)) < len(weights(Agent("tic_tac_toe", "patterns")))
