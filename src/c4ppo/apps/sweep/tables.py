"""A sweep's two tables, as text: each variant's means, and the differences between variants."""

from collections.abc import Sequence

from c4ppo.apps.report.proofs import COMPLETE, LOST
from c4ppo.apps.report.scales import EXACT_EXPLOITABILITY, RATING
from c4ppo.apps.sweep.differences import Difference, Measured
from c4ppo.apps.sweep.experiment import Experiment
from c4ppo.apps.sweep.measures import Measures, names_of_measures, summary, with_margin

Rows = list[list[str]]
_EMPTY = "-"


def means_table(experiment: Experiment, finished: Sequence[Measured], misrated: set[str]) -> Rows:
    """A heading, and a row for each variant.

    Args:
        experiment: Its `measures` are the columns. By default, those that some variant has.
        finished: The runs that did not fail.
        misrated: The variants whose rating is left out unless `measures` asks for it.
    """
    cells: dict[str, dict[str, str]] = {}
    every = names_of_measures(experiment, [measures for _, measures in finished])
    for label in dict.fromkeys(trial.label for trial, _ in finished):
        seeds = [measures for trial, measures in finished if trial.label == label]
        cells[label] = {"seeds": str(len(seeds))}
        cells[label] |= {name: _mean(name, seeds) for name in every}
        if label in misrated and not experiment.measures:
            cells[label][RATING] = _EMPTY
    names = experiment.measures or [
        name
        for name in every
        # After PSRO the last network is a poor player, and elsewhere it is `exploitability` again.
        if name != EXACT_EXPLOITABILITY and any(row[name] != _EMPTY for row in cells.values())
    ]
    columns = ["seeds", *names]
    return [
        ["", *columns],
        *([label, *map(row.__getitem__, columns)] for label, row in cells.items()),
    ]


def differences_table(differences: Sequence[Difference], means: Rows) -> Rows:
    """The differences between the cells that `means` shows. Without any, it is empty."""
    heading, *variants = means
    shown = {
        (row[0], name)
        for row in variants
        for name, cell in zip(heading[2:], row[2:], strict=True)
        if cell != _EMPTY
    }
    by_pair: dict[str, dict[str, Difference]] = {}
    for found in differences:
        if {(found.variant, found.measure), (found.baseline, found.measure)} <= shown:
            pair = f"{found.variant} minus {found.baseline}"
            by_pair.setdefault(pair, {})[found.measure] = found
    names = [name for name in heading[2:] if any(name in found for found in by_pair.values())]
    rows = []
    for pair, by_measure in by_pair.items():
        seeds = max(len(found.seeds) for found in by_measure.values())
        cells = (_difference(by_measure.get(name), seeds) for name in names)
        rows.append([pair, str(seeds), *cells])
    return [[*heading[:2], *names], *rows] if rows else []


def _mean(name: str, seeds: Sequence[Measures]) -> str:
    values = [seed.get(name) for seed in seeds]
    if name == LOST and any(seed[COMPLETE] == 0 for seed in seeds):
        known = [value for value in values if value is not None]
        return f"at least {with_margin(name, sum(known) / len(known), None)}"
    return summary(name, values)


def _difference(found: Difference | None, seeds: int) -> str:
    if found is None:
        return _EMPTY
    sign = "+" if found.mean > 0 else ""
    of_some = f" ({len(found.seeds)} of {seeds})" if len(found.seeds) < seeds else ""
    return sign + with_margin(found.measure, found.mean, found.margin) + of_some
