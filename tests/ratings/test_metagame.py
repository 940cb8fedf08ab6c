import pytest
import torch
from scipy.optimize import linprog

from c4ppo import novelty
from c4ppo.league.matchmaking import MATCHMAKERS, Standings
from c4ppo.ratings.metagame import supported_cycles
from c4ppo.ratings.nash import nash_mixture

ROCK_PAPER_SCISSORS = torch.tensor([[0.5, 0, 1], [1, 0.5, 0], [0, 1, 0.5]])


def counts(scores, games):
    return torch.stack([scores * games, 0 * scores, scores.T * games])


def test_rock_paper_scissors_is_a_cycle_with_a_uniform_mixture():
    assert supported_cycles(counts(ROCK_PAPER_SCISSORS, 20)) == [[0, 2, 1]]
    assert nash_mixture(ROCK_PAPER_SCISSORS).tolist() == pytest.approx([1 / 3] * 3, abs=1e-3)


def test_cycle_needs_the_counts_to_support_it():
    slight = 0.45 + 0.1 * ROCK_PAPER_SCISSORS
    assert supported_cycles(counts(slight, 100)) == []
    assert supported_cycles(counts(slight, 1000)) == [[0, 2, 1]]
    assert supported_cycles(counts(torch.ones(4, 4).triu(1), 1000)) == []


def test_copies_share_their_weight_equally():
    two_rocks = ROCK_PAPER_SCISSORS[[0, 0, 1, 2]][:, [0, 0, 1, 2]]
    assert nash_mixture(two_rocks).tolist() == pytest.approx([1 / 6, 1 / 6, 1 / 3, 1 / 3], abs=1e-3)


@pytest.mark.parametrize("size", [1, 5, 30, 200])
def test_nothing_beats_the_mixture_and_it_equals_a_linear_programs(size):
    skill, noise = torch.linspace(0, 3, size), 0.2 * torch.randn(size, size)
    scores = (skill[:, None] - skill + noise - noise.T).double().sigmoid()
    mixture = nash_mixture(scores)
    assert (scores @ mixture).max() < 0.501
    exact = linprog([0] * size, scores.numpy() - 0.5, [0] * size, [[1] * size], [1]).x
    assert mixture.tolist() == pytest.approx(exact, abs=0.02)


def test_each_rule_of_matchmaking_weighs_as_it_says():
    scores = torch.tensor([[0.5, 0.1, 0.2], [0.9, 0.5, 0.6], [0.8, 0.4, 0.5]])
    standings = Standings(["a", "b", "c"], torch.tensor([0.9, 0.3, 0.5]), scores)
    weights = {name: rule(standings).tolist() for name, rule in MATCHMAKERS.items()}
    assert weights == {
        "latest": [0, 0, 1],
        "uniform": [1, 1, 1],
        "pfsp": pytest.approx([0.01, 0.49, 0.25], abs=1e-3),
    }


def test_novelty_is_the_mean_distance_to_the_nearest_profiles():
    profile, others = torch.ones(4), torch.tensor([[-1.0] * 4, [1, 1, 1, -1], [1] * 4])
    assert [float(novelty(profile, others, k)) for k in (1, 2, 9)] == [0, 0.25, 0.5]
    assert novelty(profile, others[:1]) == 1


def test_longer_cycle_is_found_where_the_table_has_no_shorter_one():
    ring = torch.eye(5).roll(1, 1)
    ring[4], ring[3, 0] = 0, 1
    assert supported_cycles(counts(ring, 50)) == [[0, 1, 2, 3]]
