"""How each variant differs from the first of its panel, paired by seed.

Runs with one seed start from the same weights where they can. Taking the difference within each
seed removes that shared luck, which two separate intervals would count twice.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from c4ppo.apps.report.proofs import COMPLETE, LOST
from c4ppo.apps.report.scales import identity_of, scale_of
from c4ppo.apps.sweep.experiment import Experiment, Trial
from c4ppo.apps.sweep.measures import (
    MOVES_TO_STOP,
    OF_THE_AGENT,
    PROVEN,
    Measures,
    mean_and_margin,
    metric_of,
    names_of_measures,
)
from c4ppo.training.config import Config

Measured = tuple[Trial, Measures]


class Difference(NamedTuple):
    """A variant's measure minus the baseline's."""

    variant: str
    baseline: str
    measure: str
    seeds: list[int]
    """Those for which both have the measure."""
    mean: float
    margin: float | None
    """Half of Student's 95% interval. One seed has none."""

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        margin = fields.pop("margin")
        interval = None if margin is None else [self.mean - margin, self.mean + margin]
        return fields | {"interval": interval}


def paired_differences(experiment: Experiment, finished: Sequence[Measured]) -> list[Difference]:
    """One for each variant but the first, and each measure in which the two can be compared."""
    first, *others = experiment.variants
    names = names_of_measures(experiment, [measures for _, measures in finished])
    differences: list[Difference] = []
    for panel in experiment.panels:
        baseline = _by_seed(finished, panel, first)
        for variant in others:
            runs = _by_seed(finished, panel, variant)
            pairs = [(run, baseline[seed]) for seed, run in runs.items() if seed in baseline]
            found = (_difference(name, pairs) for name in names)
            differences += filter(None, found)
    return differences


def _by_seed(finished: Sequence[Measured], panel: str, variant: str) -> dict[int, Measured]:
    return {
        trial.seed: (trial, measures)
        for trial, measures in finished
        if (trial.panel, trial.variant) == (panel, variant)
    }


def _difference(name: str, pairs: list[tuple[Measured, Measured]]) -> Difference | None:
    gaps = {
        trial.seed: value - base
        for (trial, measures), (_, baseline) in pairs
        if (value := measures.get(name)) is not None and (base := baseline.get(name)) is not None
    }
    if not gaps or not _are_plain_numbers(name, [run for pair in pairs for _, run in pair]):
        return None
    (trial, _), (first, _) = pairs[0]
    if _scale(name, trial) != _scale(name, first):
        return None
    return Difference(
        trial.label, first.label, name, list(gaps), *mean_and_margin(list(gaps.values()))
    )


def _are_plain_numbers(name: str, runs: list[Measures]) -> bool:
    """A run that never reached the stop, or whose walk was cut short, gives only a lower bound.

    Leaving out just those seeds would flatter the variant that has more of them.
    """
    if name == MOVES_TO_STOP:
        return all(measures[name] is not None for measures in runs)
    if name == LOST:
        return all(measures[COMPLETE] for measures in runs)
    return name != PROVEN


def _scale(name: str, trial: Trial) -> tuple[Any, ...]:
    config = Config(**trial.settings)
    if name in OF_THE_AGENT:
        return identity_of(config.game)
    return scale_of(metric_of(name), config.game, dict(config))
