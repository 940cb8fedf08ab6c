"""Looking ahead in a PettingZoo game, by copies or else by replays."""

import threading

import pytest
import torch
from gymnasium.utils import EzPickle

from c4ppo import Agent, load_player, make_env, with_search
from c4ppo.envs.make import game_of
from tests.envs.test_own_games import Race


class Rebuilt(Race, EzPickle):
    """A copy is made by the constructor, and so it starts anew."""

    def __init__(self):
        Race.__init__(self)
        EzPickle.__init__(self)
        self.reset()


class Locked(Race):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class Shared(Race):
    """A copy moves the original's counter, and not its own."""

    def __init__(self):
        super().__init__()
        self.step = lambda action: Race.step(self, action)


@pytest.mark.parametrize(
    ("game", "can_copy"), [(Race, True), (Rebuilt, False), (Locked, False), (Shared, False)]
)
@pytest.mark.parametrize("name", ["minimax:7", "perfect", "mcts:100", "search"])
def test_looking_ahead_finds_the_win_and_leaves_the_real_games_alone(game, can_copy, name):
    env = make_env(game, 2)
    env.reset(openings=torch.tensor([[1, -1], [0, 1]]))  # the counters are at 2 and at 3
    player = with_search(Agent(env, "mlp-small"), 100) if name == "search" else load_player(name)
    answer = player(env.turn())
    assert (answer.argmax(1) if answer.ndim == 2 else answer).tolist() == [1, 0]  # both reach 4
    assert env.positions.simulator.can_copy == can_copy
    assert [board._env.received for board in env.positions.state[0]] == [[1], [0, 1]]
    assert env.observe()[:, 0].tolist() == [2, 3]


@pytest.mark.parametrize("backend", ["openspiel", "pettingzoo"])
def test_looking_ahead_leaves_openspiels_games_alone(backend):
    env = make_env("tic_tac_toe", 4, backend=backend, seed=0, opening_moves=5)
    before = env.observe()
    for player in (*map(load_player, ("minimax:2", "mcts:20")), with_search(Agent(env), 20)):
        player(env.turn())
        assert env.observe().equal(before)


class Maker:
    def race(self):
        return Race()


def test_a_game_that_a_method_makes_is_known_by_that_method():
    assert game_of(Maker().race).source.endswith(":race")
