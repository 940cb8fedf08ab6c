"""A prioritized replay buffer of positions or games, each stored as its moves."""

from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.games.game import NO_MOVE

_DECAY = 0.95
"""Old priorities are multiplied by this whenever new entries come, so old entries fade slowly."""


class Memory(NamedTuple):
    moves: Tensor
    """Positions or whole games, padded with -1, (entries, any)."""
    priorities: Tensor
    """(entries,)."""

    @property
    def lengths(self) -> Tensor:
        return (self.moves != NO_MOVE).sum(1)

    def merged(self, new: "Memory", capacity: int) -> "Memory":
        """Add new entries, and keep the `capacity` of the highest priority."""
        moves = torch.cat([self.moves, new.moves.to(self.moves)])
        priorities = torch.cat([_DECAY * self.priorities, new.priorities.cpu().nan_to_num(0, 0)])
        order = priorities.argsort(descending=True, stable=True)[:capacity]
        kept = order[priorities[order] > 0]
        return Memory(moves[kept], priorities[kept])

    def draw(self, count: int, generator: torch.Generator) -> "Memory":
        """Sample entries in proportion to their priorities."""
        rows = torch.multinomial(self.priorities, count, replacement=True, generator=generator)
        return Memory(self.moves[rows], self.priorities[rows])


def any_below(limits: Tensor, generator: torch.Generator) -> Tensor:
    return torch.randint(2**31, limits.shape, generator=generator) % limits


def first_moves(games: Tensor, counts: Tensor) -> Tensor:
    """Each game, cut off after so many moves."""
    return games.masked_fill(torch.arange(games.shape[1]) >= counts[:, None], NO_MOVE)
