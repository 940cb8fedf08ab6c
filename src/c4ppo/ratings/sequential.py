"""OpenSkill's own ratings, which its update moves one game at a time.

That update has two weaknesses. It depends on the order of the games, so the games of matches that
were recorded together are interleaved. And a newcomer whose first rating is far off distorts its
opponents' ratings for good. So its first games are rehearsed: they are rated on trial, only to find
a better first rating.
"""

import math
import random
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from openskill.models import PlackettLuce

from c4ppo.ratings.fit import ELO_SCALE
from c4ppo.ratings.payoffs import MAX_MATCH_GAMES, Match, Tally
from c4ppo.support.storage import StateDict

_ENTERING_SIGMA = 120.0
"""A newcomer's sigma: the largest that two players can have while OpenSkill's odds are Elo's."""
_MOST_REHEARSALS, _REHEARSED_GAMES = 8, 128
_WIDEST_GAP = 20_000.0  # OpenSkill's exponentials would overflow some way past it


class Belief(NamedTuple):
    mu: float
    sigma: float
    has_played: bool = False


class RatedGame(NamedTuple):
    players: tuple[str, ...]
    places: tuple[int, ...]
    """The lower place wins."""


Beliefs = dict[str, Belief]


class SequentialRatings:
    """OpenSkill's rating of each policy. Recorded games are rated only once a rating is needed.

    The anchor is rated like any other. Then all who have played are shifted, to put it back.
    """

    def __init__(self, anchor_mu: float) -> None:
        self._anchor_mu = anchor_mu
        self._anchor: str | None = None
        self._beliefs: Beliefs = {}
        self._games_rated = 0
        self._waiting: Counter[RatedGame] = Counter()

    @property
    def beliefs(self) -> Beliefs:
        if waiting := +self._waiting:
            self._waiting = Counter()
            games = _interleaved(waiting, random.Random(self._games_rated))
            self._beliefs = _after(games, _entered(self._beliefs, games))
            self._games_rated += len(games)
            self._return_to_anchor()
        return self._beliefs

    def add(self, name: str, belief: Belief) -> None:
        self._beliefs[name] = belief

    def remove(self, name: str) -> None:
        del self.beliefs[name]

    def set_anchor(self, name: str) -> None:
        belief, self._anchor = self.beliefs[name], name
        if not belief.has_played:
            self._beliefs[name] = belief._replace(mu=self._anchor_mu)
        self._return_to_anchor()

    def record_game(self, game: RatedGame) -> None:
        self._waiting[game] += 1

    def record_match(self, match: Match) -> None:
        """A match that is longer than any that an archive plays is thinned to that length."""
        kept = min(1, MAX_MATCH_GAMES / max(1, match.tally.games))
        for places, count in zip(((0, 1), (0, 0), (1, 0)), match.tally, strict=True):
            self._waiting[RatedGame((match.a, match.b), places)] += math.ceil(count * kept)

    def absorb(self, other: "SequentialRatings", renamed: Mapping[str, str]) -> None:
        """Take over another's ratings, shifted so that the players that both know agree."""
        own = self.beliefs
        theirs = {renamed[name]: b for name, b in other.beliefs.items() if b.has_played}
        gaps = [own[name].mu - b.mu for name, b in theirs.items() if own[name].has_played]
        shift = sum(gaps) / max(1, len(gaps))
        own |= {n: b._replace(mu=b.mu + shift) for n, b in theirs.items() if not own[n].has_played}
        self._return_to_anchor()

    def to_tree(self) -> StateDict:
        beliefs = [(name, *belief) for name, belief in self.beliefs.items()]
        return {"beliefs": beliefs, "games": self._games_rated, "unrated": []}

    def load_tree(self, tree: StateDict, anchor: str | None) -> None:
        self._beliefs = {name: Belief(*belief) for name, *belief in tree["beliefs"]}
        self._anchor, self._games_rated = anchor, tree["games"]
        for a, b, *tally in tree["unrated"]:
            self.record_match(Match(a, b, Tally(*tally)))

    def _return_to_anchor(self) -> None:
        if self._anchor and (drift := self._beliefs[self._anchor].mu - self._anchor_mu):
            for name, belief in self._beliefs.items():
                mu = self._anchor_mu if name == self._anchor else belief.mu - drift
                self._beliefs[name] = belief._replace(mu=mu) if belief.has_played else belief


def _after(games: list[RatedGame], before: Beliefs) -> Beliefs:
    # Frozen policies do not drift, so tau is 0. OpenSkill's own gamma shrinks sigma too slowly.
    model, beliefs = PlackettLuce(tau=0.0, gamma=lambda *_: 1.0), dict(before)
    for players, places in games:
        known = [beliefs[name] for name in players]
        best = max(belief.mu for belief in known)
        gaps = [max(belief.mu - best, -_WIDEST_GAP) for belief in known]
        # Its odds go by beta and the sigmas together. A fixed beta would stretch the Elo scale.
        model.beta = math.sqrt(max(1.0, ELO_SCALE**2 - sum(b.sigma**2 for b in known)) / len(known))
        teams = [[model.rating(gap, b.sigma)] for gap, b in zip(gaps, known, strict=True)]
        rated = model.rate(teams, ranks=list(map(float, places)))
        for name, belief, gap, [new] in zip(players, known, gaps, rated, strict=True):
            beliefs[name] = Belief(belief.mu + new.mu - gap, new.sigma, True)
    return beliefs


def _entered(beliefs: Beliefs, games: list[RatedGame]) -> Beliefs:
    """The beliefs, with each newcomer where rehearsals of these games have left it."""
    newcomers = sorted({n for game in games for n in game.players if not beliefs[n].has_played})
    theirs = [game for game in games if not {*game.players}.isdisjoint(newcomers)]
    count = min(len(theirs), _REHEARSED_GAMES * len(newcomers))
    starts = {name: Belief(beliefs[name].mu, _ENTERING_SIGMA) for name in newcomers}
    for _ in range(_MOST_REHEARSALS):
        found = _after(theirs[:count], beliefs | starts)
        if all(abs(found[name].mu - starts[name].mu) < found[name].sigma for name in newcomers):
            break
        starts = {name: Belief(found[name].mu, _ENTERING_SIGMA) for name in newcomers}
    return beliefs | starts


def _interleaved(counts: Counter[RatedGame], chance: random.Random) -> list[RatedGame]:
    """Each game as often as it was played, spread evenly over the whole order."""
    timed = [((i + chance.random()) / n, game) for game, n in counts.items() for i in range(n)]
    return [game for _, game in sorted(timed, key=lambda entry: entry[0])]
