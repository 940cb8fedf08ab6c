"""What a payoff matrix says beyond a ranking: the Nash mixture, and cycles."""

import numpy as np
import torch
from torch import Tensor

from c4ppo.evaluation.intervals import Z_95

_SLACK = 1e-5


def nash_mixture(scores: Tensor) -> Tensor:
    """The mixture of policies that none of them beats and that has the most entropy.

    With `A = 2 * scores - 1`, it maximizes `H(p)` subject to `A p <= slack`. The slack keeps the
    dual problem bounded: minimize `logsumexp(-Aᵀy) + slack * sum(y)` over `y >= 0`.

    Args:
        scores: Each row's score against each column, in 0..1, (policies, policies).
    """
    from scipy import optimize, special

    gains = 2 * scores.double().numpy() - 1

    def dual(prices: np.ndarray) -> tuple[float, np.ndarray]:
        logits = -prices @ gains
        value = special.logsumexp(logits)
        return value + _SLACK * prices.sum(), _SLACK - gains @ np.exp(logits - value)

    solution = optimize.minimize(
        dual,
        np.zeros(len(gains)),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(0, np.inf),
        options={"ftol": 0, "gtol": _SLACK / 10, "maxcor": 30},
    )
    return torch.from_numpy(special.softmax(-solution.x @ gains))


def supported_cycles(counts: Tensor) -> list[list[int]]:
    """Rings in which each policy beats the next: for every win that lies on one, the shortest.

    One policy beats another only if its lead in wins passes a sign test at the 95% level.

    Args:
        counts: Wins, draws and losses, (3, policies, policies).
    """
    from scipy.sparse import csgraph

    wins, _, losses = counts
    beats = (wins - losses - 1 > Z_95 * (wins + losses).sqrt()).numpy()
    distances, previous = csgraph.shortest_path(beats, unweighted=True, return_predecessors=True)
    cycles = set()
    for winner, loser in np.argwhere(beats & np.isfinite(distances.T)).tolist():
        ring = [winner]
        while ring[0] != loser:
            ring.insert(0, int(previous[loser, ring[0]]))
        start = ring.index(min(ring))
        cycles.add((*ring[start:], *ring[:start]))
    return sorted(map(list, cycles), key=lambda ring: (len(ring), ring))
