"""Whom the learner meets. A rule gives each archived snapshot a weight."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Standings(NamedTuple):
    """What a rule is given. Scores are in 0..1, and predicted where a pair has not met."""

    names: list[str]
    """The snapshots, oldest first."""
    learner_scores: Tensor
    """The learner's score against each, when it was last rated, (snapshots,)."""
    scores: Tensor
    """Each row's score against each column, (snapshots, snapshots)."""


Matchmaker = Callable[[Standings], Tensor | Sequence[float]]


def latest(standings: Standings) -> Tensor:
    return torch.eye(len(standings.names))[-1]


def uniform(standings: Standings) -> Tensor:
    return torch.ones(len(standings.names))


def pfsp(standings: Standings) -> Tensor:
    return pfsp_weights(standings.learner_scores)


def pfsp_weights(scores: Tensor) -> Tensor:
    """Prioritized fictitious self-play. The 1e-6 keeps the weights from all being 0."""
    return (1 - scores).square() + 1e-6


MATCHMAKERS: dict[str, Matchmaker] = {rule.__name__: rule for rule in (latest, uniform, pfsp)}
"""The rule `nash` is the archive's own `nash_weights`."""
