"""What the general code costs beside Connect Four's own: a user's game, and the walk.

Usage: python benchmarks/general_code.py [--moves 1e6] [--plies 20]
"""

import argparse
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from c4ppo import Config, load_metrics, load_player, train
from c4ppo.agents.players.choosers import chooser_of
from c4ppo.envs.make import game_of
from c4ppo.envs.simulators import simulator_of
from c4ppo.games.lookahead.graph import StateGraph
from c4ppo.games.lookahead.walk import Walk

POPOUT = f"{Path(__file__).parents[1]}/examples/popout.py:PopOut"


def moves_a_second(env_id: str, moves: int) -> float:
    settings = {"network": "mlp", "num_envs": 2048, "total_timesteps": moves}
    with TemporaryDirectory() as folder:
        run = train(Config(env_id=env_id, run_dir=f"{folder}/run", **settings))
        return load_metrics(run)[-1]["charts/SPS"]


def compare_walks(plies: int) -> None:
    game = game_of("c4")
    choose = chooser_of(load_player("pretrained"), game, torch.get_num_threads())
    graphs = {
        "in kernels": lambda limit: game.extras.graph(0, (), limit),
        "in general code": lambda limit: StateGraph(simulator_of(game), 0, (), limit),
    }
    for name, new_graph in graphs.items():
        Walk(game, new_graph(6)).run(choose)  # which compiles
        start = time.perf_counter()
        positions = Walk(game, new_graph(plies)).run(choose).positions
        seconds = time.perf_counter() - start
        tracemalloc.start()  # it slows the walk down, so this is another one
        Walk(game, new_graph(plies)).run(choose)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"The walk {name}: {positions:,} positions, {seconds:.1f} s, {peak / 2**20:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moves", type=float, default=1e6, help="of each training run")
    parser.add_argument("--plies", type=int, default=20, help="of the walks")
    args = parser.parse_args()
    own, ours = (moves_a_second(env_id, int(args.moves)) for env_id in (POPOUT, "c4"))
    print(f"With mlp, PopOut makes {own:,} moves a second: {own / ours:.0%} of c4's {ours:,}")
    compare_walks(args.plies)


if __name__ == "__main__":
    main()
