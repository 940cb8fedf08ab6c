"""`OpenSkillRating`: two ratings on the Elo scale, from the same games.

One is OpenSkill's own, from `sequential.py`. The other, from `fitted.py`, fits the same model to
all the results at once. It also knows how errors add up along a chain of matches, which
OpenSkill's sigma does not, so it gives the margins of both.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import torch
from openskill.models import PlackettLuce, PlackettLuceRating
from torch import Tensor

from c4ppo.ratings.fit import (
    ELO_SCALE,
    expected_score,
)
from c4ppo.ratings.fitted import FittedRatings, Rated
from c4ppo.ratings.payoffs import Match, Payoffs, Tally
from c4ppo.ratings.sequential import Belief, RatedGame, SequentialRatings
from c4ppo.support.errors import InputError
from c4ppo.support.storage import StateDict
from c4ppo.support.tables import Tabular

MU, SIGMA, MAX_SIGMA = 1000.0, 500.0, 10_000.0
LEAST_FIRST_SIGMA = 350.0
"""A smaller first sigma would outweigh the games. Scripts often pass 33, from another scale."""
RatingMethod = Literal["openskill", "fit"]
_MODEL = PlackettLuce(mu=MU, sigma=SIGMA, beta=ELO_SCALE / math.sqrt(2), tau=0.0)


class Estimate(NamedTuple):
    """Both ratings of one policy."""

    mu: float
    """By the method in use."""
    sigma: float
    """Its standard error against the mean of all the players."""
    anchored_sigma: float
    """Its standard error against the anchor, if there is one. That is the error of `mu` itself."""
    openskill_mu: float
    openskill_sigma: float
    fit_mu: float
    fit_sigma: float


class Ratings(Tabular, dict[str, PlackettLuceRating]):
    def tables(self) -> dict[str, list[list[Any]]]:
        rows: list[Any] = [
            [name, round(rating.mu), round(rating.sigma)] for name, rating in self.items()
        ]
        return {"Ratings": [["policy", "mu", "sigma"], *sorted(rows, key=lambda row: -row[1])]}


class OpenSkillRating(Tabular):
    """Ratings of named policies. A lead of 400 means odds of 10 to 1.

    Args:
        mu: What a policy's rating is believed to be before it has played.
        anchor_mu: The anchor's rating. All the others shift with it.
        sigma: How unsure that first belief is. Against games it counts as at least 350.
        method: Whose ratings `ratings` gives: `openskill`, OpenSkill's update after each game, or
            `fit`, a Bradley-Terry fit of all the games at once. Both are kept.
    """

    def __init__(
        self,
        mu: float = MU,
        anchor_mu: float = MU,
        sigma: float = SIGMA,
        method: RatingMethod = "openskill",
    ) -> None:
        if method not in get_args(RatingMethod):
            raise InputError(f"method must be fit or openskill, not {method!r}")
        if not (math.isfinite(mu + anchor_mu) and 0 < sigma <= MAX_SIGMA):
            raise InputError(f"mu must be finite, and sigma above 0 and at most {MAX_SIGMA:,.0f}")
        self.mu, self.anchor_mu, self.sigma = float(mu), float(anchor_mu), float(sigma)
        self.method = method
        self.anchor: str | None = None
        self._fit, self._openskill = FittedRatings(), SequentialRatings(self.anchor_mu)

    @property
    def payoffs(self) -> Payoffs:
        return self._fit.payoffs

    def add_policy(self, name: str, mu: float | None = None) -> None:
        """Enter a new policy. `mu` is a first guess at its rating."""
        if name in self._fit.prior.names:
            raise InputError(f"there is already a policy named {name!r}")
        guess = self.mu if mu is None else mu
        precision = max(self.sigma, LEAST_FIRST_SIGMA) ** -2
        self._fit.prior.add_guess(name, precision, guess * precision)
        self._openskill.add(name, Belief(float(guess), self.sigma))
        self._fit.forget()

    def remove_policy(self, name: str, *, keep_evidence: bool = True) -> None:
        """Drop a policy and its games. With `keep_evidence`, no other rating moves."""
        self._require(name)
        if name == self.anchor:
            raise InputError(f"{name!r} is the anchor: set another before removing it")
        self._fit.remove(name, keep_evidence=keep_evidence)
        self._openskill.remove(name)

    def set_anchor(self, name: str) -> None:
        """Fix this policy's rating at `anchor_mu`."""
        self._require(name)
        self.anchor = name
        self._openskill.set_anchor(name)

    def record(self, a: str, b: str, wins: int, draws: int, losses: int) -> None:
        """A match of independent games, from a's side."""
        self.record_matches([Match(a, b, Tally(wins, draws, losses))])

    def update(
        self,
        policy_ids: Sequence[str],
        ranks: Sequence[float] | None = None,
        scores: Sequence[float] | None = None,
    ) -> None:
        """One game. The lower rank or the higher score wins; with neither, the earlier name."""
        self._require(*policy_ids)
        if ranks is not None and scores is not None:
            raise InputError("give ranks or scores, not both")
        if ranks is None:
            ranks = range(len(policy_ids)) if scores is None else [-float(s) for s in scores]
        if not len(ranks) == len(policy_ids) == len(set(policy_ids)) >= 2:
            raise InputError("a game needs two or more different policies, and a result for each")
        places = [sum(bool(other < rank) for other in ranks) for rank in ranks]
        if len(places) == 2:
            first, second = places
            wins, draws, losses = int(first < second), int(first == second), int(first > second)
            self.record(policy_ids[0], policy_ids[1], wins, draws, losses)
            return
        # A table of pairs can't hold a game of more players, so OpenSkill's update of their
        # ratings goes into the prior.
        self._openskill.record_game(RatedGame(tuple(policy_ids), tuple(places)))
        before = [self._fit.ratings()[name][:2] for name in policy_ids]
        teams = _MODEL.rate([[_MODEL.rating(*r)] for r in before], ranks=list(map(float, places)))
        for name, (mu, sigma), [after] in zip(policy_ids, before, teams, strict=True):
            gained = after.sigma**-2 - sigma**-2
            self._fit.prior.add_guess(name, gained, after.mu / after.sigma**2 - mu / sigma**2)
        self._fit.forget()

    @property
    def ratings(self) -> Ratings:
        """The ratings of `method`, as OpenSkill's objects with `mu`, `sigma` and `ordinal()`."""
        rated = self._by_openskill() if self.method == "openskill" else self._by_fit()
        return Ratings({n: _MODEL.rating(mu, sigma, n) for n, (mu, sigma, _) in rated.items()})

    def tables(self) -> dict[str, list[list[Any]]]:
        heading, *rows = self.ratings.tables()["Ratings"]
        return {"Ratings": [[*heading, "games"], *([*r, self.payoffs.games(r[0])] for r in rows)]}

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Both methods' ratings, with the fields that `c4ppo league --json` gives."""
        openskill, fit = self._by_openskill(), self._by_fit()
        chosen = openskill if self.method == "openskill" else fit
        return {name: Estimate(*chosen[name], *openskill[name][:2], *fit[name][:2]) for name in fit}

    @property
    def stats(self) -> dict[str, int]:
        """Each rating's `mu`, rounded."""
        return {name: round(rating.mu) for name, rating in self.ratings.items()}

    def score_matrix(self, names: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Each row's score against each column, and the games that it rests on.

        Where those are 0, the score is the ratings' prediction.
        """
        counts, ratings = self.payoffs.counts(names), self.ratings
        mu, games = counts.new_tensor([ratings[name].mu for name in names]), counts.sum(0)
        measured = (counts[0] + counts[1] / 2) / games
        return measured.where(games > 0, expected_score(mu[:, None] - mu)), games

    def informativeness(self, name: str, others: Sequence[str]) -> Tensor:
        """How much a match against each would tell: most if it is even and ratings are unsure."""
        ratings = self.ratings
        own, rivals = ratings[name], [ratings[other] for other in others]
        worth = [_MODEL.predict_draw([[own], [r]]) * (own.sigma**2 + r.sigma**2) for r in rivals]
        return torch.tensor(worth, dtype=torch.float64).clamp(min=1e-12)

    def absorb(self, other: "OpenSkillRating", renamed: Mapping[str, str]) -> None:
        """Take in all that another rating knows, under names that are already in this one."""
        self._fit.absorb(other._fit, renamed)
        self._openskill.absorb(other._openskill, renamed)

    def to_tree(self) -> StateDict:
        return self._fit.to_tree() | {
            "scale": {"mu": self.mu, "anchor_mu": self.anchor_mu, "sigma": self.sigma},
            "anchor": self.anchor,
            "method": self.method,
            "openskill": self._openskill.to_tree(),
        }

    @classmethod
    def from_tree(cls, tree: StateDict) -> "OpenSkillRating":
        rating = cls(**tree["scale"], method=tree["method"])
        rating.anchor, rating._fit = tree["anchor"], FittedRatings.from_tree(tree)
        rating._openskill.load_tree(tree["openskill"], rating.anchor)
        return rating

    def record_matches(self, matches: Sequence[Match]) -> None:
        """Matches that were played together, whose games OpenSkill interleaves."""
        for match in matches:
            self._require(match.a, match.b)
            self.payoffs.add(*match)
            self._openskill.record_match(match)
        self._fit.forget()

    def _by_fit(self) -> dict[str, Rated]:
        return self._fit.ratings(self.anchor, self.anchor_mu)

    def _by_openskill(self) -> dict[str, Rated]:
        """OpenSkill's ratings. Each squared error is the fit's, plus the squared gap to the fit."""
        fit, beliefs = self._by_fit(), self._openskill.beliefs
        rated = {n: Rated(beliefs[n].mu, self.sigma, self.sigma * (n != self.anchor)) for n in fit}
        gaps = {name: beliefs[name].mu - fit[name].mu for name in fit if beliefs[name].has_played}
        mean_gap = sum(gaps.values()) / max(1, len(gaps))
        for name, gap in gaps.items():
            in_field = math.hypot(fit[name].sigma, gap - mean_gap)
            anchored = math.hypot(fit[name].anchored_sigma, gap) if self.anchor else in_field
            rated[name] = Rated(beliefs[name].mu, in_field, anchored)
        return rated

    def _require(self, *names: str) -> None:
        for name in names:
            if name not in self._fit.prior.names:
                raise InputError(f"no policy is named {name!r}: add it first")
