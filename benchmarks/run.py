"""Measure c4ppo beside its peers, one after the other on the same machine.

Usage: python benchmarks/run.py [--seconds 120] [--out runs/benchmark]

It needs the benchmark extra, and a machine with nothing else running. It prints a table, and
leaves a plot and c4ppo's run in the folder.
"""

import argparse
from pathlib import Path

import costs
import environments
import maskable_ppo
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from c4ppo import Config, load_metrics, train

Curve = list[tuple[float, float]]
"""Seconds of training, and the mistake rate by then."""


def train_c4ppo(seconds: float, folder: Path) -> tuple[float, Curve]:
    rows = load_metrics(train(Config(max_seconds=seconds, run_dir=folder)))
    rated = [row for row in rows if "eval/mistake_rate" in row]
    return rows[-1]["charts/SPS"], [(r["charts/seconds"], r["eval/mistake_rate"]) for r in rated]


def draw(curves: dict[str, Curve], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), marker=".", label=name)
    axes.set(xlabel="seconds of training", ylabel="mistakes on the shipped positions")
    axes.set(xlim=0, ylim=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    axes.legend(loc="center right")
    figure.savefig(path, dpi=120)


def show(measure: str, result: str) -> None:
    print(f"| {measure} | {result} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="of training, for each library")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"))
    args = parser.parse_args()
    if (args.out / "run").exists():
        parser.error(f"{args.out} holds an earlier benchmark: remove it, or give another --out")
    brief = args.seconds / 40

    print("| Measure | Result |\n| --- | --- |")
    for name, play in environments.PLAYERS.items():
        show(f"Random play, {name}", f"{environments.speed(play, brief):,.0f} moves/s")
    phases, flops_per_move = costs.phases(brief), costs.flops_per_move()
    results = {
        "c4ppo": train_c4ppo(args.seconds, args.out / "run"),
        "MaskablePPO": maskable_ppo.train(args.seconds),
    }
    for name, (speed, curve) in results.items():
        show(f"Training, {name}", f"{speed:,.0f} moves/s, and {curve[-1][1]:.1%} mistakes")
    draw({name: curve for name, (_, curve) in results.items()}, args.out / "benchmark.png")

    used, peak = flops_per_move * results["c4ppo"][0], costs.matrix_multiply_rate(brief)
    show("Matrix products", f"{used / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s, or {used / peak:.0%}")
    for name, share in phases.items():
        show(f"Time on {name}", f"{share:.0%}")
    sizes = Config().num_envs, 10 * Config().num_envs
    # They take turns, so that a machine whose speed drifts slows both alike.
    turns = [[costs.in_new_process(boards, 2 * brief) for boards in sizes] for _ in range(4)]
    for boards, (seconds, memory) in zip(sizes, np.median(turns, axis=0), strict=True):
        show(f"{boards:,} boards", f"{seconds * 1e6:.1f} µs a move, and {memory / 2**30:.2f} GB")


if __name__ == "__main__":
    main()
