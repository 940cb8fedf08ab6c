"""How well c4ppo's networks and its peers learn in the same time, one after the other.

Usage: python benchmarks/learning.py [--positions FILE] [--seconds 120] [--seeds 3] [NAME ...]

It needs the benchmark extra, and a machine with nothing else running. It prints a table, and
leaves a plot and c4ppo's runs in the folder of `--out`.
"""

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from peers import Result

from c4ppo import Config, evaluate, load_metrics, load_player, train

RESNET = Path(__file__).parents[1] / "examples" / "resnet.py"
OURS: dict[str, dict[str, Any]] = {
    "tables": {},
    "values": {"objective": "values"},
    "lines": {"network": "lines"},
    "self-taught": {"teacher": "search:16:self"},
    "patterns": {"network": "patterns"},
    "mlp": {"network": "mlp"},
    "resnet": {"network": f"{RESNET}:ResNet"},
    "resnet-tactics": {"network": f"{RESNET}:TacticalResNet"},
    "resnet-taught": {"network": f"{RESNET}:ResNet", "teacher": "pretrained"},
}
PEERS = ["gumbel_alphazero", "maskable_ppo"]


def train_one(name: str, seconds: float, seed: int, folder: Path) -> Result:
    if name in PEERS:
        return import_module(name).train(seconds, seed)
    config = Config(max_seconds=seconds, seed=seed, run_dir=folder / f"{name}-{seed}", **OURS[name])
    rows = load_metrics(run := train(config))
    rated = [row for row in rows if "eval/mistake_rate" in row]
    curve = [(row["charts/seconds"], row["eval/mistake_rate"]) for row in rated]
    return Result(rows[-1]["charts/SPS"], curve, load_player(run, config.own_network))


def draw(curves: dict[str, list[tuple[float, float]]], path: Path) -> None:
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), marker=".", label=name)
    axes.set(xlabel="seconds of training", ylabel="mistakes on the shipped positions")
    axes.set(xlim=0, ylim=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join([*OURS, *PEERS])}; by default all")
    parser.add_argument("--seconds", type=float, default=120, help="of training, for each run")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--positions", help="to judge the result; by default the shipped ones")
    parser.add_argument("--out", type=Path, default=Path("runs/learning"))
    args = parser.parse_args()
    if unknown := {*args.names} - {*OURS, *PEERS}:
        parser.error(f"there is no {min(unknown)}")
    if args.out.exists():
        parser.error(f"{args.out} exists: remove it, or give another --out")
    args.out.mkdir(parents=True)

    found: dict[str, list[tuple[float, float]]] = {n: [] for n in args.names or [*OURS, *PEERS]}
    curves = {}
    # They take turns, so that a machine whose speed drifts slows all alike.
    for seed in range(1, args.seeds + 1):
        for name, results in found.items():
            speed, curves[name], player = train_one(name, args.seconds, seed, args.out)
            results.append((speed, evaluate(player, args.positions).mistake_rate))
            print(f"{name}, seed {seed}: {speed:,.0f} moves/s, {results[-1][1]:.2%}", flush=True)
    print("| Run | Moves a second | Mistakes | By seed |\n| --- | --- | --- | --- |")
    for name, results in found.items():
        speed, rate = np.mean(results, axis=0)
        each = ", ".join(f"{rate:.1%}" for _, rate in results)
        print(f"| {name} | {speed:,.0f} | {rate:.1%} | {each} |")
    draw(curves, args.out / "benchmark.png")


if __name__ == "__main__":
    main()
