"""Chance, hidden information, repeated turns and real payoffs."""

import random
import re
from importlib import import_module

import numpy as np
import pyspiel
import pytest
import torch
from gymnasium import spaces
from pettingzoo import AECEnv

from c4ppo import (
    Agent,
    Archive,
    load_metrics,
    make_aec_env,
    make_env,
    match,
    rollout,
    train,
    update_model,
)
from c4ppo.collect.data import NO_ROW
from c4ppo.envs.backends.openspiel import OpenSpielGame
from c4ppo.envs.backends.tables import TabulatedGame
from c4ppo.support.errors import InputError
from tests.helpers import leftmost, opinionated, tiny

PLAYABLE_IN_CPP = 62
PLAYABLE_IN_PYTHON = {"block_dominoes", "kuhn_poker", "liars_poker", "tic_tac_toe"}
"""docs/games.md gives these counts."""
REASONS = (
    "two players|zero-sum|in turns|to itself|no observation|too large|made from|OpenSpiel can't"
)


@pytest.mark.slow
def test_every_registered_game_trains_or_is_refused_with_its_reason():
    import_module("open_spiel.python.games")
    trained = []
    for name in pyspiel.registered_names():
        try:
            env = make_env(name, 2, seed=0)
        except InputError as error:
            assert re.search(REASONS, str(error)), name
            continue
        agent = Agent(env)
        data = rollout(env, agent, num_steps=6)
        stats = update_model(
            agent, torch.optim.SGD(agent.parameters(), 1e-3), data, num_minibatches=1
        )
        assert stats.steps == 1 or not data.trainable.any(), name
        trained.append(name)
    in_python = {name.removeprefix("python_") for name in trained if name.startswith("python_")}
    assert in_python == PLAYABLE_IN_PYTHON and len(trained) - len(in_python) == PLAYABLE_IN_CPP


@pytest.mark.parametrize("name", ["kuhn_poker", "leduc_poker", "liars_dice(dice_sides=3)"])
def test_tables_play_the_same_games_as_openspiels_states(name, monkeypatch):
    tables, agent = make_env(name, 200, seed=0), Agent(name, "mlp-small")
    monkeypatch.setattr("c4ppo.envs.make._tables_of", lambda game: None)
    states = make_env(name, 200, seed=0)
    assert isinstance(tables.positions.simulator, TabulatedGame)
    assert isinstance(states.positions.simulator, OpenSpielGame)
    for steps in (5, None):
        found, wanted = (rollout(env, agent, num_steps=steps).to_dict() for env in (tables, states))
        torch.testing.assert_close(found, wanted, rtol=0, atol=0)
        tables.load_state_dict(states.state_dict())
        assert tables.observe().equal(states.observe())


@pytest.mark.parametrize("name", ["mancala", "backgammon", "leduc_poker", "dots_and_boxes"])
def test_returns_and_views_are_openspiels_own(name, monkeypatch):
    monkeypatch.setattr("c4ppo.envs.make._tables_of", lambda game: None)
    env = make_env(name, 6, seed=0)
    games = rollout(env, Agent(env), "random").split_by_episode()
    for data, board in zip(games, env.positions.state[0], strict=True):
        state, row = pyspiel.load_game(name).new_initial_state(), 0
        for action in board.history():
            if not state.is_chance_node():
                view = (
                    state.information_state_tensor
                    if name == "leduc_poker"
                    else state.observation_tensor
                )
                assert data.obs[row, :-2].tolist() == pytest.approx(view())
                assert (data.agent_id[row], data.actions[row]) == (state.current_player(), action)
                row += 1
            state.apply_action(action)
        for seat, paid in enumerate(state.returns()):
            rows = (data.agent_id == seat).nonzero()[:, 0].tolist()
            assert data.rewards[rows].sum() == paid and data.next_row[rows].tolist() == [
                *rows[1:],
                NO_ROW,
            ]
            assert data.dones[rows].tolist() == [False] * (len(rows) - 1) + [True]


