"""Minimax and search, on positions whose exact scores are known."""

import pytest
import torch

from c4ppo import Agent, make_env
from c4ppo.evaluation.mistakes import assess
from c4ppo.evaluation.positions import Positions
from c4ppo.evaluation.solved_positions import solved_positions
from c4ppo.players import minimax, search
from c4ppo.players.simple import NetworkPlayer
from c4ppo.players.solver import solve
from c4ppo.rules import batches
from c4ppo.rules.rules import STANDARD
from c4ppo.rules.solver import FULL_COLUMN
from tests.helpers import turn_at


def with_stones(least, most=42, count=3000):
    shipped = solved_positions(STANDARD)
    stones = (shipped.moves >= 0).sum(1)
    rows = ((stones >= least) & (stones <= most)).nonzero()[:count, 0].tolist()
    assert len(rows) >= 50
    return Positions(
        STANDARD, shipped.moves[rows], ["all"] * len(rows), [shipped.scores[r] for r in rows]
    )


def test_shipped_scores_are_the_solvers():
    shipped = solved_positions(STANDARD)
    assert len(shipped.moves.unique(dim=0)) == 3000
    for row in range(0, 3000, 100):
        assert solve(STANDARD, shipped.moves[row].tolist()) == shipped.scores[row]


def test_minimax_that_reaches_the_end_finds_every_moves_outcome(monkeypatch):
    monkeypatch.setattr(minimax, "_CHUNK", 100)
    late = with_stones(34)
    found = minimax.move_scores(STANDARD, batches.from_moves(STANDARD, late.moves), 8)
    assert torch.equal(found.sign(), torch.tensor(late.scores).sign())


def test_search_with_an_untrained_network_is_perfect_late_in_the_game():
    agent, late = Agent(make_env()), with_stones(34)
    assert assess(NetworkPlayer(agent), late).mistake_rate > 0.1
    assert assess(search.SearchPlayer(agent, 400), late).mistake_rate == 0


def test_every_bound_that_search_proves_is_true():
    positions = with_stones(20, count=300)
    roots = batches.from_moves(STANDARD, positions.moves)
    forest = search.search(STANDARD, Agent(make_env()), roots, 150)
    low, high = torch.tensor(forest.low[:300]), torch.tensor(forest.high[:300])
    scores = torch.tensor(positions.scores)
    assert ((low <= scores.sign()) & (scores.sign() <= high))[scores != FULL_COLUMN].all()
    at_first = search.search(STANDARD, Agent(make_env()), roots, 0)
    assert (low == 1).sum() > (at_first.low[:300] == 1).sum() + 20


def test_search_improves_on_its_network_where_it_can_prove_little(smoke_run):
    agent, early = Agent.load(smoke_run), with_stones(0, 13, count=400)
    alone = assess(NetworkPlayer(agent), early).mistake_rate
    assert assess(search.SearchPlayer(agent, 100), early).mistake_rate < 0.8 * alone


@pytest.mark.parametrize("simulations", [1, 30])
def test_search_takes_a_win_in_one_and_blocks_in_one(simulations):
    found = assess(search.SearchPlayer(Agent(make_env()), simulations), with_stones(14, count=500))
    assert (found.missed_wins, found.missed_blocks) == (0, 0)


def test_mirrored_board_gets_the_mirrored_prior_and_mask():
    boards = turn_at("1111112", "7777776").bitboards()
    forest = search.search(STANDARD, Agent(make_env()), boards, 0)
    assert (forest.prior[0] > 0).tolist() == [False] + [True] * 6
    assert forest.prior[0] == pytest.approx(forest.prior[1][::-1])
    assert forest.value[0] == pytest.approx(forest.value[1])
