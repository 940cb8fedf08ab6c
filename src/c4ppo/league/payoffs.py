"""The payoff table: wins, draws and losses for every pair that has met."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from c4ppo.errors import InputError
from c4ppo.evaluation.matches import Tally


class Payoffs:
    def __init__(self) -> None:
        self._rows: dict[str, dict[str, Tally]] = {}

    def __getitem__(self, pair: tuple[str, str]) -> Tally:
        """`payoffs[a, b]`, from a's side."""
        return self.row(pair[0]).get(pair[1], Tally(0, 0, 0))

    def __iter__(self) -> Iterator[tuple[str, str, Tally]]:
        """Each pair once."""
        pairs = ((a, b, tally) for a, row in self._rows.items() for b, tally in row.items())
        return iter(sorted(pair for pair in pairs if pair[0] < pair[1]))

    def row(self, name: str) -> dict[str, Tally]:
        """A policy's results against each one that it has met."""
        return self._rows.get(name, {})

    def games(self, name: str) -> int:
        return sum(tally.games for tally in self.row(name).values())

    def add(self, a: str, b: str, result: Tally) -> None:
        if a == b or not all(count >= 0 and count % 1 == 0 for count in result):
            raise InputError("a match needs two different policies and whole counts of 0 or more")
        if result.games:
            total = Tally(*(old + int(new) for old, new in zip(self[a, b], result, strict=True)))
            self._rows.setdefault(a, {})[b] = total
            self._rows.setdefault(b, {})[a] = Tally(*reversed(total))

    def remove(self, name: str) -> None:
        for other in self._rows.pop(name, {}):
            del self._rows[other][name]

    def counts(self, names: Sequence[str]) -> Tensor:
        """The wins, draws and losses of each row against each column, (3, names, names)."""
        place = {name: index for index, name in enumerate(names)}
        met = [
            (place[a], place[b], *t) for a in names for b, t in self.row(a).items() if b in place
        ]
        entries = torch.tensor(met, dtype=torch.long).view(-1, 5).T
        counts = torch.zeros(3, len(names), len(names), dtype=torch.float64)
        counts[:, entries[0], entries[1]] = entries[2:].double()
        return counts
