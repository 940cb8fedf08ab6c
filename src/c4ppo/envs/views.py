"""All that a player can ever see in a game that is small enough to run on tables."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.envs.backends.tables import TabulatedGame
from c4ppo.envs.make import make_env
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions
from c4ppo.support.seeding import seeded

_LEAST_GAP = 1e-9
"""Between two keys. It is far more than their rounding, and far less than their usual distance."""


class Views(NamedTuple):
    """Each distinct observation with its legal moves, in the order of their keys."""

    obs: Tensor
    legal: Tensor
    boundaries: Tensor
    """Halfway between each two neighbouring keys."""

    def rows_of(self, obs: Tensor, legal: Tensor) -> Tensor:
        """The row of each of these views. For a game that is over, it is any row."""
        return torch.bucketize(_keys(obs, legal), self.boundaries)


@lru_cache(maxsize=2)
def views_of(game: Game) -> Views | None:
    """`None` if the game does not run on tables, or if two of its views have the same key."""
    if game.own_rules or not game.has_hidden_information:
        return None
    simulator = make_env(game, seed=0).positions.simulator
    if not isinstance(simulator, TabulatedGame):
        return None
    positions = Positions.at(simulator, simulator.decision_states())
    seen = torch.cat([positions.observe(), positions.legal()], 1).unique(dim=0)
    obs, legal = seen[:, : game.observation_size], seen[:, game.observation_size :].bool()
    keys, order = _keys(obs, legal).sort()
    if (keys.diff() < _LEAST_GAP).any():
        return None
    return Views(obs[order], legal[order], (keys[:-1] + keys[1:]) / 2)


def _keys(obs: Tensor, legal: Tensor) -> Tensor:
    """One number for each view: a sum of its values with fixed random weights."""
    values = torch.cat([obs, legal], 1).double()
    return values @ torch.rand(values.shape[1], generator=seeded(0), dtype=torch.float64)
