"""Who enters the archive, and who leaves it when it is full."""

from collections.abc import Sequence
from typing import NamedTuple

from c4ppo.agents.agent import Agent
from c4ppo.league.archive import Archive


class Candidate(NamedTuple):
    """The learner, as a rule of admission sees it. Scores are in 0..1."""

    name: str
    rating: float
    score: float
    """The mean against the archived snapshots, predicted for those that it did not play."""
    score_against_newest: float
    profile: dict[str, float] | None
    """Its mean outcome against each of the panel. `interval` and `win-rate` do not measure it."""
    novelty: float | None
    agent: Agent
    """A frozen copy."""


def most_redundant(archive: Archive, names: Sequence[str]) -> str:
    """The policy to drop from `names`, which are oldest first: the one rated closest to another.

    The anchor and the newest are never chosen. The best rated, and any that has outscored the
    newest, are chosen only if no other is left.
    """
    mu = {name: rating.mu for name, rating in archive.rating.ratings.items()}
    ladder, newest = sorted(names, key=mu.__getitem__), names[-1]

    def worth(name: str) -> tuple[bool, bool, float]:
        rung, against_newest = ladder.index(name), archive.payoffs[name, newest]
        neighbours = [other for other in ladder[max(0, rung - 1) : rung + 2] if other != name]
        gap = min(abs(mu[name] - mu[other]) for other in neighbours)
        return name == ladder[-1], against_newest.wins > against_newest.losses, gap

    return min((name for name in names[:-1] if name != archive.rating.anchor), key=worth)
