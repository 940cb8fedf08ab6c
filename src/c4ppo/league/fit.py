"""Ratings from all results at once: the Bradley-Terry model, with a normal prior for each."""

import math

import torch
from torch import Tensor

ELO_SCALE = 400 / math.log(10)
"""The rating difference at which the odds are e to 1."""


def expected_score(difference: Tensor) -> Tensor:
    return (difference / ELO_SCALE).sigmoid()


def evidence(difference: Tensor, points: Tensor, games: Tensor) -> tuple[Tensor, Tensor]:
    """The slope and the curvature of a match's log-likelihood in its first player's rating."""
    expected = expected_score(difference)
    slope = (points - games * expected) / ELO_SCALE
    return slope, games * expected * (1 - expected) / ELO_SCALE**2


def fit_ratings(counts: Tensor, prior_mu: Tensor, prior_sigma: Tensor) -> tuple[Tensor, Tensor]:
    """The most probable ratings and their standard errors, by Newton's method.

    Games tell only differences, so each error is that of a rating's distance from the mean of
    all who have played.

    Args:
        counts: Wins, draws and losses, (3, players, players). A draw is half a win.
        prior_mu: (players,).
        prior_sigma: (players,).
    """
    points, games = counts[0] + counts[1] / 2, counts.sum(0)
    mu, precision = prior_mu.clone(), prior_sigma**-2
    for _ in range(200):
        slope, curvature = evidence(mu[:, None] - mu, points, games)
        information = (curvature.sum(1) + precision).diag() - curvature
        step = torch.linalg.solve(information, slope.sum(1) - precision * (mu - prior_mu))
        longest = float(step.abs().max())
        mu += step / max(1, longest / ELO_SCALE)  # a longer step could overshoot
        if longest < 1e-7:
            break
    played = (games.sum(1) > 0).double()
    centring = torch.eye(len(mu)) - played.outer(played) / played.sum().clamp(min=1)
    return mu, (centring @ information.inverse() * centring).sum(1).sqrt()
