"""Time every kind of work in games of many sizes and of all backends, with its peak memory.

Usage: python benchmarks/games.py [GAME ...] [--seconds 30] [--tasks TASK ...] [--against SRC]

Each task is a process of its own, and its seconds include Python's imports. The task `phases` says
where a run's time goes. With `--against`, another version trains too, in turns, and in the task
`score` the two results play a match. Other flags go to `c4ppo train`, as in `--network=patterns`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

HERE = Path(__file__).parent
GAMES = [
    *("c4", "othello", "hex(board_size=7)", "go(board_size=7)", "mancala", "leduc_poker"),
    *("backgammon", "chess", "quoridor", "gin_rummy"),
    f"{HERE.parent}/examples/popout.py:PopOut",
    f"{HERE}/slow_game.py:SlowGame",
]
LOOP = """
import sys, time, torch
from c4ppo import Agent, make_env, rollout, update_model
env = make_env(sys.argv[1], 256)
optimizer, moves = torch.optim.Adam((agent := Agent(env)).parameters(), lr=1e-3), 0
update_model(agent, optimizer, rollout(env, agent, num_steps=16))
start = time.perf_counter()
while time.perf_counter() < start + 2:
    update_model(agent, optimizer, data := rollout(env, agent, num_steps=16))
    moves += len(data)
print(f'"{moves / (time.perf_counter() - start):,.0f} moves/s"')
"""
PHASES = """
import json, sys, costs
shares = costs.phases(3, env_id=sys.argv[1], total_timesteps=1e6)
print(json.dumps(", ".join(f"{name} {share:.0%}" for name, share in shares.items())))
"""
TASKS = ["train", "score", "match", "eval", "analyze", "search", "loop", "phases"]


class Timed(NamedTuple):
    seconds: float
    gigabytes: float
    result: Any
    """What it printed as JSON, or its last message if it refused."""

    def __str__(self) -> str:
        remark = f": {self.result}" if isinstance(self.result, str) else ""
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB{remark}"


def timed(*words: object, source: Path = HERE.parent / "src") -> Timed:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (source, HERE)))}
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
        start, command = time.perf_counter(), [sys.executable, *map(str, words)]
        process = subprocess.Popen(command, stdout=out, stderr=err, env=environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0), err.seek(0)
        result = err.read().splitlines()[-1] if process.returncode else json.load(out)
    return Timed(seconds, usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20), result)


def c4ppo(command: str, game: str, *words: object, **options: Path) -> Timed:
    return timed("-m", "c4ppo", command, *words, "--env-id", game, "--json", **options)


def training(run: Timed) -> str:
    if isinstance(last := run.result, str):
        return str(run)
    rating = last["charts/league_seconds"] / last["charts/seconds"]
    return (
        f"{run}: {last['global_step'] / last['charts/seconds']:,.0f} moves/s, {rating:.0%} rating"
    )


def measure(game: str, args: argparse.Namespace, flags: list[str], folder: Path) -> None:
    run, name = folder / "run", game.rpartition(":")[2]
    flags = ["--max-seconds", str(args.seconds), *flags]
    own = c4ppo("train", game, *flags, "--run-dir", run)
    print(f"| {name} | train | {training(own)} |", flush=True)
    if args.against:
        other = c4ppo("train", game, *flags, "--run-dir", folder / "other", source=args.against)
        print(f"| {name} | the other's train | {training(other)} |", flush=True)
    if args.against and "score" in args.tasks:
        score = c4ppo("match", game, run, folder / "other", "--games", 200).result["score"]
        print(f"| {name} | score against the other | {score:.0%} |", flush=True)
    tasks = {
        "match": lambda: c4ppo("match", game, "random", "greedy", "--games", 20),
        "eval": lambda: c4ppo("eval", game, run),
        "analyze": lambda: c4ppo("analyze", game, run),
        "search": lambda: c4ppo("analyze", game, f"search:200:{run}"),
        "loop": lambda: timed("-c", LOOP, game),
        "phases": lambda: timed("-c", PHASES, game).result,
    }
    for task in filter(tasks.__contains__, args.tasks):
        print(f"| {name} | {task} | {tasks[task]()} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to c4ppo train.")
    parser.add_argument("games", nargs="*", default=GAMES)
    parser.add_argument("--seconds", type=float, default=30, help="of each training run")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--against", type=Path, help="another version's src folder")
    args, flags = parser.parse_known_args()
    print("| Game | Task | Result |\n| --- | --- | --- |")
    for game in args.games:
        with TemporaryDirectory() as folder:
            measure(game, args, flags, Path(folder))


if __name__ == "__main__":
    main()
