"""The payoff table: wins, draws and losses for every pair that has met."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from c4ppo.support.errors import InputError
from c4ppo.support.tables import Tabular

MAX_MATCH_GAMES = 20_000
_MOST_WEIGHT, _PRIOR_VARIANCE = 3.0, 0.5


class Tally(NamedTuple):
    wins: int
    draws: int
    losses: int

    @classmethod
    def of(cls, results: Tensor) -> "Tally":
        return cls(*(int((results == result).sum()) for result in (1, 0, -1)))

    @classmethod
    def of_shares(cls, shares: Tensor) -> "Tally":
        """From `Games.shares`: the decided games, split as their payoffs were."""
        decided, wins = int((shares != 0).sum()), round(float(shares.clamp(min=0).sum()))
        return cls(wins, len(shares) - decided, decided - wins)

    @property
    def games(self) -> int:
        return sum(self)

    @property
    def score(self) -> float:
        """A win counts 1 and a draw a half."""
        return (self.wins + self.draws / 2) / self.games


class Match(NamedTuple):
    a: str
    b: str
    tally: Tally
    """From a's side."""
    weight: float = 1.0
    """How many independent games each of its games is worth."""


def weight_of_paired_games(results: Tensor) -> float:
    """How many independent games each game of a match is worth.

    That is the variance that independent games would have, over the variance between these pairs.
    The two games of a pair share an opening. Where that decides both, they cancel, and the score
    is surer than the count of games says. Where both go one way, it is less sure. Both variances
    start from that of four even pairs, so that a short match has a weight near 1.

    Args:
        results: +1, 0 or -1, with the two games of each pair next to each other.
    """
    scores = (results.double().view(-1, 2).mean(1) + 1) / 2
    mean = scores.mean()
    independent, seen = (len(scores) - 1) * mean * (1 - mean) / 2, (scores - mean).square().sum()
    return min(_MOST_WEIGHT, float((independent + _PRIOR_VARIANCE) / (seen + _PRIOR_VARIANCE)))


class Payoffs(Tabular):
    """The results of every pair that has met."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[str, Tally]] = {}
        self._weights: dict[frozenset[str], float] = {}

    def __getitem__(self, pair: tuple[str, str]) -> Tally:
        """`payoffs[a, b]`, from a's side."""
        return self.row(pair[0]).get(pair[1], Tally(0, 0, 0))

    def __iter__(self) -> Iterator[tuple[str, str, Tally]]:
        """Each pair once."""
        pairs = ((a, b, tally) for a, row in self._rows.items() for b, tally in row.items())
        return iter(sorted(pair for pair in pairs if pair[0] < pair[1]))

    def tables(self) -> dict[str, list[list[Any]]]:
        heading = ["policy", "opponent", "won", "drawn", "lost", "score"]
        return {"Payoffs": [heading, *([a, b, *tally, tally.score] for a, b, tally in self)]}

    def matches(self) -> list[Match]:
        """All the games of each pair as one match."""
        return [Match(a, b, tally, self._weight(a, b)) for a, b, tally in self]

    def row(self, name: str) -> dict[str, Tally]:
        """A policy's results against each one that it has met."""
        return self._rows.get(name, {})

    def games(self, name: str) -> int:
        return sum(tally.games for tally in self.row(name).values())

    def add(self, a: str, b: str, result: Tally, weight: float = 1.0) -> None:
        if a == b or not all(count >= 0 and count % 1 == 0 for count in result):
            raise InputError("a match needs two different policies and whole counts of 0 or more")
        if result.games:
            total = Tally(*(old + int(new) for old, new in zip(self[a, b], result, strict=True)))
            share = int(result.games) / total.games
            self._weights[frozenset((a, b))] = (1 - share) * self._weight(a, b) + share * weight
            self._rows.setdefault(a, {})[b] = total
            self._rows.setdefault(b, {})[a] = Tally(*reversed(total))

    def remove(self, name: str) -> None:
        for other in self._rows.pop(name, {}):
            del self._rows[other][name], self._weights[frozenset((name, other))]

    def counts(self, names: Sequence[str], *, weighted: bool = False) -> Tensor:
        """The wins, draws and losses of each row against each column, (3, names, names)."""
        place = {name: index for index, name in enumerate(names)}
        met = [
            (place[a], place[b], self._weight(a, b) if weighted else 1, *tally)
            for a in names
            for b, tally in self.row(a).items()
            if b in place
        ]
        entries = torch.tensor(met, dtype=torch.float64).view(-1, 6).T
        counts = entries.new_zeros(3, len(names), len(names))
        counts[:, entries[0].long(), entries[1].long()] = entries[2] * entries[3:]
        return counts

    def _weight(self, a: str, b: str) -> float:
        return self._weights.get(frozenset((a, b)), 1.0)
