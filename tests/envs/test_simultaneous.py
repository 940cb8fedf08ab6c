"""Games in which both players move at once."""

import io
import re

import pyspiel
import pytest
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv

from c4ppo import Agent, exploitability, make_env, match, rollout, train
from c4ppo.envs.backends.tables import TabulatedGame
from c4ppo.envs.make import game_of
from c4ppo.envs.notation import drawing_of, position_after
from c4ppo.support.errors import InputError
from tests.helpers import tiny


class Pennies(ParallelEnv):
    """Two rounds of matching pennies. Each sees the other's last coin. It has no metadata."""

    possible_agents = ("matcher", "other")
    observation_space = staticmethod(lambda agent: spaces.Discrete(3))
    action_space = staticmethod(lambda agent: spaces.Discrete(2))

    def reset(self, seed=None, options=None):
        self.agents, self.rounds = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, 2), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.rounds += 1
        won = 1 if actions["matcher"] == actions["other"] else -1
        views = {"matcher": actions["other"], "other": actions["matcher"]}
        over, infos = dict.fromkeys(views, self.rounds == 2), {agent: {} for agent in views}
        self.agents = [] if self.rounds == 2 else self.agents
        return views, {"matcher": won, "other": -won}, over, dict.fromkeys(views, False), infos


@pytest.mark.parametrize(
    "game",
    ["matrix_rps", "blotto", "goofspiel(points_order=descending)", "oshi_zumo", Pennies],
)
def test_the_second_to_choose_does_not_see_the_first_choice(game):
    env = make_env(game, 2, seed=0)
    env.step(torch.tensor([0, 1]))
    assert env.game.has_hidden_information and env.seat.tolist() == [1, 1]
    assert env.observe()[0].equal(env.observe()[1]) and env.legal()[0].equal(env.legal()[1])
    data = rollout(env, Agent(env, "mlp-small"), num_steps=4, with_moves=True)
    assert (data.moves < 0).all()


def test_a_small_game_runs_on_tables_and_pays_as_its_matrix_says():
    env = make_env("matrix_rps", 9)
    assert isinstance(env.positions.simulator, TabulatedGame) and env.game.name == "matrix_rps"
    env.step(torch.arange(9) // 3)
    env.step(torch.arange(9) % 3)
    assert env.totals.tolist() == pyspiel.load_game("matrix_rps").row_utilities().ravel().tolist()


def test_a_parallel_env_trains_and_is_measured():
    def heads(turn):
        return torch.tensor([[1.0, 0.0]]).expand(len(turn), -1)

    result = match(heads, heads, 2, env_id=Pennies)
    assert result.games.payoffs.tolist() == [2, -2] and result.game.name == "Pennies"
    assert exploitability(heads, Pennies).exploitability == 2
    assert exploitability("random", Pennies).exploitability == 0
    run = train(tiny(env_id=Pennies, total_timesteps=64))
    assert Agent.load(run).game.has_hidden_information


def test_a_parallel_env_may_give_no_infos_and_keep_its_actions():
    class Casual(Pennies):
        def reset(self, seed=None, options=None):
            self.last = {}
            return super().reset()[0], {}

        def step(self, actions):
            self.last = actions
            return super().step(actions)

        def render(self):
            return str(self.last)

    game = game_of(Casual)
    after_heads, after_tails = (position_after(game, [0, 0, coin]) for coin in (0, 1))
    assert drawing_of(after_heads, None) == drawing_of(after_tails, None)


def test_a_parallel_env_that_lacks_something_is_told_what():
    class NoInfos(Pennies):
        def reset(self, seed=None, options=None):
            return super().reset()[0]

    with pytest.raises(InputError, match="reset must return two dicts"):
        make_env(NoInfos)
    with pytest.raises(InputError, match="needs possible_agents"):
        make_env(type("Nameless", (ParallelEnv,), {}))


def test_a_person_sees_oshi_zumos_board_and_bids_what_they_type(c4ppo, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("5\n"))
    shown = c4ppo("play", "random", "--env-id", "oshi_zumo", "--seat", "second").out
    assert "Coins: 50 50, Field: #...W...#" in shown and re.search(r"Coins: \d+ 45,", shown)
