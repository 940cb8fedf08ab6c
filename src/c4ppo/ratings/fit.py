"""Ratings from all results at once: the Bradley-Terry model, under a normal prior."""

import math

import torch
from torch import Tensor

from c4ppo.ratings.prior import Prior

ELO_SCALE = 400 / math.log(10)
"""The rating difference at which the odds are e to 1."""


def expected_score(difference: Tensor) -> Tensor:
    return (difference / ELO_SCALE).sigmoid()


def evidence(counts: Tensor, mu: Tensor) -> tuple[Tensor, Tensor]:
    """The gradient of the games' log-likelihood at the ratings `mu`, and minus its Hessian.

    Args:
        counts: Wins, draws and losses, (3, players, players). A draw is half a win.
        mu: (players,).
    """
    points, games, expected = (
        counts[0] + counts[1] / 2,
        counts.sum(0),
        expected_score(mu[:, None] - mu),
    )
    curvature = games * expected * (1 - expected) / ELO_SCALE**2
    return (points - games * expected).sum(1) / ELO_SCALE, curvature.sum(1).diag() - curvature


def fit_ratings(counts: Tensor, prior: Prior) -> tuple[Tensor, Tensor]:
    """The most probable ratings and their covariance, by Newton's method."""
    mu = torch.linalg.solve(prior.precision, prior.information_vector)
    for _ in range(200):
        slope, curvature = evidence(counts, mu)
        information = curvature + prior.precision
        step = torch.linalg.solve(
            information, slope + prior.information_vector - prior.precision @ mu
        )
        longest = float(step.abs().max())
        mu += step / max(1, longest / ELO_SCALE)  # a longer step could overshoot
        if longest < 1e-6:
            break
    return mu, information.inverse()


def errors_against(covariance: Tensor, origin: Tensor) -> Tensor:
    """The standard error of each rating's distance from an origin. Games tell only distances.

    Args:
        covariance: Of the ratings, (players, players).
        origin: Each row's origin, as weights of the players, (players,) or (players, players).
    """
    distance = torch.eye(len(covariance)) - origin
    return (distance @ covariance * distance).sum(1).clamp(min=0).sqrt()


def errors_in_field(covariance: Tensor) -> Tensor:
    """Each rating's error against the mean of all who have played. Others keep their prior's."""
    played = ((covariance != 0).sum(1) > 1).double()
    return errors_against(covariance, played.outer(played) / played.sum().clamp(min=1))
