"""OpenSkill's own ratings, which its update moves one game at a time.

The result depends on the order of the games: 100 wins and then 100 losses would end far apart. So
the games of matches that were played together are interleaved first.
"""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from openskill.models import PlackettLuce

from c4ppo.league.fit import ELO_SCALE
from c4ppo.league.payoffs import MAX_MATCH_GAMES, Match
from c4ppo.storage import Tree

BETA = ELO_SCALE / math.sqrt(2)
"""With this beta, OpenSkill's odds are Elo's once its ratings are sure."""
# A wider start stretches the scale for good. OpenSkill's own gamma shrinks sigma too slowly, and 1
# too fast. These numbers were chosen on simulated players. Frozen policies do not drift: tau is 0.
_WIDEST_START, _GAMMA = 200.0, 0.9
# A newcomer to a settled field can't stretch it, and may have far to climb from `mu`.
_WIDEST_LATE_START, _SETTLED_SIGMA = 350.0, 100.0
_MODEL = PlackettLuce(beta=BETA, tau=0.0, gamma=lambda *_: _GAMMA)
_WIDEST_GAP = 20_000.0  # OpenSkill's exponentials would overflow some way past it


class Belief(NamedTuple):
    mu: float
    sigma: float
    has_played: bool = False


class Game(NamedTuple):
    players: Sequence[str]
    places: Sequence[int]
    """The lower place wins."""


class SequentialRatings:
    """The anchor is rated like any other, and whoever has played shifts with it to keep it fixed.

    Games wait until a rating is needed, which changes no result.
    """

    def __init__(self, anchor_mu: float) -> None:
        self._anchor_mu = anchor_mu
        self._anchor: str | None = None
        self._beliefs: dict[str, Belief] = {}
        self._games_rated = 0
        self._waiting: list[list[tuple[Game, int]]] = []

    @property
    def beliefs(self) -> dict[str, Belief]:
        waiting, self._waiting = self._waiting, []
        for games in waiting:
            self._rate(_interleaved(games, random.Random(self._games_rated)))
        return self._beliefs

    def add(self, name: str, mu: float, sigma: float) -> None:
        self._beliefs[name] = Belief(mu, sigma)

    def remove(self, name: str) -> None:
        del self.beliefs[name]

    def set_anchor(self, name: str) -> None:
        belief, self._anchor = self.beliefs[name], name
        if not belief.has_played:
            self._beliefs[name] = belief._replace(mu=self._anchor_mu)
        self._return_to_anchor()

    def record_game(self, game: Game) -> None:
        self._waiting.append([(game, 1)])

    def record_matches(self, matches: Iterable[Match]) -> None:
        """A match that is longer than any that an archive plays is thinned to that length."""
        games = []
        for a, b, tally, _ in matches:
            kept = min(1, MAX_MATCH_GAMES / max(1, tally.games))
            for places, count in zip(((0, 1), (0, 0), (1, 0)), tally, strict=True):
                games.append((Game((a, b), places), math.ceil(count * kept)))
        self._waiting.append(games)

    def absorb(self, other: "SequentialRatings", renamed: Mapping[str, str]) -> None:
        """Take over another's ratings, shifted so that the first player that both know agrees."""
        own = self.beliefs
        theirs = {renamed[name]: b for name, b in other.beliefs.items() if b.has_played}
        shift = next((own[n].mu - b.mu for n, b in theirs.items() if own[n].has_played), 0)
        own |= {n: b._replace(mu=b.mu + shift) for n, b in theirs.items() if not own[n].has_played}
        self._return_to_anchor()

    def to_tree(self) -> Tree:
        beliefs = [(name, *belief) for name, belief in self.beliefs.items()]
        return {"beliefs": beliefs, "games": self._games_rated}

    def load_tree(self, tree: Tree, anchor: str | None) -> None:
        self._beliefs = {name: Belief(*belief) for name, *belief in tree["beliefs"]}
        self._anchor, self._games_rated, self._waiting = anchor, tree["games"], []

    def _rate(self, games: list[Game]) -> None:
        for players, places in games:
            known = [self._beliefs[name] for name in players]
            is_late = any(b.has_played and b.sigma < _SETTLED_SIGMA for b in known)
            before = [self._on_entering(belief, is_late) for belief in known]
            best = max(belief.mu for belief in before)
            gaps = [max(belief.mu - best, -_WIDEST_GAP) for belief in before]
            teams = [[_MODEL.rating(gap, b.sigma)] for gap, b in zip(gaps, before, strict=True)]
            after = _MODEL.rate(teams, ranks=list(map(float, places)))
            for name, belief, gap, [new] in zip(players, before, gaps, after, strict=True):
                self._beliefs[name] = Belief(belief.mu + new.mu - gap, new.sigma, True)
        self._games_rated += len(games)
        self._return_to_anchor()

    def _on_entering(self, belief: Belief, is_late: bool) -> Belief:
        if belief.has_played:
            return belief
        widest = _WIDEST_LATE_START if is_late else _WIDEST_START
        return Belief(belief.mu + self._anchors_drift(), min(belief.sigma, widest))

    def _anchors_drift(self) -> float:
        return 0 if self._anchor is None else self._beliefs[self._anchor].mu - self._anchor_mu

    def _return_to_anchor(self) -> None:
        if drift := self._anchors_drift():
            for name, belief in self._beliefs.items():
                mu = self._anchor_mu if name == self._anchor else belief.mu - drift
                self._beliefs[name] = belief._replace(mu=mu) if belief.has_played else belief


def _interleaved(counted: Sequence[tuple[Game, int]], chance: random.Random) -> list[Game]:
    """Each game as often as it was played, spread evenly over the whole order."""
    timed = [((i + chance.random()) / count, game) for game, count in counted for i in range(count)]
    return [game for _, game in sorted(timed, key=lambda entry: entry[0])]
