from pathlib import Path

import pytest
import torch
from torch.autograd.functional import hessian, jacobian

from c4ppo.research.shaping import pen
from c4ppo.research.shaping.dice import SampledValues
from c4ppo.research.shaping.game import Dilemma
from c4ppo.research.shaping.lola import learn, shaped_gradient

GAME = Dilemma()
COOPERATE, DEFECT, UNIFORM = [30.0] * 5, [-30.0] * 5, [0.0] * 5
TIT_FOR_TAT = [30.0, 30, -30, 30, -30]


@pytest.mark.parametrize(
    ("policies", "values"),
    [
        ([COOPERATE, COOPERATE], [-25, -25]),
        ([DEFECT, DEFECT], [-50, -50]),
        ([UNIFORM, UNIFORM], [-37.5, -37.5]),
        ([TIT_FOR_TAT, DEFECT], [-51, -48]),
        ([DEFECT, TIT_FOR_TAT], [-48, -51]),
    ],
)
def test_exact_values(policies, values):
    assert GAME.values(torch.tensor(policies)).tolist() == pytest.approx(values, abs=1e-3)


@pytest.mark.parametrize("player", [0, 1])
def test_naive_gradient_between_uniform_policies(player):
    gradient = shaped_gradient(GAME.values, torch.zeros(2, 5), player, lookaheads=0)
    assert gradient.tolist() == pytest.approx([-0.25, -1.5, -1.5, -1.5, -1.5], abs=1e-4)


def test_dice_has_the_exact_first_and_second_derivatives_within_sampling_error():
    game, logits = Dilemma(gamma=0.7, rounds=30), torch.randn(2, 5)

    def derivatives(values):
        def first_players(x):
            return values(x)[0]

        return torch.cat([d(first_players, logits).flatten() for d in (jacobian, hessian)])

    sampled = SampledValues(game, torch.Generator().manual_seed(0), games=2000)
    samples, exact = (
        torch.stack([derivatives(sampled) for _ in range(25)]),
        derivatives(game.values),
    )
    errors = samples.std(0) / 5
    assert ((samples.mean(0) - exact).abs() < 4.5 * errors + 1e-4).all()
    assert errors.max() < exact[10:].abs().max() / 20


def test_evaluation_network_learns_the_exact_values_from_sampled_games(monkeypatch):
    monkeypatch.setattr(pen, "_PAIRS", 3000)
    monkeypatch.setattr(pen, "_MINIBATCHES", 20)
    base, embeddings = torch.randn(2, 5) / 4, 2 * torch.randn(50, 2, 5)
    network = pen.EvaluationNetwork(GAME, base, torch.Generator().manual_seed(0))
    exact = torch.stack([GAME.values(base + z) for z in embeddings])
    assert (network(embeddings) - exact).std() < exact.std() / 3


def test_naive_learners_defect_and_lola_cooperates(c4ppo):
    naive, lola = (
        c4ppo("shape", "--lookaheads", n, "--updates", 100, "--json").json for n in (0, 1)
    )
    assert naive["reward_per_step"] == pytest.approx([-2, -2], abs=0.02)
    assert min(lola["reward_per_step"]) > -1.1


@pytest.mark.slow
def test_lola_dice_cooperates():
    *_, logits = learn(GAME, "dice", lookaheads=1, updates=100, seed=0)
    assert GAME.reward_per_step(logits).min() > -1.25


def test_payoffs_are_a_setting_and_the_plot_is_saved(c4ppo):
    options = ["--lookaheads", 0, "--updates", 80, "--json"]
    harmony = c4ppo("shape", "--payoffs", -1, -2, -3, -4, *options, "--plot", "a.png").json
    assert harmony["reward_per_step"] == pytest.approx([-1, -1], abs=0.05)
    assert c4ppo("shape", "--payoffs", "-1,-2,-3,-4", *options).json == harmony
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert "4 numbers" in c4ppo("shape", "--payoffs", 1, 2).refusal
    assert c4ppo("shape", "--updates", 1, "--plot", "a.png").status == 0
    Path("thesis.pdf").write_bytes(b"%PDF-1.4")
    assert "choose another" in c4ppo("shape", "--plot", "thesis.pdf").refusal
