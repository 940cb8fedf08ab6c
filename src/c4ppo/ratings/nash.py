"""The Nash equilibrium of a symmetric zero-sum game that is given as a matrix."""

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

_SLACK = 1e-5
_LEAST_WEIGHT = 0.005
"""As a share of the largest weight."""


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
        value = np.logaddexp.reduce(logits)
        return value + _SLACK * prices.sum(), _SLACK - gains @ np.exp(logits - value)

    # On matrices this small, BLAS's threads mostly wait for each other, above all on busy cores.
    with threadpool_limits(1, "blas"):
        solution = optimize.minimize(
            dual,
            np.zeros(len(gains)),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0, np.inf),
            options={"ftol": 0, "gtol": _SLACK / 10, "maxcor": 30},
        )
    return torch.from_numpy(special.softmax(-solution.x @ gains))


def without_traces(weights: Tensor) -> Tensor:
    """The solver leaves a trace of weight on every policy. This sets those traces to 0."""
    kept = weights.where(weights >= _LEAST_WEIGHT * weights.max(), 0)
    return kept / kept.sum()
