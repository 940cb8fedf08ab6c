"""Mistakes against the time for a move: our search, `mcts`, `minimax`, and the exact solver.

Usage: python benchmarks/search.py [--positions FILE] [--out runs/search.png]

It needs the solver extra, uses one core, and takes about half an hour.
"""

import argparse
import time
from pathlib import Path

import torch
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from c4ppo import analyze, evaluate, load_player

FAMILIES = {
    "c4ppo's search": [f"search:{n}:pretrained" for n in (1, 10, 100, 600, "0.05s", "0.2s", "1s")],
    "mcts": ["mcts:100", "mcts:1000", "mcts:10000"],
    "minimax": ["minimax:2", "minimax:4", "minimax:6"],
}
Point = tuple[float, float]
"""Milliseconds a move, and the percentage of mistakes."""


def measure(name: str, positions: str | None) -> Point:
    player = load_player(name)
    evaluate(player, ["4453"])  # so that loading and compiling are not timed
    start = time.perf_counter()
    result = evaluate(player, positions)
    each = 1000 * (time.perf_counter() - start) / result.positions
    sets = ", ".join(f"{name} {rate:.1%}" for name, rate in result.by_set.items() if rate)
    print(f"| `{name}` | {each:.2f} | {result.mistake_rate:.2%} | {sets} |", flush=True)
    return each, 100 * result.mistake_rate


def simulations_a_second() -> int:
    player = load_player("search:1s:pretrained")
    return analyze(player, "44").search["simulations"]


def draw(curves: dict[str, list[Point]], solver_milliseconds: float, path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.loglog(*zip(*points, strict=True), marker="o", markersize=4, label=name)
    axes.axvline(solver_milliseconds, color="black", linestyle="--", label="BitBully: no mistakes")
    axes.set(xlabel="mean milliseconds a move", ylabel="mistakes")
    axes.set_yticks([0.1, 0.2, 0.5, 1, 2, 5, 10, 20])
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g%%"))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--positions", help="a file of scored positions; by default, the shipped")
    parser.add_argument("--out", type=Path, default=Path("runs/search.png"))
    args = parser.parse_args()
    torch.set_num_threads(1)
    print(f"{simulations_a_second():,} simulations in one second, after the moves 44\n")
    print("| Player | ms a move | Mistakes | By set |\n| --- | --- | --- | --- |")
    curves = {
        family: [measure(name, args.positions) for name in names]
        for family, names in FAMILIES.items()
    }
    draw(curves, measure("perfect", args.positions)[0], args.out)


if __name__ == "__main__":
    main()
