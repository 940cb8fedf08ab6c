import copy
import math

import pytest
import torch

from c4ppo import Agent, compute_gae, make_env, match, rollout, update_model
from c4ppo.collect.protocols import Prediction
from c4ppo.learning.learner import optimizer_for
from c4ppo.learning.objectives.novelty import bounded_divergence
from c4ppo.ppo.clipped import Ppo
from c4ppo.ppo.optimizer import orthogonalize
from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.stats import divergences
from c4ppo.support.errors import InputError
from tests.helpers import Linear, weights


@pytest.fixture
def agent():
    return Agent(make_env(), Linear())


@pytest.fixture
def data(agent):
    return rollout(make_env(num_envs=16, opening_moves=30), agent, "random")


def updated(agent, data, lr=0.5, **settings):
    agent = copy.deepcopy(agent)
    optimizer, shuffle = torch.optim.SGD(agent.parameters(), lr), torch.Generator().manual_seed(0)
    return agent, update_model(agent, optimizer, data, generator=shuffle, **settings)


def test_losses_equal_literal_values():
    log_probs = torch.tensor([[0.75, 0.25], [0.25, 0.75]]).log()
    batch = {
        "actions": torch.tensor([0, 0]),
        "logprobs": torch.tensor([0.5, 0.5]).log(),
        "advantages": torch.tensor([1.0, 2.0]),
        "values": torch.tensor([0.0, 0.0]),
        "returns": torch.tensor([1.0, -1.0]),
        "ent_coef": torch.tensor(0.1),
    }
    prediction = Prediction(log_probs, torch.tensor([0.5, 0.0]), log_probs, {})
    terms = Ppo(PpoSettings(vf_coef=2)).loss(batch, prediction) | divergences(log_probs, batch)
    assert {name: float(term) for name, term in terms.items()} == pytest.approx(
        {
            "policy_loss": -(1.2 * 1 + 0.5 * 2) / 2,
            "value_loss": (0.25 + 1) / 4,
            "entropy": 0.562335,
            "loss": -1.1 + 0.625 - 0.0562335,
            "approx_kl": 0.143841,
            "old_approx_kl": 0.143841,
            "clipfrac": 1,
        },
        abs=1e-6,
    )
    terms = Ppo(PpoSettings(clip_vloss=True, norm_adv=True)).loss(batch, prediction)
    assert terms["value_loss"] == pytest.approx((0.64 + 1) / 4)
    assert terms["policy_loss"] == pytest.approx(-(1.5 * -1 + 0.5 * 1) / 2)


def test_value_of_shape_batch_by_one_does_not_broadcast(agent, data):
    stats = updated(agent, data, lr=0, gamma=0, num_minibatches=1)[1]
    errors = (data.values - data.rewards)[data.is_learner]
    assert stats.value_loss == pytest.approx(0.5 * errors.square().mean().item())


@pytest.mark.parametrize("rows", range(1, 10))
def test_every_batch_size_takes_finite_steps(agent, rows):
    data = rollout(make_env(), agent, num_steps=rows)
    after, stats = updated(agent, data, norm_adv=True, num_minibatches=4)
    assert weights(after).isfinite().all()
    assert (stats.steps, stats.skipped_steps) == (min(rows, 4), 0)
    assert all(map(math.isfinite, (v for v in vars(stats).values() if v != {})))


@pytest.mark.parametrize("illegal_moves", ["mask", "skip", "forfeit"])
def test_ratio_is_one_before_the_first_step(illegal_moves):
    env = make_env(num_envs=64, opening_moves=40, illegal_moves=illegal_moves)
    agent = Agent(env)
    data = rollout(env, agent)
    assert data.action_masks.all() == (illegal_moves != "mask")
    stats = updated(agent, data, num_minibatches=1)[1]
    assert (stats.approx_kl, stats.old_approx_kl, stats.clipfrac) == pytest.approx(
        (0, 0, 0), abs=1e-6
    )


def test_only_the_learners_rewards_count_and_as_they_are_now(agent, data):
    before = weights(updated(agent, data)[0])
    data.rewards[~data.is_learner] += 1
    assert torch.equal(weights(updated(agent, data)[0]), before)
    data.rewards[data.is_learner] += 1
    assert not torch.equal(weights(updated(agent, data)[0]), before)


def test_gradient_that_is_not_finite_skips_the_step_and_repairs_are_counted(agent, data):
    def poison(rows, logits, values):
        return (values.sum() * 0).sqrt()

    after, stats = updated(agent, data, extra_loss=poison)
    assert torch.equal(weights(after), weights(agent))
    assert (stats.steps, stats.skipped_steps, stats.repaired_logits) == (0, 8, 0)
    agent.network.layer.bias.data[0] = torch.inf
    assert updated(agent, data)[1].repaired_logits == data.trainable.sum()


