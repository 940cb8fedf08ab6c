"""The four estimates of a target policy's mean return, with their bootstrap intervals."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from c4ppo.research.offpolicy.logged import Decisions
from c4ppo.research.offpolicy.returns import corrected_values, last_moves, ratios
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded

_RESAMPLES, _RESAMPLES_AT_ONCE = 1000, 100
_FEW_GAMES, _SMALL_SHARE, _LEAST_MEAN_WEIGHT = 100, 0.02, 0.8
Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval
    gain: float
    """Over the logged policy, as a difference."""
    gain_interval: Interval


@dataclass(frozen=True)
class Estimates:
    estimates: dict[str, Estimate]
    logged_value: float
    games: int
    effective_sample_size: float
    warnings: list[str]


def check_enough(data: Decisions) -> None:
    if len(data.pairs.unique()) < 2:
        raise InputError("an estimate needs at least two pairs of games, and far more to be good")


def estimate(data: Decisions, q: Tensor, seed: int) -> Estimates:
    """`q` must come from other games than those it scores. Pairs are resampled whole."""
    terms, pairs = _terms(data, q), data.pairs.unique(return_inverse=True)[1]
    count, generator = int(pairs.max()) + 1, seeded(seed)
    sums = {
        name: t.new_zeros(count, t.shape[1]).index_add(0, pairs, t) for name, t in terms.items()
    }
    whole, resampled = _estimators(sums, torch.ones(1, count).double()), []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = torch.randint(count, (_RESAMPLES_AT_ONCE, count), generator=generator)
        times = torch.zeros_like(draws).scatter_add(1, draws, torch.ones_like(draws))
        resampled.append(_estimators(sums, times.double()))
    spread = {name: torch.cat([part[name] for part in resampled]) for name in whole}
    logged, weights = float(whole.pop("logged")), terms["weights"][:, -1]
    effective = float((weights.sum() ** 2 / weights.square().sum()).nan_to_num())
    estimates = {
        name: Estimate(
            float(value),
            _interval(spread[name]),
            float(value) - logged,
            _interval(spread[name] - spread["logged"]),
        )
        for name, value in whole.items()
    }
    # Resampling shows nothing of the error of Q itself, which is most of the direct method's. The
    # doubly robust estimate measures that error, so the interval reaches over that one's too.
    direct, robust = estimates["dm"], estimates["dr"]
    estimates["dm"] = replace(
        direct,
        interval=_spanning(direct.interval, robust.interval),
        gain_interval=_spanning(direct.gain_interval, robust.gain_interval),
    )
    return Estimates(
        estimates, logged, len(weights), effective, _warnings(data, weights, effective)
    )


def _terms(data: Decisions, q: Tensor) -> dict[str, Tensor]:
    """What each game adds to each sum. A finished game carries its last weight forward."""
    weights = ratios(data).cumprod(1)
    return {
        "games": weights.new_ones(len(weights), 1),
        "logged": data.returns[:, None].double(),
        "weights": weights,
        "rewards": weights * last_moves(data) * data.returns[:, None],
        "dm": corrected_values(data, q, 0)[:, :1],
        "dr": corrected_values(data, q, weights.shape[1])[:, :1],
    }


def _estimators(sums: dict[str, Tensor], times: Tensor) -> dict[str, Tensor]:
    """`times` is how often each pair counts in each sample, (samples, pairs)."""
    total = {name: times @ table for name, table in sums.items()}
    means = {
        "logged": total["logged"] / total["games"],
        "is": total["rewards"] / total["games"],
        "wis": (total["rewards"] / total["weights"]).nan_to_num(),
        "dm": total["dm"] / total["games"],
        "dr": total["dr"] / total["games"],
    }
    return {name: by_move.sum(1) for name, by_move in means.items()}


def _interval(samples: Tensor) -> Interval:
    return float(samples.quantile(0.025)), float(samples.quantile(0.975))


def _spanning(one: Interval, other: Interval) -> Interval:
    return min(one[0], other[0]), max(one[1], other[1])


def _warnings(data: Decisions, weights: Tensor, effective: float) -> list[str]:
    warnings = []
    if (data.logged[data.had_choice] == 1).all():
        warnings.append(
            "side A was deterministic, so its games say nothing about other moves and can't "
            "support importance sampling: record them with sample:PLAYER"
        )
    if effective < max(_FEW_GAMES, _SMALL_SHARE * len(weights)):
        warnings.append(
            f"the effective sample size is only {effective:,.0f} of {len(weights):,} games, so the "
            "estimates and their intervals can't be trusted: record more games, by a closer policy"
        )
    if weights.mean() < _LEAST_MEAN_WEIGHT:
        warnings.append(
            f"the mean importance weight is {weights.mean():.2f}, where it should be 1: the player "
            "makes moves that these games seldom or never show"
        )
    return warnings
