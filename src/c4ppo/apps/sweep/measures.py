"""The columns of a sweep's table: one number from each run, and a summary over the seeds."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from c4ppo.apps.report.proofs import COMPLETE, LOST, STORED, ends_unbeaten
from c4ppo.apps.report.scales import (
    EXACT_EXPLOITABILITY,
    EXPLOITABILITY,
    MISTAKES,
    MIXTURE_EXPLOITABILITY,
    RATING,
    own_measures,
    value_in,
)
from c4ppo.apps.report.sweeps import cut_at_stop, reached
from c4ppo.apps.sweep.experiment import Experiment
from c4ppo.training.metrics import Metrics

Measures = dict[str, float | None]

EXPLOITER_SCORE, MOVES_TO_STOP, PROVEN = "exploiter_score", "moves_to_stop", "proven"
DEFENCES, LOST_POSITIONS = "defences_that_win", "lost_positions"
AGAINST_GREEDY = "score_against_greedy"
OF_THE_AGENT = {EXPLOITER_SCORE, DEFENCES, LOST_POSITIONS, AGAINST_GREEDY}
"""The measures that are taken once a run has ended."""
NOT_METRICS = {MOVES_TO_STOP, PROVEN, *OF_THE_AGENT}
_METRIC_OF = {"mistake_rate": MISTAKES, "moves": "global_step", "stored_moves": STORED}
_DEFAULTS = (
    PROVEN,
    STORED,
    LOST,
    EXPLOITABILITY,
    EXACT_EXPLOITABILITY,
    MIXTURE_EXPLOITABILITY,
    MISTAKES,
    AGAINST_GREEDY,
    RATING,
    "global_step",
    "charts/seconds",
)


def names_of_measures(experiment: Experiment, rows: Iterable[Iterable[str]] = ()) -> Sequence[str]:
    """By default, the user's own measures that are in these rows come before the usual ones."""
    return experiment.measures or [*own_measures(rows), *_DEFAULTS]


def metric_of(name: str) -> str:
    return _METRIC_OF.get(name, name)


def stops_of(experiment: Experiment) -> list[tuple[str, str, float]]:
    rules = {">=": experiment.stop_at, "<=": experiment.stop_below}
    return [(metric_of(n), sign, limit) for sign in rules for n, limit in rules[sign].items()]


def reached_stop(experiment: Experiment, metrics: Metrics) -> str | None:
    """The rule by which these metrics end a run, if one does."""
    return reached(stops_of(experiment), metrics)


def until_stop(experiment: Experiment, rows: list[Metrics]) -> list[Metrics]:
    """The updates that a run makes under this experiment. Under an earlier one it may have more."""
    return cut_at_stop(stops_of(experiment), rows)


def named_metrics(experiment: Experiment) -> set[str]:
    names = {*experiment.measures, *experiment.stop_at, *experiment.stop_below, experiment.curve}
    return {metric_of(name) for name in names - NOT_METRICS if name}


def measures_of(experiment: Experiment, rows: list[Metrics], *, tries_proof: bool) -> Measures:
    """Those that a run's metrics tell. A walk's count comes with whether the walk was whole."""
    names = names_of_measures(experiment, rows)
    names = [*names, COMPLETE] if LOST in names else names
    measures = {name: _measure(experiment, name, rows) for name in names}
    if PROVEN in names:
        measures[PROVEN] = ends_unbeaten(rows) if tries_proof else None
    return measures


def _measure(experiment: Experiment, name: str, rows: list[Metrics]) -> float | None:
    """The last value that a run has logged, or the moves after which it reached `stop_at`."""
    if name == MOVES_TO_STOP:
        return rows[-1]["global_step"] if reached_stop(experiment, rows[-1]) else None
    values = (value_in(row, metric_of(name)) for row in reversed(rows))
    return next((value for value in values if isinstance(value, int | float)), None)


def mean_and_margin(values: Sequence[float]) -> tuple[float, float | None]:
    """The margin is half of Student's 95% interval. One value has none."""
    from scipy import special

    mean, count = float(np.mean(values)), len(values)
    if min(values) == max(values):
        return mean, None if count == 1 else 0.0
    standard_error = np.std(values, ddof=1) / math.sqrt(count)
    return mean, float(special.stdtrit(count - 1, 0.975) * standard_error)


def with_margin(name: str, mean: float, margin: float | None) -> str:
    is_share = (name.endswith("_rate") and "learning" not in name) or name in (
        EXPLOITER_SCORE,
        AGAINST_GREEDY,
    )
    is_large = max(abs(mean), margin or 0) >= 100
    form = "z.1%" if is_share else "z,.0f" if is_large else "z.3g"
    return f"{mean:{form}} +/- {margin:{form}}" if margin else f"{mean:{form}}"


def summary(name: str, each_seed: Sequence[float | None]) -> str:
    """The mean with its margin; or the seeds that got to the stop, or to a proof."""
    values = [value for value in each_seed if value is not None]
    if name == MOVES_TO_STOP:
        found = ", ".join(f"{moves / 1000:.0f}k" for moves in sorted(values))
        return f"{len(values)} of {len(each_seed)}: {found}".rstrip(": ")
    if not values:
        return "-"
    if name == PROVEN:
        return f"{sum(values)} of {len(each_seed)}"
    of_some = f" ({len(values)} of {len(each_seed)})" * (len(values) < len(each_seed))
    return with_margin(name, *mean_and_margin(values)) + of_some
