"""Play an exported agent against Kaggle's `negamax` in Kaggle's own environment, from both seats.

Usage: python benchmarks/kaggle_match.py submission.py

kaggle-environments pins other versions of our dependencies, so give it an environment of its own.
"""

import sys
from collections import Counter

from kaggle_environments import make

GAMES = 20
ENDINGS = {1: "won", 0: "drawn", -1: "lost", None: "forfeited"}


def main() -> None:
    endings, slowest = Counter(), 0.0
    for game in range(GAMES):
        seat, env = game % 2, make("connectx")
        last = env.run([sys.argv[1], "negamax"][:: 1 - 2 * seat])[-1]
        endings[ENDINGS[last[seat].reward]] += 1
        slowest = max(slowest, *(log[seat].get("duration", 0) for log in env.logs if log))
    print(f"{dict(endings)}; the slowest move took {slowest:.2f} s")


if __name__ == "__main__":
    main()
