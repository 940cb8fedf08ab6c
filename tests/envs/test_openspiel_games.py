"""OpenSpiel's names, and the games whose declarations mislead."""

import subprocess
from dataclasses import replace

import pyspiel
import pytest
import torch

from c4ppo import Agent, analyze, make_env, rollout
from c4ppo.envs.backends.openspiel import OpenSpielGame
from c4ppo.envs.backends.serial import SerialGame
from c4ppo.games.chance import random_legal_moves
from c4ppo.games.positions import Positions
from tests.helpers import COMMAND


@pytest.mark.parametrize(
    "name",
    [
        "phantom_ttt(obstype=reveal-numturns)",
        "nim(pile_sizes=2;3;4)",
        "universal_poker(stack=300 300)",
        "chess(chess960=True)",
        "python_kuhn_poker",
        "misere(game=tic_tac_toe())",
        "pig(horizon=200,winscore=6)",
        "hex(board_size=3,num_rows=11)",
        "quoridor(board_size=3,wall_count=0)",
    ],
)
def test_a_name_means_what_it_does_to_openspiel(name):
    env = make_env(name, 2, seed=0)
    assert env.game.name == env.game.openspiel_name == name
    assert env.game.num_actions == pyspiel.load_game(name).num_distinct_actions()
    assert len(rollout(env, Agent(env, "mlp-small"), num_steps=3)) == 6


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" hex( swap = true, board_size=3 ) ", "hex(board_size=3,swap=True)"),
        ("hex(board_size=11,swap=False)", "hex"),
        ("misere(game=hex(board_size=11))", "misere(game=hex())"),
        ("go(komi=0.00001,board_size=3)", "go(board_size=3,komi=0.00001)"),
    ],
)
def test_a_game_has_one_spelling(typed, name):
    assert make_env(typed).game.name == name


def test_chess960_draws_its_first_position():
    env = make_env("chess(chess960=True)", 4, seed=0)
    assert env.game.has_chance and len(env.observe().unique(dim=0)) > 1


@pytest.mark.parametrize(
    "name", ["hex(board_size=2,swap=True)", "misere(game=hex(board_size=2,swap=True))"]
)
def test_hex_is_played_to_its_end_after_a_swap(name):
    stored = replace(make_env(name).game, max_moves=4)
    for game in (name, stored):
        env = make_env(game, 200, seed=0)
        for _ in range(6):  # a finished game waits on its board
            env.step(random_legal_moves(env.legal(), env.generator))
        assert (env.totals != 0).all() and env.length.max() == 5


def test_a_game_that_outlasts_its_declared_length_is_a_draw():
    short = replace(make_env("tic_tac_toe").game, max_moves=2)
    position = Positions.start(OpenSpielGame(short, torch.device("cpu")), 1)
    position = position.after(torch.tensor([0]))
    assert (position.paid, position.over) == (0, False)
    with pytest.warns(UserWarning, match="outlasted the 2 moves"):
        position = position.after(torch.tensor([1]))
    assert (position.paid, position.over) == (0, True)


@pytest.mark.slow
def test_mcts_plays_a_game_that_is_written_in_python():
    """In a new process, where nothing has registered the game yet, and a crash ends no tests."""
    game = "--env-id", "misere(game=python_tic_tac_toe())"
    words = [*COMMAND, "match", "mcts:10", "random", "--games", "2", *game]
    assert subprocess.run(words, capture_output=True, check=False).returncode == 0


def test_mcts_finds_the_win_in_a_game_that_is_written_in_python():
    assert analyze("mcts:50", "#1 #4 #2 #5 #7 #8", env_id="python_tic_tac_toe").best == 3


@pytest.mark.parametrize("name", ["othello", "chess", "backgammon", "gin_rummy", "goofspiel"])
def test_the_buffer_holds_what_openspiels_own_lists_do(name):
    env = make_env(name, 4, seed=0)
    for _ in range(7):
        env.step(random_legal_moves(env.legal(), env.generator))
    simulator, [boards] = env.positions.simulator, env.positions.state
    for seats in ([0] * 4, [1] * 4):
        listed = SerialGame.views_of(simulator, boards, seats)
        assert (simulator.views_of(boards, seats) == listed).all() and listed.any()
