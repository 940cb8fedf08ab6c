"""Train an experiment's variants with several seeds, and compare them."""

import argparse
import os
import sys
from pathlib import Path

import torch

from c4ppo.apps.cli.output import command_line, note, print_json
from c4ppo.apps.cli.parsing import Parser, at_most
from c4ppo.apps.report.scales import EXPLOITABILITY, rating_misleads, value_in
from c4ppo.apps.report.sweeps import Results, note_on_games
from c4ppo.apps.report.write_report import write_report
from c4ppo.apps.sweep.differences import Difference, Measured, paired_differences
from c4ppo.apps.sweep.experiment import Experiment, Trial, read_experiment
from c4ppo.apps.sweep.feasible import check_feasible
from c4ppo.apps.sweep.ledger import enter_results, enter_trials, variants_of
from c4ppo.apps.sweep.measures import (
    metric_of,
    named_metrics,
    stops_of,
    until_stop,
)
from c4ppo.apps.sweep.tables import differences_table, means_table
from c4ppo.apps.sweep.workers import run_trials
from c4ppo.support.errors import InputError, suggestion
from c4ppo.support.files import FIGURE_MARK, check_can_write, write_atomically
from c4ppo.support.settings import Count
from c4ppo.support.tables import table
from c4ppo.training.config import Config
from c4ppo.training.metrics_file import read_metrics


def add_arguments(parser: Parser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the experiment, in TOML")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: runs/ and the file's name"
    )
    parser.add_option(
        "--jobs", at_most(256, Count), None, "runs at once; default: one for each core"
    )


def run(args: argparse.Namespace) -> None:
    out = args.out or Path("runs", args.file.stem)
    experiment, trials = read_experiment(args.file, out)
    try:
        check_feasible(experiment, trials)
    except InputError as error:
        raise InputError(f"{args.file}: {error}") from None
    threads = max(Config(**trial.settings).threads or 1 for trial in trials)
    on_gpu = torch.cuda.is_available() and any(Config(**t.settings).cuda for t in trials)
    jobs = min(len(trials), args.jobs or (1 if on_gpu else max(1, _cores() // threads)))
    trials = enter_trials(out, trials, stops_of(experiment))
    if begun := sum(bool(read_metrics(trial.folder)) for trial in trials):
        note(f"{out} has {begun} of the {len(trials)} runs already: training only what is left")
    else:
        note(f"Training {len(trials)} runs in {out}, {jobs} at a time")
    try:
        outcomes = run_trials(experiment, trials, jobs)
    except KeyboardInterrupt:
        note(f"Stopped. To go on: {command_line('sweep', args.file, '--out', out)}")
        raise
    pairs = list(zip(trials, outcomes, strict=True))
    finished = [(trial, outcome.measures) for trial, outcome in pairs if not outcome.error]
    failures = {trial.folder: outcome.error for trial, outcome in pairs if outcome.error}
    differences = paired_differences(experiment, finished)
    enter_results(out, results := _results(experiment, trials, finished, differences, failures))
    if finished:
        files = write_report(out) + _plot(experiment, results, [t for t, _ in finished], out)
        if args.json:
            _show_json(finished, differences, files)
        else:
            _show_tables(results, note_on_games(out, results), files)
    if failures:
        folder, cause = next(iter(failures.items()))
        raise InputError(
            f"{len(failures)} of the {len(trials)} runs failed. The first: {folder}: {cause}"
        )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _results(
    experiment: Experiment,
    trials: list[Trial],
    finished: list[Measured],
    differences: list[Difference],
    failures: dict[Path, str],
) -> Results:
    metrics = {t.folder.name: until_stop(experiment, read_metrics(t.folder)) for t, _ in finished}
    rows = [row for run in metrics.values() for row in run]
    logged = {key for row in rows for key, value in row.items() if isinstance(value, int | float)}
    if any(value_in(row, EXPLOITABILITY) is not None for row in rows):
        logged.add(EXPLOITABILITY)
    measured = {metric_of(n) for _, found in finished for n, v in found.items() if v is not None}
    for name in sorted(named_metrics(experiment) - logged - measured) if finished else ():
        note(f"warning: no run has logged {name}{suggestion(name, logged)}")
    misrated = {
        trial.label
        for trial, _ in finished
        if rating_misleads(Config(**trial.settings).game, metrics[trial.folder.name])
    }
    drawn = map(metric_of, filter(None, (experiment.curve, *experiment.measures)))
    means = means_table(experiment, finished, misrated)
    return Results(
        variants=variants_of(trials),
        metrics=[name for name in drawn if name in logged - {"global_step", EXPLOITABILITY}],
        table=means,
        failures={folder.name: cause for folder, cause in failures.items()},
        stops=stops_of(experiment),
        differences=differences_table(differences, means),
        moves={name: run[-1]["global_step"] for name, run in metrics.items() if run},
    )


def _plot(experiment: Experiment, results: Results, trials: list[Trial], out: Path) -> list[Path]:
    curve = metric_of(experiment.curve or "")
    if curve not in (*results.metrics, "global_step", EXPLOITABILITY):
        return []
    from c4ppo.apps.sweep.plot import plot_png  # matplotlib is slow to import

    check_can_write(plot := out / "plot.png", "c4ppo's figure", FIGURE_MARK.encode())
    write_atomically(plot, plot_png(experiment, curve, trials))
    return [plot]


def _show_json(finished: list[Measured], differences: list[Difference], files: list[Path]) -> None:
    runs = [
        {"variant": trial.label, "seed": trial.seed, "run_dir": str(trial.folder)} | measures
        for trial, measures in finished
    ]
    print_json(
        {
            "runs": runs,
            "differences": [difference.to_json() for difference in differences],
            "files": [str(file) for file in files],
        }
    )


def _show_tables(results: Results, on_games: str, files: list[Path]) -> None:
    print(table(results.table))
    print(f"{results.note_on_means} {on_games}".strip())
    if results.differences:
        print(f"\n{table(results.differences)}")
    if results.note_on_differences:
        print(f"{results.note_on_differences}\n")
    print("\n".join(f"Wrote {file}" for file in files))
