"""Mistakes at equal time: the default run and `values`, against another version's default.

Usage: python benchmarks/equal_time.py OTHER/src --positions FILE [--seconds 60] [--seeds 3]

The three take turns, and this checkout judges them all, on FILE and on the shipped positions.
Other flags go to `c4ppo train`.
"""

import argparse
from pathlib import Path
from statistics import mean

from games import c4ppo

from c4ppo import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other version's src folder")
    parser.add_argument("--positions", required=True)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/equal-time"), help="for the runs")
    args, more_flags = parser.parse_known_args()

    variants = {"other": ([], {"source": args.other}), "default": ([], {})}
    variants["values"] = ["--config", "values"], {}
    found: dict[str, list[list[float]]] = {name: [] for name in variants}
    for seed in range(1, args.seeds + 1):
        for name, (flags, options) in variants.items():
            run = args.out / f"{name}-{seed}"
            words = "--max-seconds", args.seconds, "--seed", seed, "--run-dir", run, *more_flags
            speed = c4ppo("train", "c4", *flags, *words, **options).result["charts/SPS"]
            rates = [evaluate(run, file).mistake_rate for file in (args.positions, None)]
            found[name].append([speed, *rates])
            print(
                f"{name}, seed {seed}: {speed:,} moves/s, {rates[0]:.2%}, {rates[1]:.2%}",
                flush=True,
            )
    means = {name: [*map(mean, zip(*rows, strict=True))] for name, rows in found.items()}
    print("| Run | Moves a second | FILE | Shipped | Both, as a share of the other's |")
    for name, (speed, *rates) in means.items():
        share = sum(rates) / sum(means["other"][1:])
        print(f"| {name} | {speed:,.0f} | {rates[0]:.1%} | {rates[1]:.1%} | {share:.2f} |")


if __name__ == "__main__":
    main()
