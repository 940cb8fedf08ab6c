import pickle
import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.test import api_test, seed_test
from pettingzoo.utils import BaseWrapper, OrderEnforcingWrapper

from c4ppo import Agent, Archive, load_player, make_aec_env, make_env, match, rollout, update_model
from c4ppo.envs.backends import pettingzoo as pettingzoo_backend
from c4ppo.support.errors import InputError
from tests.helpers import leftmost, rightmost, scripted_agent


class Nim(AECEnv):
    """A user's own game, with Dict observations: take 1 or 2 of 4 sticks; the last one wins."""

    def __init__(self):
        self.metadata, self.possible_agents = {"name": "nim"}, ["north", "south"]

    def observation_space(self, agent):
        return spaces.Dict(observation=spaces.Box(0, 1, (5,)), action_mask=spaces.MultiBinary(2))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.sticks = ["north", "south"], "south", 4
        self.terminations = self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return {"observation": np.eye(5)[self.sticks], "action_mask": np.arange(2) < self.sticks}

    def step(self, action):
        self.sticks -= action + 1
        mover, over = self.agent_selection, self.sticks == 0
        self.rewards = {agent: over * (1 if agent == mover else -1) for agent in self.agents}
        self.terminations = dict.fromkeys(self.agents, over)
        self.agent_selection = "north" if mover == "south" else "south"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("game", ["c4", "c4-dominant", "tic_tac_toe"])
def test_pettingzoos_own_checks_pass(game):
    api_test(make_aec_env(game), num_cycles=100)
    seed_test(lambda: make_aec_env(game, opening_moves=4), num_cycles=50)


def test_usual_loop_pays_each_player_once_and_shows_the_last_stone():
    env, moves, totals = make_aec_env(), iter([0, 1, 0, 1, 0, 1, 0]), {}
    env.reset()
    for agent in env.agent_iter():
        obs, reward, over, _, _ = env.last()
        totals[agent] = totals.get(agent, 0) + reward
        env.step(None if over else next(moves))
    assert totals == {"player_0": 1, "player_1": -1}
    assert obs[:84].sum() == 7


@pytest.mark.parametrize("wrap", [lambda env: env, OrderEnforcingWrapper])
def test_rollout_takes_one_aec_environment_and_goes_on_with_it(wrap):
    env, agent = wrap(make_aec_env()), scripted_agent("1212121")
    assert rollout(env, agent).rewards.tolist() == [0, 0, 0, 0, 0, -1, 1]
    rollout(env, agent, num_steps=3)
    assert rollout(env, agent, num_steps=1).obs[0, :84].sum() == 3


def test_users_own_game_is_learned_through_the_same_collector():
    env = make_env(Nim, 64, seed=0)
    agent = Agent(env)
    optimizer = torch.optim.Adam(agent.parameters(), 1e-3)
    for _ in range(15):
        update_model(agent, optimizer, rollout(env, agent), num_minibatches=2)
    assert match(agent, "random", 100, env_id=Nim, opening_moves=0).as_first.wins == 50
    assert rollout(Nim(), agent).rewards[-1] == 1
    archive = Archive(Nim)
    archive.add("learner", agent)
    archive.add("random", "random")
    assert archive.play([("learner", "random")], 20)[0].games == 20


class Negated(BaseWrapper):
    """Whoever makes four loses."""

    @property
    def rewards(self):
        return {agent: -reward for agent, reward in self.env.rewards.items()}


def misere():
    return Negated(make_aec_env("c4"))


@pytest.mark.slow
def test_users_rules_hold_in_matches_and_archives():
    env = make_env(misere, 8)
    assert Agent(env).network_name == "lines"
    stacker = Agent(env, scripted_agent("1" * 8).network)
    assert match(stacker, rightmost, 2, opening_moves=0).as_first == (0, 0, 1)
    assert match(stacker.frozen(), rightmost, 2, opening_moves=0).as_first == (0, 0, 1)
    archive = Archive(env)
    for name in ("greedy", "random"):
        archive.add(name, name)
    assert archive.play([("greedy", "random")], 20)[0].score < 0.3
    archive.save("league")
    assert Archive.load("league", env=misere).play([("greedy", "random")], 20)[0].score < 0.3


@pytest.mark.slow
def test_planted_win_is_the_users_to_judge_too():
    env = make_env(lambda: Negated(make_aec_env("c4-dominant", dominant_sequence="1")))
    assert env.step(torch.tensor([0]))[0] == -1


@pytest.mark.slow
def test_users_rules_are_refused_where_they_are_not_at_hand():
    agent, archive = Agent(make_env(lambda: misere())), Archive(misere)
    for name in "ab":
        archive.add(name, "random")
    agent.save("agent")
    archive.save("league")
    for play in [
        lambda: match(Agent.load("agent"), "random", 2),
        lambda: match(pickle.loads(pickle.dumps(agent)), "random", 2),
        lambda: match(Agent(misere()), "random", 2),
        lambda: Archive.load("league").play([("a", "b")], 2),
    ]:
        with pytest.raises(InputError, match="only your own code can play c4 under your own rules"):
            play()
    for opponent in ("search:2:pretrained", "pretrained"):
        with pytest.raises(InputError, match="your own rules"):
            match(agent, opponent, 2)


def test_minimax_goes_by_a_users_rules():
    env = make_env(misere)
    env.reset(openings=torch.tensor([[0, 1, 0, 1, 0, 1]]))
    assert load_player("minimax:1")(env.turn()).nonzero()[:, 1].tolist() == [1, 2, 3, 4, 5, 6]


def test_wrapper_that_changes_no_rule_leaves_the_game_as_it_is():
    assert make_env(lambda: OrderEnforcingWrapper(make_aec_env())).game == make_env().game


def test_factory_that_would_give_wrong_games_is_refused():
    shared = Nim()
    with pytest.raises(InputError, match="a new one each time"):
        make_env(lambda: shared, 2)
    with pytest.raises(InputError, match="give opening_moves to make_env"):
        make_env(lambda: Negated(make_aec_env(opening_moves=3)))


def test_pettingzoo_backend_plays_the_same_games_without_supersuit(monkeypatch):
    monkeypatch.setitem(sys.modules, "supersuit", None)
    monkeypatch.setattr(pettingzoo_backend, "find_spec", lambda name: None)
    games = [
        rollout(make_env(backend=backend), scripted_agent("4" * 9), leftmost).obs
        for backend in ("torch", "pettingzoo")
    ]
    assert torch.equal(*games)
