"""A larger coefficient moves what its term is about the right way.

Each test takes one small step with each of three coefficients. What it then measures is worked out
here, and not by the loss's own code, so that a wrong sign in either place shows.
"""

import copy
from types import SimpleNamespace

import pytest
import torch

from c4ppo import Agent, Config, compute_gae, make_env, rollout, update_model
from c4ppo.training.components.proof.corrections import Targets
from c4ppo.training.components.proof.training import ProofTraining
from c4ppo.training.components.replay.memory import Memory
from c4ppo.training.components.replay.replay import Replay
from examples.magnet import Magnet
from tests.helpers import Linear, turn_at

ONE_PLAIN_STEP = {"num_minibatches": 1, "max_grad_norm": 1e6}
NEW_RUN = SimpleNamespace(state=SimpleNamespace(clock=SimpleNamespace(updates=0)))


@pytest.fixture
def agent():
    return Agent("c4", Linear())


@pytest.fixture
def other():
    return Agent("c4", Linear()).frozen()


@pytest.fixture
def data(agent):
    """Whole games of self-play, so every row is trained on."""
    return rollout(make_env(num_envs=16, opening_moves=20, seed=0), agent)


@pytest.fixture
def learners(agent, data):
    """Given the settings for a coefficient and a learner: the learners after their step."""

    def step(settings_for):
        copies = [copy.deepcopy(agent) for _ in range(3)]
        for coef, learner in zip((0.0, 0.5, 1.0), copies, strict=True):
            optimizer = torch.optim.SGD(learner.parameters(), 0.01)
            update_model(learner, optimizer, data, **ONE_PLAIN_STEP, **settings_for(coef, learner))
        return [learner.frozen() for learner in copies]

    return step


@pytest.fixture
def predictions(learners, data):
    """The same for a setting of `update_model`, as the learners' answers about the rollout."""

    def step(name, **given):
        stepped = learners(lambda coef, _: given | {name: coef})
        return [learner.predict(data.obs, data.action_masks) for learner in stepped]

    return step


def assert_rises(amounts):
    low, middle, high = (float(amount.mean()) for amount in amounts)
    assert low < middle < high


def assert_falls(amounts):
    assert_rises(-amount for amount in amounts)


def divergence(log_probs, others):
    return (log_probs.exp() * (log_probs - others)).sum(1)


def test_pg_coef_makes_moves_likelier_by_their_advantage(predictions, data):
    advantages, made = compute_gae(data)[0], (range(len(data)), data.actions)
    assert_rises(advantages * found.log_probs[made] for found in predictions("pg_coef"))


def test_vf_coef_brings_the_values_nearer_to_the_returns(predictions, data):
    returns = compute_gae(data)[1]
    assert_falls((found.values - returns).square() for found in predictions("vf_coef"))


def test_ent_coef_raises_the_entropy(predictions):
    policies = (
        torch.distributions.Categorical(logits=p.log_probs) for p in predictions("ent_coef")
    )
    assert_rises(policy.entropy() for policy in policies)


def test_novelty_coef_moves_the_policy_away_from_the_references(predictions, data, other):
    theirs = other.predict(data.obs, data.action_masks).log_probs
    stepped = predictions("novelty_coef", references=[other])
    assert_rises(divergence(found.log_probs, theirs) for found in stepped)


def test_tactics_coef_makes_sensible_moves_likelier(predictions, agent, data):
    sensible = agent.game.extras.sensible_moves(data.obs)
    assert_rises(found.log_probs.exp() * sensible for found in predictions("tactics_coef"))


def test_teacher_coef_brings_the_policy_and_the_value_nearer_to_its_own(predictions, data, other):
    taught = other.predict(data.obs, data.action_masks)
    stepped = predictions("teacher_coef", teacher=other)
    assert_falls(divergence(taught.log_probs, found.log_probs) for found in stepped)
    assert_falls((found.values - taught.values).square() for found in stepped)


def test_a_magnets_strength_brings_the_policy_nearer_to_it(learners, data, other):
    stepped = learners(lambda coef, _: {"extra_loss": Magnet(other, strength=coef, pace=0)})
    *found, theirs = (a.predict(data.obs, data.action_masks).log_probs for a in [*stepped, other])
    assert_falls(divergence(log_probs, theirs) for log_probs in found)


def test_imitation_coef_raises_the_winners_moves_and_their_values(learners):
    win = torch.tensor([[0, 1, 0, 1, 0, 1, 0, -1]])

    def settings_for(coef, learner):
        replay = Replay(Config(imitation_coef=coef), make_env(), gamma=1, seed=0)
        replay.memories["surprise_replay"] = Memory(win, torch.ones(1))
        return {"extra_loss": replay.objectives(NEW_RUN, None)}

    obs = turn_at("", "12", "1212", "121212").obs
    stepped = [learner.predict(obs) for learner in learners(settings_for)]
    assert_rises(found.log_probs[:, 0] for found in stepped)
    assert_rises(found.values for found in stepped)


@pytest.mark.parametrize(("name", "kind"), [("correction_coef", "blunders"), ("hold_coef", "held")])
def test_a_walks_coefficients_raise_the_lead_of_the_wanted_move(learners, agent, name, kind):
    turn = turn_at("4453")
    wanted = agent.predict(turn.obs).log_probs.argmin(1)

    def settings_for(coef, learner):
        proof = ProofTraining(Config(prove=True, **{name: coef}), agent.game, 0, print)
        setattr(proof.history, kind, Targets(turn.moves, torch.eye(7).bool()[wanted]))
        return {"extra_loss": proof.objectives(NEW_RUN, None)}

    policies = (learner.predict(turn.obs).log_probs[0] for learner in learners(settings_for))
    assert_rises(log_probs[wanted] - log_probs.max() for log_probs in policies)
