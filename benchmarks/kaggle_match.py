"""Play an exported agent in Kaggle's own environment, against `negamax` or another file.

Usage: python benchmarks/kaggle_match.py submission.py [OPPONENT] [--pairs N] [--opening-moves N]

Each pair of games starts with the same random moves, and the seats are swapped.
kaggle-environments pins other versions of our dependencies, so give it an environment of its own.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kaggle_environments import make
from kaggle_environments.agent import get_last_callable

ENDINGS = {1: "won", 0: "drawn", -1: "lost", None: "forfeited"}


def load(name: str) -> Callable[..., int] | str:
    """Kaggle loads a file for each game. Here it is loaded once, and so compiles only once."""
    return get_last_callable(Path(name).read_text()) if name.endswith(".py") else name


def play(agents: list[Any], opening: list[int]) -> Any:
    for agent in agents:  # no tree may be left from the last game
        if engine := getattr(agent, "__globals__", {}).get("_engine"):
            engine.cache_clear()
    env = make("connectx")
    env.reset()
    for column in opening:
        env.step([column, column])
    env.run(agents)
    return env


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("opponent", nargs="?", default="negamax")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--opening-moves", type=int, default=4, choices=range(7))
    args = parser.parse_args()
    agents, endings, durations = [load(args.file), load(args.opponent)], Counter(), []
    for pair in range(args.pairs):
        opening = random.Random(pair).choices(range(7), k=args.opening_moves)
        for seat in range(2):
            env = play(agents[:: 1 - 2 * seat], opening)
            endings[ENDINGS[env.state[seat].reward]] += 1
            durations += [log[seat]["duration"] for log in env.logs if log and log[seat]]
        first, slowest = durations[0], max(durations[1:])
        print(
            f"{dict(endings)}; first move {first:.1f} s, slowest other {slowest:.2f} s", flush=True
        )


if __name__ == "__main__":
    main()
