import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pettingzoo.classic.connect_four import connect_four

from tests.helpers import turn_at

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize("moves", ["4453", "44531"])
def test_peers_see_the_board_as_pettingzoo_shows_it(moves):
    game = connect_four.env()
    game.reset()
    for move in moves:
        game.step(int(move) - 1)
    translated = runpy.run_path(str(BENCHMARKS / "peers.py"))["planes"](turn_at(moves).obs)[0]
    np.testing.assert_array_equal(translated, game.last()[0]["observation"])


def test_maskable_ppo_is_paid_for_its_own_wins_and_charged_for_the_replies(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    env = runpy.run_path(str(BENCHMARKS / "maskable_ppo.py"))["SelfPlay"](3, seed=0)
    env.games.reset(openings=turn_at("121212", "121212", "44").moves)
    env.model = SimpleNamespace(predict=lambda obs, action_masks: [np.array([1, 1, 1])])
    _, rewards, dones, _ = env.step(np.array([0, 6, 0]))
    assert (rewards.tolist(), dones.tolist()) == ([1, -1, 0], [True, True, False])


@pytest.mark.slow
def test_phases_account_for_the_time_without_counting_any_twice():
    shares = runpy.run_path(str(BENCHMARKS / "costs.py"))["phases"](0)
    assert len(shares) == 5 and min(shares.values()) > 0
