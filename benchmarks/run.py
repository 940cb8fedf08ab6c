"""Measure c4ppo beside its peers, one after the other on the same machine.

Usage: python benchmarks/run.py [--seconds 120] [--out runs/benchmark]

It needs the benchmark extra, and a machine with nothing else running. It prints a table, and
leaves a plot and c4ppo's runs in the folder.
"""

import argparse
from pathlib import Path

import costs
import environments
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from peers import Result

from c4ppo import Config, load_metrics, train


def train_c4ppo(seconds: float, folder: Path, network: str) -> Result:
    config = Config(max_seconds=seconds, run_dir=folder / network, network=network)
    rows = load_metrics(train(config))
    rated = [row for row in rows if "eval/mistake_rate" in row]
    curve = [(row["charts/seconds"], row["eval/mistake_rate"]) for row in rated]
    return Result(rows[-1]["charts/SPS"], curve)


def draw(results: dict[str, Result], path: Path) -> None:
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, (_, curve) in results.items():
        axes.plot(*zip(*curve, strict=True), marker=".", label=name)
    axes.set(xlabel="seconds of training", ylabel="mistakes on the shipped positions")
    axes.set(xlim=0, ylim=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=120)


def show(measure: str, result: str) -> None:
    print(f"| {measure} | {result} |", flush=True)


def main() -> None:
    # Imported here, or they would count towards the memory of the processes that measure it.
    import gumbel_alphazero
    import maskable_ppo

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
    results = {
        "c4ppo": train_c4ppo(args.seconds, args.out / "run", "lines"),
        "c4ppo, mlp": train_c4ppo(args.seconds, args.out / "run", "mlp"),
        "c4ppo, resnet": train_c4ppo(args.seconds, args.out / "run", "resnet"),
        "MaskablePPO": maskable_ppo.train(args.seconds),
        "Gumbel AlphaZero": gumbel_alphazero.train(args.seconds),
    }
    for name, (speed, curve) in results.items():
        show(f"Training, {name}", f"{speed:,.0f} moves/s, and {curve[-1][1]:.1%} mistakes")
    draw(results, args.out / "benchmark.png")

    for name, share in costs.phases(brief).items():
        show(f"Time on {name}", f"{share:.0%}")
    sizes = Config().num_envs, 10 * Config().num_envs
    # They take turns, so that a machine whose speed drifts slows both alike.
    turns = [[costs.in_new_process(boards, 2 * brief) for boards in sizes] for _ in range(2)]
    for boards, (seconds, memory) in zip(sizes, np.median(turns, axis=0), strict=True):
        show(f"{boards:,} boards", f"{seconds * 1e6:.1f} µs a move, and {memory / 2**30:.2f} GB")


if __name__ == "__main__":
    main()