def test_train_share_keeps_the_moves_whose_advantages_are_furthest_from_zero(agent, data):
    seen = []

    def watch(rows, logits, values):
        seen.extend(rows.tolist())
        return 0

    updated(agent, data, train_share=0.25, extra_loss=watch)
    sizes = compute_gae(data)[0].abs() * data.trainable
    assert sorted(seen) == sorted(sizes.topk(math.ceil(data.trainable.sum() / 4)).indices.tolist())


def test_muon_adam_skips_an_unsound_step_without_a_trace():
    agents = [Agent(make_env(), "mlp")] * 2
    agents[1], endings = copy.deepcopy(agents[0]), []
    for agent, gradients in zip(agents, [(1, 2), (1, math.nan, 2)], strict=True):
        optimizer = optimizer_for(agent, 0.01)
        for gradient in gradients:
            for weight in agent.parameters():
                weight.grad = weight.detach() + gradient
            optimizer.step_if(torch.tensor(gradient).isfinite())
        endings.append(weights(agent))
    assert torch.equal(*endings)


def test_target_kl_stops_the_update(agent, data):
    assert updated(agent, data, update_epochs=4)[1].steps == 32
    assert updated(agent, data, update_epochs=4, target_kl=1e-7)[1].steps == 2


def test_extra_loss_is_given_the_minibatchs_rows_and_is_descended(agent, data):
    def favour_first_column(rows, logits, values):
        assert data.is_learner[rows].all() and values.shape == rows.shape
        return -100 * logits[:, 0].exp().mean()

    after = updated(agent, data, extra_loss=favour_first_column, update_epochs=3)[0]
    assert after.predict(data.obs[:1]).log_probs.argmax() == 0


def test_novelty_term_alone_moves_the_policy_away_from_the_references(agent, data):
    reference = Agent(make_env()).frozen()
    data.rewards[:], data.values[:] = 0, 0
    alone = {"ent_coef": 0, "vf_coef": 0, "novelty_coef": 1, "references": [reference]}
    after, first = updated(agent, data, num_minibatches=1, **alone)
    assert (
        0 < first.reference_divergence < updated(after, data, lr=0, **alone)[1].reference_divergence
    )
    with pytest.raises(InputError, match="needs references"):
        updated(agent, data, novelty_coef=1)


def test_divergence_is_bounded_and_ignores_illegal_moves():
    own, other = torch.tensor([[0.5, 0.5, 0]]).log(), torch.tensor([[[0.25, 0.75, 0]]]).log()
    divergence = bounded_divergence(own.clamp(min=-1e9), other.clamp(min=-1e9))
    assert divergence == pytest.approx(0.143841 / 1.143841, abs=1e-6)
    assert 0.99 < bounded_divergence(own[:, :2], torch.tensor([[[0, -1e4]]])) < 1


def test_misspelt_setting_is_refused(agent, data):
    with pytest.raises(InputError, match="did you mean clip_coef"):
        updated(agent, data, clip_coeff=0.1)


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalizing_brings_singular_values_near_one(shape):
    values = torch.linalg.svdvals(orthogonalize([torch.randn(sorted(shape)) * 100])[0])
    assert values.min() > 0.6 and values.max() < 1.3


def test_muon_moves_hidden_matrices_and_adam_moves_the_rest():
    agent = Agent(make_env(), "mlp")
    before, optimizer = copy.deepcopy(agent.network), optimizer_for(agent, 0.01)
    for weight in agent.parameters():
        weight.grad = torch.randn_like(weight).sign()
    direction = orthogonalize([agent.network.actor[0].weight.grad.T])[0].T
    optimizer.step()
    hidden = before.actor[0].weight - agent.network.actor[0].weight
    torch.testing.assert_close(hidden, 0.002 * 512**0.5 * direction)
    head = before.actor_head.weight - agent.network.actor_head.weight
    torch.testing.assert_close(head.abs(), torch.full_like(head, 0.01))


@pytest.mark.parametrize("rank", [2, 56])
def test_iteration_on_the_small_square_is_newton_schulz_on_the_matrix(rank):
    matrices = [torch.randn(56, rank) @ torch.randn(rank, width) for width in (56, 400)]
    for matrix, found in zip(matrices, orthogonalize(matrices), strict=True):
        matrix = matrix.double() / matrix.norm()
        for _ in range(5):
            gram = matrix @ matrix.T
            matrix = 3.4445 * matrix + (-4.775 * gram + 2.0315 * gram @ gram) @ matrix
        assert (found - matrix).norm() < 0.02 * matrix.norm()


@pytest.mark.slow
def test_seconds_of_tic_tac_toe_give_a_policy_that_all_but_never_loses():
    env = make_env("tic_tac_toe", 128, seed=0, opening_moves=4)
    agent = Agent(env)
    optimizer = torch.optim.Adam(agent.parameters(), 2e-3, fused=True)
    for _ in range(200):
        update_model(agent, optimizer, rollout(env, agent, num_steps=8), num_minibatches=4)
    assert match(agent, "random", 1000, opening_moves=0).losses <= 10
