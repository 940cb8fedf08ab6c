"""What a few random games show of any game: positions to ask a network about, and its size."""

from functools import lru_cache
from statistics import median

import torch
from torch import Tensor

from c4ppo.envs.make import make_env
from c4ppo.envs.simulators import named_game, simulator_of
from c4ppo.games.chance import random_legal_moves
from c4ppo.games.game import Game
from c4ppo.games.lookahead.size import Size, estimated_size
from c4ppo.support.compile_time import now

_POSITIONS, _LONGEST_OPENING = 32, 60
_TIMED_BOARDS, _SECONDS_OF_TIMING, _SLOW_MOVE = 32, 0.05, 2e-4


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def sample_positions(game: Game) -> tuple[Tensor, Tensor]:
    """Observations, and their legal moves. A user's own game may not be at hand, and gets noise."""
    if game.openspiel_name is None:
        noise = torch.rand(_POSITIONS, game.observation_size, generator=torch.Generator())
        return noise.round().float(), torch.ones(_POSITIONS, game.num_actions, dtype=torch.bool)
    env = make_env(
        named_game(game.openspiel_name), _POSITIONS, seed=0, opening_moves=_LONGEST_OPENING
    )
    return env.observe(), env.legal()


def played_positions(game: Game, count: int = 64) -> tuple[Tensor, Tensor]:
    """The same from all phases of random games. This needs the game's rules."""
    seen: list[tuple[Tensor, Tensor]] = []
    env = make_env(game, 8, seed=0)
    while not env.over.all() and len(seen) < _LONGEST_OPENING:
        seen.append((env.observe()[~env.over], env.legal()[~env.over]))
        env.step(random_legal_moves(env.legal(), env.generator))
    obs, legal = map(torch.cat, zip(*seen, strict=True))
    rows = torch.linspace(0, len(obs) - 1, count).long()
    return obs[rows], legal[rows]


def size_of(game: Game) -> Size:
    return _size_of(game, game.factory)


@lru_cache(maxsize=16)
def _size_of(game: Game, _factory: object) -> Size:
    return estimated_size(simulator_of(game))


def pace_of(game: Game) -> float:
    """The moves a second by which budgets are counted, so that results repeat on any machine.

    Only a user's game that is far slower than most of its kind goes by the clock.
    """
    usual = simulator_of(game).moves_a_second
    if game.own_rules and timed_move(game) > max(_SLOW_MOVE, 4 / usual):
        return 1 / timed_move(game)
    return usual


def timed_move(game: Game) -> float:
    """The seconds that this machine takes for a move, with its observation and its legal moves."""
    return _timed_move(game, game.factory)


@lru_cache(maxsize=16)
def _timed_move(game: Game, _factory: object) -> float:
    env = make_env(game, _TIMED_BOARDS, seed=0)
    seconds: list[float] = []
    while len(seconds) < _LONGEST_OPENING and sum(seconds) < _SECONDS_OF_TIMING:
        start = now()
        env.observe()
        env.step(random_legal_moves(env.legal(), env.generator))
        seconds.append(now() - start)
        env.reset(env.over)
    return median(seconds) / _TIMED_BOARDS
