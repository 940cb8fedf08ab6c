"""A sweep's folder, as a report reads it."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from c4ppo.apps.report.proofs import COMPLETE, LOST
from c4ppo.apps.report.scales import value_in
from c4ppo.support.errors import InputError
from c4ppo.support.files import printable, read_text
from c4ppo.support.migrations import migrated
from c4ppo.support.storage import VERSIONS, check_version
from c4ppo.training.folder import CONFIG_FILE
from c4ppo.training.metrics import Metrics
from c4ppo.training.metrics_file import stored_settings

LEDGER_FILE, EXPLOITER_SUFFIX = "sweep.json", "-exploiter"
_OF_THE_RUN = {"env_id", "seed", "run_dir", "backend", "format", "format_version"}

Stops = Sequence[tuple[str, str, float]]


@dataclass(frozen=True)
class Results:
    """What a sweep has found. Runs go by their folders' names."""

    variants: dict[str, list[str]] = field(default_factory=dict)
    metrics: list[str] = field(default_factory=list)
    """Those to draw."""
    table: list[list[str]] = field(default_factory=list)
    """A heading, and a row for each variant. It is empty until the sweep has ended."""
    failures: dict[str, str] = field(default_factory=dict)
    stops: list[tuple[str, str, float]] = field(default_factory=list)
    """The rules that end a run early, each a metric, `>=` or `<=`, and a limit."""
    differences: list[list[str]] = field(default_factory=list)
    """Like `table`, with a row for each variant but the first of each panel."""
    moves: dict[str, int] = field(default_factory=dict)
    """How far each run had come when `table` measured it."""

    @property
    def note_on_means(self) -> str:
        if _has_margins(self.table):
            return "Means over the seeds. Margins are 95% intervals."
        if all(row[1] == "1" for row in self.table[1:]):
            return "Each figure is from one seed, so it has no margin."
        return "Means over the seeds."

    @property
    def note_on_differences(self) -> str:
        """Also why some are missing."""
        sentences = []
        if self.differences:
            sentences.append(
                "Differences are paired by seed, and those of rates are in percentage points."
            )
            sentences.append(
                "A difference that is smaller than its 95% margin may be chance."
                if _has_margins(self.differences)
                else "They have no margins here, so any of them may be chance."
            )
        shown = {row[0] for row in self.table[1:]}
        if len(self.variants) > 1 and (lost := [v for v in self.variants if v not in shown]):
            sentences.append(
                f"All runs of {', '.join(lost)} failed, so nothing is compared with them."
            )
        return "\n".join(sentences)

    def measured_part(self, run: str, rows: list[Metrics]) -> list[Metrics]:
        """The updates that count in this sweep. An earlier stop rule or a resume may add more."""
        if not any(run in runs for runs in self.variants.values()):
            return rows
        end = self.moves.get(run, math.inf)
        return [row for row in cut_at_stop(self.stops, rows) if row["global_step"] <= end]


def _has_margins(table: list[list[str]]) -> bool:
    return any("+/-" in cell for row in table for cell in row[1:])


def note_on_games(folder: Path, results: Results) -> str:
    """Which settings differ between a sweep's games, since each game has defaults of its own."""
    by_game: dict[str, set[tuple[str, str]]] = {}
    for run in (folder / name for names in results.variants.values() for name in names):
        if is_run(run):
            settings = stored_settings(run)
            given = {
                (name, str(value)) for name, value in settings.items() if name not in _OF_THE_RUN
            }
            by_game.setdefault(settings["env_id"], set()).update(given)
    each = list(by_game.values()) or [set()]
    names = sorted({name for name, _ in set.union(*each) - set.intersection(*each)})
    return f"Its games were given different settings: {', '.join(names)}." if names else ""


def reached(stops: Stops, metrics: Metrics) -> str | None:
    for name, sign, limit in stops:
        value = value_in(metrics, name)
        if (name, sign) == (LOST, "<=") and not metrics.get(COMPLETE):
            continue  # a walk that was cut short does not show that the losses are so few
        if isinstance(value, int | float) and (value >= limit if sign == ">=" else value <= limit):
            return f"{name} {sign} {limit:g}"
    return None


def cut_at_stop(stops: Stops, rows: list[Metrics]) -> list[Metrics]:
    """The updates up to the first that meets a stop rule."""
    ends = (index for index, row in enumerate(rows) if reached(stops, row))
    return rows[: next(ends, len(rows)) + 1]


def read_ledger(folder: Path) -> dict[str, Any]:
    try:
        ledger = dict(json.loads(read_text(path := folder / LEDGER_FILE)))
    except (ValueError, TypeError):
        raise InputError(f"{folder / LEDGER_FILE} is damaged: use a new --out folder") from None
    check_version("sweep", ledger.get("format_version"), path)
    migrated("sweep", ledger["format_version"], ledger)
    return ledger | {"format_version": VERSIONS["sweep"]}


def read_results(folder: Path) -> Results:
    path = folder / LEDGER_FILE
    is_ours = path.is_file() and b'"format": "sweep"' in path.read_bytes()
    return Results(**read_ledger(folder)["results"]) if is_ours else Results()


def is_run(path: Path) -> bool:
    return (path / CONFIG_FILE).is_file()


def runs_within(folder: Path) -> list[Path]:
    """Those of a sweep, or of any other folder of runs."""
    return (
        sorted(filter(is_run, folder.iterdir())) if folder.is_dir() and not is_run(folder) else []
    )


def curves_of(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """The runs that these paths stand for, with a sweep's seeds together under their variant.

    A wildcard also matches the files beside the runs, and the exploiters that only measure them.
    """
    curves: dict[str, list[Path]] = {}
    for path in [path for path in paths if not path.is_file()] or paths:
        within, results = runs_within(path), read_results(path)
        if not (within and results.variants):
            curves |= {printable(r if r.name else r.resolve().name): [r] for r in within or [path]}
        for label, names in results.variants.items():
            runs = [run for run in within if run.name in names]
            curves[f"{printable(path)}: {label}" if len(paths) > 1 else label] = runs
    every = [run for runs in curves.values() for run in runs]
    left_out = {Path(f"{run}{EXPLOITER_SUFFIX}") for run in every if _has_seed(run)}
    if len(every) > 1:
        left_out |= {run for run in every if run.name in read_results(run.parent).failures}
    return {label: [run for run in runs if run not in left_out] for label, runs in curves.items()}


def _has_seed(run: Path) -> bool:
    """As the name of a sweep's run does, at its end."""
    return run.name.rpartition("-")[2].isdecimal()
