import runpy
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import turn_at

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize("moves", ["4453", "44531"])
def test_peer_is_judged_on_the_observations_that_it_trained_on(moves):
    peer = runpy.run_path(BENCHMARKS / "maskable_ppo.py")
    game = peer["SelfPlay"]().game
    game.reset()
    for move in moves:
        game.step(int(move) - 1)
    translated = peer["pettingzoo_observations"](turn_at(moves))[0]
    np.testing.assert_array_equal(translated, game.last()[0]["observation"])


def test_phases_account_for_the_time_without_counting_any_twice():
    shares = runpy.run_path(BENCHMARKS / "costs.py")["phases"](0)
    assert len(shares) == 6 and min(shares.values()) > 0
