"""Time this checkout against another version of c4ppo, in turns, on the same tasks.

Usage: python benchmarks/against.py OTHER/src [--tasks default mlp ...] [--turns 3] [--moves N]

Unpack the other version with `git archive COMMIT | tar -x -C OTHER`. A machine's speed drifts, so
only the ratios mean anything. Each task runs in a process of its own, after a turn that compiles.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

OWN_SOURCE = Path(__file__).parents[1] / "src"
NETWORKS = {"default": None, "patterns": "patterns", "mlp": "mlp"}


def training(network: str | None, moves: int, seed: int) -> dict[str, float]:
    from c4ppo import Config, load_metrics, train

    with TemporaryDirectory() as folder:
        config = Config(network=network, total_timesteps=moves, seed=seed, run_dir=f"{folder}/run")
        last = load_metrics(train(config))[-1]
    return {"speed": last["charts/SPS"], "mistakes": last["eval/mistake_rate"]}


def search(size: float, seed: int) -> dict[str, float]:
    """Connect Four's own search. Both versions get the same weights."""
    from c4ppo import match

    start = time.perf_counter()
    match("search:600:pretrained", "random", 2 * round(1 + 50 * size), seed=seed)
    return {"speed": 1 / (time.perf_counter() - start)}


def walk(size: float, _seed: int) -> dict[str, float]:
    from c4ppo import exploitability

    start = time.perf_counter()
    found = exploitability("pretrained", seat="first", plies=22 if size else 6).first
    return {"speed": found.positions / (time.perf_counter() - start)}


def othello(size: float, seed: int, weights: str) -> dict[str, float]:
    """The general search, against the network that guides it."""
    from c4ppo import match

    start = time.perf_counter()
    result = match(f"search:50:{weights}", weights, 200 if size else 2, seed=seed)
    return {"speed": 1 / (time.perf_counter() - start), "score": result.score}


def run_task(task: str, size: float, seed: int, args: argparse.Namespace) -> dict[str, float]:
    if task in NETWORKS:
        return training(NETWORKS[task], max(1, round(size * args.moves)), seed)
    if task == "othello":
        return othello(size, seed, args.othello)
    return {"search": search, "walk": walk}[task](size, seed)


def in_a_process(source: Path, task: str, size: float, seed: int) -> dict[str, float]:
    command = [sys.executable, *sys.argv, "--child", task, str(size), str(seed)]
    environment = os.environ | {"PYTHONPATH": str(source)}
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def main() -> None:
    tasks = [*NETWORKS, "search", "walk", "othello"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other version's src folder")
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=["default"])
    parser.add_argument("--turns", type=int, default=3, help="each has another seed")
    parser.add_argument("--moves", type=float, default=6e6, help="of each training run")
    parser.add_argument("--othello", metavar="RUN", help="for that task: one that both can open")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        task, size, seed = args.child
        print(json.dumps(run_task(task, float(size), int(seed), args)))
        return
    if "othello" in args.tasks and not args.othello:
        parser.error("the task othello needs --othello RUN")
    for task in args.tasks:
        for source in (OWN_SOURCE, args.other):
            in_a_process(source, task, 0, 1)
        turns = [
            [in_a_process(source, task, 1, seed) for source in (OWN_SOURCE, args.other)]
            for seed in range(1, args.turns + 1)
        ]
        ratios = [own["speed"] / other["speed"] for own, other in turns]
        each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
        print(f"{task}: {median(ratios):.2f} times the other's speed ({each})", flush=True)
        for name in turns[0][0]:
            own, other = (mean(turn[side][name] for turn in turns) for side in (0, 1))
            print(f"  {name}: {own:.5g} against {other:.5g}", flush=True)


if __name__ == "__main__":
    main()
