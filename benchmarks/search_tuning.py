"""What each of the search's constants is worth, on hard positions of our own making.

Usage: python benchmarks/search_tuning.py [--seconds S | --simulations N] [NAME=VALUE,...]...

Each argument is one variant of `Tuning`, and `default` changes nothing. The positions come from
random openings. Only those are kept in which a short search is in doubt, since the rest are played
rightly under any constants. They are solved once, which needs the solver extra and some minutes.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch

from c4ppo import Agent, make_env, with_search
from c4ppo.agents.players.search import own_evaluator
from c4ppo.games.connect.bitboard import after_moves
from c4ppo.games.connect.exact import solve
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.connect.search.engine import Engine, think_together
from c4ppo.games.connect.search.simulation import Tuning

SOLVED = Path("runs/hard-positions.json")
CANDIDATES, DOUBT = 16_000, 0.6


def hard_positions(agent: Agent) -> list[tuple[list[int], list[int]]]:
    if not SOLVED.exists():
        env = make_env(num_envs=CANDIDATES, seed=1, opening_moves=20)
        results = with_search(agent, 100).search(env.turn())
        games = (tuple(move for move in moves if move >= 0) for moves in env.moves.tolist())
        pairs = zip(games, results, strict=True)
        doubtful = {game for game, found in pairs if abs(found.value) < DOUBT and not found.proven}
        solved = [(moves, solve(STANDARD, moves)) for moves in sorted(doubtful)]
        SOLVED.parent.mkdir(exist_ok=True)
        SOLVED.write_text(json.dumps([pair for pair in solved if max(pair[1]) >= 0]))
    return json.loads(SOLVED.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", default=["default"])
    parser.add_argument("--seconds", type=float, default=0.05)
    parser.add_argument("--simulations", type=int)
    parser.add_argument("--positions", type=int, help="use only so many")
    args = parser.parse_args()
    torch.set_num_threads(1)
    agent = Agent.load("pretrained")
    positions, evaluator = hard_positions(agent), own_evaluator(agent)
    positions = positions[:: max(1, len(positions) // (args.positions or len(positions)))]
    for variant in args.variants:
        changes = dict(part.split("=") for part in variant.split(",") if "=" in part)
        tuning = Tuning(**{n: type(Tuning._field_defaults[n])(v) for n, v in changes.items()})
        engine, mistakes = Engine(STANDARD, args.simulations or 30_000, tuning), []
        start = time.perf_counter()
        for moves, scores in positions:
            engine.forget()
            thinking = engine.think(after_moves(STANDARD, moves), args.simulations, args.seconds)
            move = think_together([engine], [thinking], evaluator)[0].move
            if np.sign(scores[move]) < np.sign(max(scores)):
                mistakes.append(len(moves))
        each = 1000 * (time.perf_counter() - start) / len(positions)
        late = sum(stones >= 12 for stones in mistakes)
        counted = f"{len(mistakes)} mistakes in {len(positions)}, {late} from 12 stones on"
        print(f"{variant}: {counted}, {each:.1f} ms each")


if __name__ == "__main__":
    main()
