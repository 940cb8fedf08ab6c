"""`OpenSkillRating`: ratings on the Elo scale that follow from the payoff table.

OpenSkill's own update takes one game at a time, so its result depends on their order, and early
errors stay in. Here its model is fitted to all the results at once instead.
"""

import math
from collections.abc import Mapping, Sequence

import torch
from openskill.models import PlackettLuce, PlackettLuceRating
from torch import Tensor

from c4ppo.errors import InputError
from c4ppo.evaluation.matches import Tally
from c4ppo.league.fit import ELO_SCALE, evidence, expected_score, fit_ratings
from c4ppo.league.payoffs import Payoffs
from c4ppo.league.prior import Prior
from c4ppo.storage import Tree

MU, SIGMA, MAX_SIGMA = 1000.0, 500.0, 10_000.0
# With this beta OpenSkill's odds are Elo's, and tau is 0 because frozen policies do not drift.
_MODEL = PlackettLuce(mu=MU, sigma=SIGMA, beta=ELO_SCALE / math.sqrt(2), tau=0.0)
_STORED_PRIOR = ("names", "precision", "pull")


class OpenSkillRating:
    """Ratings of named policies. A lead of 400 means odds of 10 to 1.

    Args:
        mu: What a policy's rating is believed to be before it has played.
        anchor_mu: The anchor's rating. All the others shift with it.
        sigma: How unsure that first belief is.
    """

    def __init__(self, mu: float = MU, anchor_mu: float = MU, sigma: float = SIGMA) -> None:
        if not (math.isfinite(mu + anchor_mu) and 0 < sigma <= MAX_SIGMA):
            raise InputError(f"mu must be finite, and sigma above 0 and at most {MAX_SIGMA:,.0f}")
        self.mu, self.anchor_mu, self.sigma = float(mu), float(anchor_mu), float(sigma)
        self.anchor: str | None = None
        self.payoffs = Payoffs()
        self._prior = Prior()
        self._fitted: dict[str, tuple[float, float]] | None = None

    def add_policy(self, name: str, mu: float | None = None) -> None:
        if name in self._prior.names:
            raise InputError(f"there is already a policy named {name!r}")
        guess = self.mu if mu is None else mu
        self._prior.add_guess(name, self.sigma**-2, guess * self.sigma**-2)
        self._fitted = None

    def remove_policy(self, name: str, *, keep_evidence: bool = True) -> None:
        """Drop a policy and its games. With `keep_evidence`, no other rating moves."""
        self._require(name)
        if name == self.anchor:
            raise InputError(f"{name!r} is the anchor: set another before removing it")
        if keep_evidence:
            self._move_games_into_prior(name)
        self.payoffs.remove(name)
        self._prior.remove(name)
        self._fitted = None

    def set_anchor(self, name: str) -> None:
        self._require(name)
        self.anchor = name

    def record(self, a: str, b: str, wins: int, draws: int, losses: int) -> None:
        """A match, from a's side."""
        self._require(a, b)
        self.payoffs.add(a, b, Tally(wins, draws, losses))
        self._fitted = None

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
            self.record(policy_ids[0], policy_ids[1], places[1], int(not any(places)), places[0])
            return
        # A table of pairs can't hold a game of more players, so OpenSkill's update of their
        # ratings goes into the prior.
        before = [self._fit()[name] for name in policy_ids]
        teams = _MODEL.rate([[_MODEL.rating(*r)] for r in before], ranks=list(map(float, places)))
        for name, (mu, sigma), [after] in zip(policy_ids, before, teams, strict=True):
            gained = after.sigma**-2 - sigma**-2
            self._prior.add_guess(name, gained, after.mu / after.sigma**2 - mu / sigma**2)
        self._fitted = None

    @property
    def ratings(self) -> dict[str, PlackettLuceRating]:
        """OpenSkill's ratings, with `mu`, `sigma` and `ordinal()`."""
        fitted = self._fit()
        origin, shown = (0, 0) if self.anchor is None else (fitted[self.anchor][0], self.anchor_mu)
        return {
            name: _MODEL.rating(mu - origin + shown, sigma, name)
            for name, (mu, sigma) in fitted.items()
        }

    @property
    def stats(self) -> dict[str, int]:
        return {name: round(rating.mu) for name, rating in self.ratings.items()}

    def score_matrix(self, names: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Each row's score against each column, and the games that it rests on.

        Where those are 0, the score is the ratings' prediction.
        """
        counts, fitted = self.payoffs.counts(names), self._fit()
        mu, games = counts.new_tensor([fitted[name][0] for name in names]), counts.sum(0)
        measured = (counts[0] + counts[1] / 2) / games
        return measured.where(games > 0, expected_score(mu[:, None] - mu)), games

    def informativeness(self, name: str, others: Sequence[str]) -> Tensor:
        """How much a match against each would tell: most if it is close and they are unsure."""
        ratings = self.ratings
        own, rivals = ratings[name], [ratings[other] for other in others]
        worth = [_MODEL.predict_draw([[own], [r]]) * (own.sigma**2 + r.sigma**2) for r in rivals]
        return torch.tensor(worth, dtype=torch.float64).clamp(min=1e-12)

    def absorb(self, other: "OpenSkillRating", renamed: Mapping[str, str]) -> None:
        """Take in all that another rating knows, under names that are already in this one."""
        prior = other._prior
        self._prior.add(
            [renamed[name] for name in prior.names], prior.precision, prior.information_vector
        )
        self._fitted = None
        for a, b, tally in other.payoffs:
            if renamed[a] != renamed[b]:
                self.record(renamed[a], renamed[b], *tally)

    def to_tree(self) -> Tree:
        return {
            "scale": {"mu": self.mu, "anchor_mu": self.anchor_mu, "sigma": self.sigma},
            "anchor": self.anchor,
            "prior": dict(zip(_STORED_PRIOR, vars(self._prior).values(), strict=True)),
            "payoffs": [(a, b, *tally) for a, b, tally in self.payoffs],
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> "OpenSkillRating":
        rating = cls(**tree["scale"])
        rating.anchor = tree["anchor"]
        rating._prior = Prior(*(tree["prior"][key] for key in _STORED_PRIOR))
        for result in tree["payoffs"]:
            rating.record(*result)
        return rating

    def _fit(self) -> dict[str, tuple[float, float]]:
        if self._fitted is None and (names := self._prior.names):
            table = torch.stack(fit_ratings(self.payoffs.counts(names), self._prior), 1).tolist()
            self._fitted = {
                name: (mu, sigma) for name, (mu, sigma) in zip(names, table, strict=True)
            }
        return self._fitted or {}

    def _move_games_into_prior(self, name: str) -> None:
        """As the normal distribution that matches their likelihood at the present ratings."""
        names = [name, *sorted(self.payoffs.row(name))]
        counts = self.payoffs.counts(names)
        counts[:, 1:, 1:] = 0
        mu = counts.new_tensor([self._fit()[other][0] for other in names])
        slope, curvature = evidence(counts, mu)
        self._prior.add(names, curvature, slope + curvature @ mu)

    def _require(self, *names: str) -> None:
        for name in names:
            if name not in self._prior.names:
                raise InputError(f"no policy is named {name!r}: add it first")
