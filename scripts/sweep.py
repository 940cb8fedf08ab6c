"""Train every variant of an experiment with several seeds; print a table and draw a plot.

Usage: python scripts/sweep.py scripts/experiments/NAME.toml [--jobs N] [--plot FILE]

An experiment is a TOML file with:
    seeds       how many, counted from 1
    curve       the metric to plot against moves; curve_limits sets its axis
    measures    the table's columns: mistake_rate, moves, exploitability or moves_to_sequence
    [settings]  for all runs
    [variants.NAME], and optionally [panels.NAME]: settings; each panel runs each variant
    without     among the settings, names one of ablations.py
    [exploiter] settings for the runs that measure exploitability

A run of c4-dominant ends when it finds the sequence, and its curve then stays where it was.
Finished runs are kept, so a sweep that was stopped goes on. After changing the code, remove them.
"""

import argparse
import json
import math
import re
import tomllib
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from ablations import ABLATIONS
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from scipy import stats
from tqdm import tqdm

from c4ppo import Config, load_metrics, match, train
from c4ppo.run.exploit import exploiter_config
from c4ppo.run.loop import training_loop
from c4ppo.run.open_run import open_run

FOUND_RATE = 0.9
EXPLOITER_GAMES = 4000


class Trial(NamedTuple):
    experiment: dict[str, Any]
    panel: str
    variant: str
    seed: int
    folder: Path


def mistake_rate(trial: Trial) -> float:
    return load_metrics(trial.folder)[-1]["eval/mistake_rate"]


def moves_made(trial: Trial) -> float:
    return load_metrics(trial.folder)[-1]["global_step"]


def exploitability(trial: Trial) -> float:
    """The score of a copy of this agent that has trained only to beat it."""
    place = {"run_dir": Path(f"{trial.folder}-exploiter"), "resume": True, "threads": 1}
    settings = trial.experiment["exploiter"] | place | {"seed": trial.seed}
    exploiter = train(exploiter_config(str(trial.folder), None, **settings))
    return match(exploiter, trial.folder, EXPLOITER_GAMES).score


def has_found_sequence(metrics: dict[str, Any]) -> bool:
    return metrics.get("env/dominant_rate", 0) >= FOUND_RATE


def moves_to_sequence(trial: Trial) -> float:
    last = load_metrics(trial.folder)[-1]
    return last["global_step"] if has_found_sequence(last) else math.inf


def mean_and_margin(shares: list[float]) -> str:
    margin = stats.sem(shares) * stats.t.ppf(0.975, len(shares) - 1)
    return f"{np.mean(shares):.1%} ± {100 * margin:.1f}"


def found_and_when(moves: list[float]) -> str:
    found = [f"{count / 1000:.0f}k" for count in sorted(moves) if count < math.inf]
    return f"{len(found)} of {len(moves)}: {', '.join(found)}".rstrip(": ")


MEASURES = {
    "mistake_rate": (mistake_rate, mean_and_margin),
    "moves": (moves_made, lambda counts: f"{np.mean(counts):,.0f}"),
    "exploitability": (exploitability, mean_and_margin),
    "moves_to_sequence": (moves_to_sequence, found_and_when),
}


def run_trial(trial: Trial) -> dict[str, float]:
    torch.set_num_threads(1)  # the jobs share the cores
    experiment = trial.experiment
    settings = experiment["settings"] | experiment["panels"][trial.panel]
    settings |= experiment["variants"][trial.variant]
    ablation = ABLATIONS[settings.pop("without", None)]
    config = Config(**settings, seed=trial.seed, run_dir=trial.folder, resume=True)
    with ablation, open_run(config) as run:  # which refuses a run that had other settings
        if (kept := trial.folder / "measures.json").exists():
            return json.loads(kept.read_text())
        for metrics in training_loop(run):
            if has_found_sequence(metrics):
                break
    measured = {name: MEASURES[name][0](trial) for name in experiment["measures"]}
    kept.write_text(json.dumps(measured))
    return measured


def print_table(trials: list[Trial], results: list[dict[str, float]]) -> None:
    groups: dict[str, list[dict[str, float]]] = {}
    for trial, result in zip(trials, results, strict=True):
        groups.setdefault(f"{trial.panel}, {trial.variant}".strip(", "), []).append(result)
    names = list(results[0])
    print("| |", " | ".join(names), "|\n|" + " --- |" * (1 + len(names)))
    for label, group in groups.items():
        cells = [MEASURES[name][1]([result[name] for result in group]) for name in names]
        print("|", " | ".join([label, *cells]), "|")


def draw(trials: list[Trial], path: Path) -> None:
    """A thin line for each seed, and a thick one for their mean."""
    experiment = trials[0].experiment
    curve, panels = experiment["curve"], experiment["panels"]
    figure = Figure(figsize=(3.5 + 2.8 * len(panels), 3.6), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, panel in zip(all_axes, panels, strict=True):
        for index, variant in enumerate(experiment["variants"]):
            runs = [t.folder for t in trials if (t.panel, t.variant) == (panel, variant)]
            rows = [[row for row in load_metrics(run) if curve in row] for run in runs]
            steps = [row["global_step"] for row in max(rows, key=len)]
            lines = [
                np.interp(steps, [r["global_step"] for r in run], [r[curve] for r in run])
                for run in rows
            ]
            axes.plot(steps, np.transpose(lines), color=f"C{index}", alpha=0.25, linewidth=0.7)
            axes.plot(steps, np.mean(lines, 0), color=f"C{index}", label=variant)
        axes.set(title=panel, xlabel="moves", ylim=experiment.get("curve_limits"))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.3)
    all_axes[0].set_ylabel(curve)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("experiment", type=Path)
    parser.add_argument("--jobs", type=int, default=2, help="runs at once, on one thread each")
    parser.add_argument("--out", type=Path, help="default: runs/NAME")
    parser.add_argument("--plot", type=Path, help="default: plot.png among the runs")
    args = parser.parse_args()
    out = args.out or Path("runs", args.experiment.stem)
    experiment = {"panels": {"": {}}} | tomllib.loads(args.experiment.read_text("utf-8-sig"))
    seeds = range(1, experiment["seeds"] + 1)
    trials = [
        Trial(
            experiment,
            panel,
            variant,
            seed,
            out / re.sub(r"\W+", "-", f"{panel} {variant} {seed}".strip()),
        )
        for seed, panel, variant in product(seeds, experiment["panels"], experiment["variants"])
    ]
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        results = list(tqdm(pool.map(run_trial, trials), total=len(trials), unit=" runs"))
    print_table(trials, results)
    draw(trials, args.plot or out / "plot.png")


if __name__ == "__main__":
    main()
