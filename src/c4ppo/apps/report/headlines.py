"""The report's table of runs: each one's latest figures, and the verdict on its proof."""

from collections.abc import Sequence
from typing import NamedTuple

from c4ppo.apps.report.mixtures import better_kind, comparison
from c4ppo.apps.report.proofs import STORED, lack_of_proof, lost_count, proof_of, walks_in
from c4ppo.apps.report.runs import RunData
from c4ppo.apps.report.scales import (
    EXPLOITABILITY,
    MISTAKES,
    MIXTURE_EXPLOITABILITY,
    RATING,
    rating_misleads,
)

_FIGURES = {
    "Exploitability": (EXPLOITABILITY, "{:.4f}"),
    "Mixture's exploitability": (MIXTURE_EXPLOITABILITY, "{:.4f}"),
    "Mistakes": (MISTAKES, "{:.1%}"),
    "Rating": (RATING, "{:.0f}"),
    "Moves": ("global_step", "{:,}"),
    "Seconds": ("charts/seconds", "{:,.0f}"),
    "Moves/s": ("charts/SPS", "{:,}"),
}
_PROVEN, _STORED, _LOST = "Proven", "Stored moves", "Lost without stored moves"
_LOST_IN_WALK, _BETTER, _MOST_COMPARISONS = "Lost in its last walk", "Better player", 6


class Verdict(NamedTuple):
    run: str
    answer: str
    evidence: str


def headings_for(runs: Sequence[RunData]) -> list[str]:
    """The columns in which some run has a value."""
    filled = {heading for run in runs for heading in headlines(run)}
    every = _PROVEN, _STORED, _LOST, _LOST_IN_WALK, _BETTER, *_FIGURES
    return [heading for heading in every if heading in filled]


def headlines(run: RunData) -> dict[str, str]:
    """A run's cells, by their headings."""
    cells = {
        heading: form.format(value)
        for heading, (key, form) in _FIGURES.items()
        if (value := run.latest(key)) is not None
    }
    if rating_misleads(run.game, run.metrics):
        cells.pop("Rating", None)
    if exact := [row for row in run.metrics if MIXTURE_EXPLOITABILITY in row]:
        cells[_BETTER] = better_kind(exact[-1])
    if _has_verdict(run):
        cells[_PROVEN] = "yes" if run.is_proven else "no"
    if run.metrics and STORED in run.metrics[-1]:  # any later update has dropped them
        cells[_STORED] = f"{run.metrics[-1][STORED]:,}"
    if walks := walks_in(run.metrics):
        cells[_LOST if _STORED in cells else _LOST_IN_WALK] = lost_count(walks[-1])
    return cells


def verdicts(runs: Sequence[RunData]) -> list[Verdict]:
    return [
        Verdict(run.name, "Proven unbeatable.", proof_of(run.metrics, run.walked_seats))
        if run.is_proven
        else Verdict(run.name, "Not proven.", lack_of_proof(run.metrics))
        for run in runs
        if _has_verdict(run)
    ]


def comparisons(runs: Sequence[RunData]) -> dict[str, str]:
    """For each run, whether its network or its mixture is the better player, if that is known.

    With many runs, the table's column says it alone.
    """
    if len(runs) > _MOST_COMPARISONS:
        return {}
    found = {
        run.name: comparison(run.metrics, run.name, is_psro=bool(run.settings.get("psro")))
        for run in runs
    }
    return {name: text for name, text in found.items() if text}


def _has_verdict(run: RunData) -> bool:
    return bool(run.settings.get("prove") or walks_in(run.metrics))
