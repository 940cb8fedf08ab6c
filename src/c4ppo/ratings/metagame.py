"""What a payoff matrix says beyond a ranking: the Nash mixture, and cycles."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c4ppo.ratings.nash import nash_mixture, without_traces
from c4ppo.support.intervals import Z_95

_LEAST_WIN = 0.01
"""An exact payoff is hardly ever 0, so one that is smaller than this counts as a draw."""


class MetaGame(NamedTuple):
    """The game in which each player picks one of an archive's snapshots to play for it."""

    names: list[str]
    payoffs: Tensor
    """What each row wins a game from each column, in shares of the game's largest payoff."""
    errors: Tensor
    """Their standard errors, which are 0 where a payoff is exact."""
    nash: list[float]
    """The weights of the mixture that none of the snapshots beats."""
    weights: list[float]
    """Those of the run's own mixture. They differ from `nash` only in fictitious play."""

    @classmethod
    def solved(cls, names: list[str], payoffs: Tensor, errors: Tensor) -> "MetaGame":
        nash = without_traces(nash_mixture((payoffs + 1) / 2)).tolist()
        return cls(names, payoffs, errors, nash, nash)

    def among(self, names: list[str]) -> "MetaGame":
        """Without the other snapshots, which must have no weight."""
        kept = [self.names.index(name) for name in names]
        payoffs, errors = (table[kept][:, kept] for table in (self.payoffs, self.errors))
        nash, weights = ([shares[index] for index in kept] for shares in (self.nash, self.weights))
        return MetaGame(names, payoffs, errors, nash, weights)

    def measured_payoffs(self) -> Tensor:
        """With NaN where a payoff is unknown: its error is as large as any payoff can be."""
        return self.payoffs.where(self.errors < 1, torch.nan)

    def cycles(self) -> list[list[str]]:
        """Among the members with weight. A win counts if its 95% interval is clear of a draw."""
        members = torch.tensor(self.weights).nonzero()[:, 0]
        beats = self.payoffs - Z_95 * self.errors > _LEAST_WIN
        rings = _shortest_cycles(beats[members][:, members].numpy())
        return [[self.names[members[index]] for index in ring] for ring in rings]


def supported_cycles(counts: Tensor) -> list[list[int]]:
    """Rings in which each policy beats the next: for every win that lies on one, the shortest.

    One policy beats another only if its lead in wins passes a sign test at the 95% level.

    Args:
        counts: Wins, draws and losses, (3, policies, policies).
    """
    wins, _, losses = counts
    return _shortest_cycles((wins - losses - 1 > Z_95 * (wins + losses).sqrt()).numpy())


def _shortest_cycles(beats: np.ndarray) -> list[list[int]]:
    from scipy.sparse import csgraph

    distances, previous = csgraph.shortest_path(beats, unweighted=True, return_predecessors=True)
    cycles = set()
    for winner, loser in np.argwhere(beats & np.isfinite(distances.T)).tolist():
        ring = [winner]
        while ring[0] != loser:
            ring.insert(0, int(previous[loser, ring[0]]))
        start = ring.index(min(ring))
        cycles.add((*ring[start:], *ring[:start]))
    return sorted(map(list, cycles), key=lambda ring: (len(ring), ring))
