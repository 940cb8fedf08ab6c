"""Random play in three libraries. Every move comes with its observation and its legal moves."""

import random
import time
from collections.abc import Callable, Iterator

import pyspiel
from pettingzoo.classic.connect_four import connect_four

from c4ppo import Config, make_env
from c4ppo.games.chance import random_legal_moves

Play = Callable[[], Iterator[int]]
"""Plays for ever, and yields how many more moves it has made."""


def play_c4ppo() -> Iterator[int]:
    env = make_env(num_envs=Config().num_envs, seed=0)
    while True:
        env.reset(env.over)
        env.observe()
        env.step(random_legal_moves(env.legal(), env.generator))
        yield env.num_envs


def play_openspiel() -> Iterator[int]:
    game = pyspiel.load_game("connect_four")
    while True:
        state = game.new_initial_state()
        while not state.is_terminal():
            state.observation_tensor()
            state.apply_action(random.choice(state.legal_actions()))
        yield state.move_number()


def play_pettingzoo() -> Iterator[int]:
    env = connect_four.env()
    while True:
        env.reset()
        while not (turn := env.last())[2]:
            env.step(random.choice(turn[0]["action_mask"].nonzero()[0]))
            yield 1


PLAYERS = {"c4ppo": play_c4ppo, "OpenSpiel": play_openspiel, "PettingZoo": play_pettingzoo}


def speed(play: Play, seconds: float) -> float:
    games = play()
    next(games)
    moves, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        moves += next(games)
    return moves / elapsed
