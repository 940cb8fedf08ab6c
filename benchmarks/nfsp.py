"""OpenSpiel's NFSP on the games of scripts/experiments/population.toml, for as many moves.

The settings are those of OpenSpiel's own examples: `nfsp_leduc_pytorch.py` for Leduc, and
`nfsp_kuhn_pytorch.py` for the rest. The figure is the exploitability of its average policy. It
needs the benchmark extra.

Usage: python benchmarks/nfsp.py [--moves N] [--seeds N] [GAME...]
"""

import argparse
import time
import tomllib
from pathlib import Path

import numpy as np
import pyspiel
import torch
from open_spiel.python import rl_environment
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.examples.nfsp_kuhn_pytorch import NFSPPolicies
from open_spiel.python.pytorch import nfsp

SWEEP = tomllib.loads(
    (Path(__file__).parents[1] / "scripts/experiments/population.toml").read_text()
)


def exploitability_after(env_id: str, moves: int, seed: int) -> float:
    np.random.seed(seed)
    env = rl_environment.Environment(pyspiel.load_game_as_turn_based(env_id))
    env.seed(seed)
    sizes = env.observation_spec()["info_state"][0], env.action_spec()["num_actions"]
    settings = {
        "hidden_layers_sizes": [128],
        "reservoir_buffer_capacity": 2_000_000,
        "anticipatory_param": 0.1,
        "replay_buffer_capacity": 200_000,
        "epsilon_decay_duration": moves // env.game.max_game_length(),  # about the run's games
        "epsilon_start": 0.06,
        "epsilon_end": 0.001,
        "update_target_network_every": 19_200 if env_id == "leduc_poker" else 1000,
    }
    agents = [nfsp.NFSP(seat, *sizes, seed=2 * seed + seat, **settings) for seat in (0, 1)]
    while moves > 0:
        step = env.reset()
        while not step.last():
            step = env.step([agents[step.observations["current_player"]].step(step).action])
            moves -= 1
        for agent in agents:
            agent.step(step)
    return exploitability(env.game, NFSPPolicies(env, agents, nfsp.MODE.AVERAGE_POLICY))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("games", nargs="*", default=list(SWEEP["panels"]), metavar="GAME")
    parser.add_argument("--moves", type=int, default=SWEEP["settings"]["total_timesteps"])
    parser.add_argument("--seeds", type=int, default=SWEEP["seeds"])
    args = parser.parse_args()
    torch.set_num_threads(1)
    for seed in range(1, args.seeds + 1):
        for game in args.games:
            start = time.process_time()
            found = exploitability_after(SWEEP["panels"][game]["env_id"], args.moves, seed)
            seconds = time.process_time() - start
            print(f"{game}, seed {seed}: {found:.4f} after {seconds:.0f} s of one core", flush=True)
