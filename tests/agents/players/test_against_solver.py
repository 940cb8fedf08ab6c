"""Minimax, on positions whose exact scores are known."""

import torch

from c4ppo.envs.simulators import simulator_of
from c4ppo.games.connect.exact import solve
from c4ppo.games.connect.game import CONNECT_FOUR
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.lookahead.minimax import minimax_scores
from c4ppo.games.positions import Positions
from tests.helpers import with_stones


def test_shipped_scores_are_the_solvers():
    shipped = CONNECT_FOUR.extras.scored_positions()
    assert len(shipped.moves.unique(dim=0)) == 3000
    for row in range(0, 3000, 100):
        assert solve(STANDARD, shipped.moves[row].tolist()) == shipped.scores[row]


def test_minimax_that_reaches_the_end_finds_every_moves_outcome():
    late = with_stones(34)
    found = minimax_scores(Positions.of(simulator_of(CONNECT_FOUR), late.moves), 8)
    assert torch.equal(found.sign(), torch.tensor(late.scores).sign())
