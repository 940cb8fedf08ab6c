"""Play a player of examples/othello.py against GRhino, from Debian's package `grhino`.

Usage: python benchmarks/grhino.py PLAYER [--levels 1 2 3] [--games 200]

Each pair of games starts from the same few random moves, and the two change colours. GRhino plays
through GTP, with no opening book.
"""

import argparse
import shutil
import subprocess
from pathlib import Path

import torch

from c4ppo import load_player, match

OTHELLO = f"{Path(__file__).parents[1]}/examples/othello.py:Othello"
PROGRAM = shutil.which("gtp-rhino") or "/usr/games/gtp-rhino"


class GRhino:
    """A player. It is told each game's moves anew, since it answers for many games in turn."""

    def __init__(self, level):
        command, pipe = [PROGRAM, "-b", "0", "-l", str(level)], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def __call__(self, turn):
        seats = turn.obs[:, -1].long().tolist()
        return torch.tensor(list(map(self.choose, turn.moves.tolist(), seats)))

    def choose(self, moves, seat):
        self.ask("clear_board")
        colours = ["black", "white"]
        for move in moves[: [*moves, -1].index(-1)]:
            cell = f"{'abcdefgh'[move % 8]}{move // 8 + 1}"
            if self.ask(f"play {colours[0]} {cell}") is not None:
                colours.reverse()
            elif self.ask(f"play {colours[1]} {cell}") is None:  # the other had to pass
                raise RuntimeError(f"GRhino refuses {cell} in {moves}")
        cell = self.ask(f"genmove {['black', 'white'][seat]}").lower()
        return 8 * (int(cell[1]) - 1) + "abcdefgh".index(cell[0])

    def ask(self, command):
        """The answer, or `None` for a refusal."""
        print(command, file=self.process.stdin, flush=True)
        answer = "".join(iter(lambda: self.process.stdout.readline().strip(), ""))
        return answer[1:].strip() if answer.startswith("=") else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("player", help="such as RUN or search:0.1s:RUN")
    parser.add_argument("--levels", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--games", type=int, default=200)
    args = parser.parse_args()
    for level in args.levels:
        with (rival := GRhino(level)).process:
            result = match(
                load_player(args.player), rival, args.games, env_id=OTHELLO, opening_moves=4
            )
        low, high = result.interval
        print(f"Level {level}: {result.score:.1%}, with a 95% interval of {low:.0%} to {high:.0%}")


if __name__ == "__main__":
    main()