class Scripted(AECEnv):
    """Each step has its mover, and what it pays to the two players."""

    steps = ((0, 0, 0), (0, 2, -2), (1, -1, 1), (1, 0, 0), (0, 0, 0), (1, 3, -3))

    def __init__(self):
        self.metadata, self.possible_agents = {"name": "scripted"}, ["a", "b"]

    def observation_space(self, agent):
        return spaces.Box(0, 9, (2,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.ply = ["a", "b"], "a", 0
        self.terminations = self.truncations = dict.fromkeys("ab", False)
        self.infos = {"a": {}, "b": {}}

    def observe(self, agent):
        return np.array([self.ply, 0])

    def step(self, action):
        self.rewards = dict(zip("ab", self.steps[self.ply][1:], strict=True))
        self.ply += 1
        self.terminations = dict.fromkeys("ab", self.ply == len(self.steps))
        self.agent_selection = "ab"[self.steps[self.ply % len(self.steps)][0]]


class Cards(Scripted):
    """Each is dealt a card. The first player chooses the stake, and the higher card takes it."""

    def reset(self, seed=None, options=None):
        super().reset()
        self.cards = dict(zip("ab", random.Random(seed).sample(range(3), 2), strict=True))

    def observe(self, agent):
        return np.array([self.ply, self.cards[agent]])

    def pay(self, stake, wins):
        return {"a": stake * wins, "b": -stake * wins}

    def step(self, action):
        self.stake = self.stake if self.ply else 1 + action
        self.ply, self.agent_selection = self.ply + 1, "b"
        wins = 1 if self.cards["a"] > self.cards["b"] else -1
        self.rewards = self.pay(self.stake, wins) if self.ply == 2 else {"a": 0, "b": 0}
        self.terminations = dict.fromkeys("ab", self.ply == 2)


def test_a_move_gets_all_that_its_player_is_paid_until_its_next():
    data = rollout(env := make_env(Scripted), agent := opinionated(env, "mlp"))
    assert data.rewards.tolist() == [0, 1, 1, 0, 3, -3] and env.game.payoff_scale == 4
    assert data.next_row.tolist() == [1, 4, 3, 5, NO_ROW, NO_ROW]
    cut = rollout(make_env(Scripted), agent, num_steps=3)
    assert cut.rewards.tolist() == [0, 1, 1] and cut.bootstraps_from_reply.tolist() == [
        False,
        True,
        False,
    ]
    assert cut.bootstrap.tolist() == pytest.approx([0, -(v := float(data.values[3])), v], abs=1e-6)
    last = load_metrics(train(tiny(env_id=Scripted, total_timesteps=128)))[-1]
    assert (last["rewards/first_player_mean"], last["rewards/first_player_std"]) == (4, 0)


def test_own_cards_keep_their_payoffs_and_never_bootstrap_from_the_other_seat():
    env = make_env(Cards, 64, seed=0)
    data = rollout(env, Agent(env), num_steps=3)
    assert env.game.has_hidden_information and {*data.rewards.tolist()} == {-2, -1, 0, 1, 2}
    assert not data.bootstraps_from_reply.any() and not data.trainable[-64:].any()


def test_the_learner_sees_payoffs_in_shares_of_the_largest():
    class Dear(Cards):
        def pay(self, stake, wins):
            return super().pay(100 * stake, wins)

    cheap, dear = (load_metrics(train(tiny(env_id=game)))[0] for game in (Cards, Dear))
    assert dear["losses/loss"] == pytest.approx(cheap["losses/loss"], rel=1e-3)
    assert dear["rewards/first_player_std"] == pytest.approx(
        100 * cheap["rewards/first_player_std"]
    )


def test_rewards_that_only_name_a_winner_count_as_one():
    class OneForAWin(Cards):
        def pay(self, stake, wins):
            return {"a": float(wins > 0), "b": float(wins < 0)}

    env = make_env(OneForAWin, 16)
    assert {*rollout(env, Agent(env)).rewards.tolist()} == {-1, 1}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pay": lambda stake, wins: {"a": stake, "b": stake}}, "not zero-sum"),
        (
            {"pay": lambda stake, wins: {"a": stake * (wins > 0), "b": stake * (wins < 0)}},
            "not zero-sum",
        ),
        ({"possible_agents": ["a", "b", "c"]}, "not for two players"),
        ({"metadata": {"max_payoff": 0}}, r'metadata\["max_payoff"\] is 0'),
        ({"metadata": {"has_chance": False}}, "the same moves gave different games"),
    ],
)
def test_an_own_game_that_is_unsupported_is_refused_by_name(change, cause):
    def make():
        vars(env := Cards()).update(change)
        return env

    with pytest.raises(InputError, match=cause):
        make_env(make)


@pytest.mark.parametrize("game", ["leduc_poker", Cards])
def test_paired_games_share_their_luck(game):
    def always_call(turn):
        assert (turn.moves < 0).all() and turn.positions is None
        return torch.ones(len(turn), dtype=torch.long)

    result = match(always_call, always_call, 200, env_id=game)
    assert result.wins > 50 and not result.games.payoffs.view(-1, 2).sum(1).any()
    assert result.to_json()["mean_payoff"] == 0


def test_ratings_go_by_payoffs_and_not_by_hands():
    def by_card(turn):
        return (turn.obs[:, 1] == 2).long()

    archive = Archive(Cards)
    archive.add("shrewd", by_card)
    archive.add("timid", leftmost)
    assert match(by_card, leftmost, 400, env_id=Cards).score == 0.5
    assert archive.play([("shrewd", "timid")], 400, seed=0)[0].score > 0.52


def test_payoffs_that_cancel_only_up_to_rounding_keep_their_size():
    class Blinds(Cards):
        def pay(self, stake, wins):
            return {"a": (0.1 + 0.2) * wins, "b": -0.3 * wins}

    assert make_env(Blinds).game.payoff_scale == pytest.approx(0.3)


def test_a_game_that_ignores_its_seed_is_named_and_is_not_replayed():
    class Unseeded(Cards):
        def reset(self, seed=None, options=None):
            super().reset(int(torch.randint(2**31, ())))

    with pytest.warns(UserWarning, match="share no luck"):
        env = make_env(Unseeded, 2)
    env.step(torch.zeros(2, dtype=torch.long))
    env.load_state_dict(env.state_dict())
    assert env.over.all()


def test_our_own_aec_view_of_a_game_with_chance_is_that_game():
    env = make_env(lambda: make_aec_env("pig(winscore=6)"), 2)
    assert rollout(env, Agent(env), "mcts:2").ends_game.sum() == 2
