"""The ratings of the method `fit`, which follow from the payoff table and the prior."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.ratings.fit import errors_against, errors_in_field, evidence, fit_ratings
from c4ppo.ratings.payoffs import Payoffs, Tally
from c4ppo.ratings.prior import Prior
from c4ppo.support.storage import StateDict

_STORED_PRIOR = ("names", "precision", "pull")


class Rated(NamedTuple):
    mu: float
    sigma: float
    """Its standard error against the mean of the field."""
    anchored_sigma: float
    """The same against the anchor, if there is one."""


class _Fit(NamedTuple):
    mu: Tensor
    sigma: Tensor
    covariance: Tensor


@dataclass
class FittedRatings:
    """The fit is cached, so call `forget` after changing the table or the prior."""

    payoffs: Payoffs = field(default_factory=Payoffs)
    prior: Prior = field(default_factory=Prior)

    @cached_property
    def _fit(self) -> _Fit:
        counts = self.payoffs.counts(self.prior.names, weighted=True)
        mu, covariance = fit_ratings(counts, self.prior)
        return _Fit(mu, errors_in_field(covariance), covariance)

    def forget(self) -> None:
        vars(self).pop("_fit", None)

    def ratings(self, anchor: str | None = None, anchor_mu: float = 0.0) -> dict[str, Rated]:
        if not (names := self.prior.names):
            return {}
        mu, sigma, covariance = self._fit
        anchored_sigma = sigma
        if anchor is not None:
            mu = mu - mu[names.index(anchor)] + anchor_mu
            anchored_sigma = errors_against(covariance, mu.new_tensor([n == anchor for n in names]))
        rows = torch.stack([mu, sigma, anchored_sigma], 1).tolist()
        return {name: Rated(*row) for name, row in zip(names, rows, strict=True)}

    def remove(self, name: str, *, keep_evidence: bool) -> None:
        """Drop a policy. With `keep_evidence`, a normal approximation of its games stays."""
        if keep_evidence:
            names, ratings = [name, *sorted(self.payoffs.row(name))], self.ratings()
            counts = self.payoffs.counts(names, weighted=True)
            counts[:, 1:, 1:] = 0
            mu = counts.new_tensor([ratings[other].mu for other in names])
            slope, curvature = evidence(counts, mu)
            self.prior.add(names, curvature, slope + curvature @ mu)
        self.payoffs.remove(name)
        self.prior.remove(name)
        self.forget()

    def absorb(self, other: "FittedRatings", renamed: Mapping[str, str]) -> None:
        names = [renamed[name] for name in other.prior.names]
        self.prior.add(names, other.prior.precision, other.prior.information_vector)
        for a, b, tally, weight in other.payoffs.matches():
            if renamed[a] != renamed[b]:
                self.payoffs.add(renamed[a], renamed[b], tally, weight)
        self.forget()

    def to_tree(self) -> StateDict:
        return {
            "prior": dict(zip(_STORED_PRIOR, vars(self.prior).values(), strict=True)),
            "payoffs": [(a, b, *tally) for a, b, tally in self.payoffs],
            "weights": [match.weight for match in self.payoffs.matches()],
        }

    @classmethod
    def from_tree(cls, tree: StateDict) -> "FittedRatings":
        fitted = cls(prior=Prior(*(tree["prior"][key] for key in _STORED_PRIOR)))
        for (a, b, *tally), weight in zip(tree["payoffs"], tree["weights"], strict=True):
            fitted.payoffs.add(a, b, Tally(*tally), weight)
        return fitted
