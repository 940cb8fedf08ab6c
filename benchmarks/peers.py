"""What the peers share: the clock, and how they are judged."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from c4ppo import evaluate
from c4ppo.envs.turn import Turn

_POINTS = 20


class Result(NamedTuple):
    moves_per_second: float
    curve: list[tuple[float, float]]
    """Seconds of training, and the mistake rate by then."""
    player: Any


def planes(obs: Tensor) -> np.ndarray:
    """As PettingZoo and Pgx have them: the top row first, and the mover's stones in channel 0."""
    stones = obs[:, :84].view(-1, 2, 6, 7).flip(2)
    stones = stones.where(obs[:, -2, None, None, None] == 1, stones.flip(1))
    return stones.permute(0, 2, 3, 1).contiguous().numpy()


def train_for(
    seconds: float, update: Callable[[float], int], player: Callable[[Turn], np.ndarray]
) -> Result:
    """`update` is told the share of the time that has gone, and returns the moves that it made.

    Measuring is not on the clock.
    """
    elapsed, moves, curve = 0.0, 0, []
    while elapsed < seconds:
        start = time.perf_counter()
        moves += update(elapsed / seconds)
        elapsed += time.perf_counter() - start
        if elapsed >= seconds * min(1, (len(curve) + 1) / _POINTS):
            curve.append((elapsed, evaluate(player).mistake_rate))
    return Result(moves / elapsed, curve, player)
