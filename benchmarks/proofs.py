"""What a proof costs, beside one walk of the same network without stored moves.

Usage: python benchmarks/proofs.py PLAYER [--out FILE] [--no-solver] [--no-walk]
"""

import argparse
import json
import resource
import time

import c4ppo
from c4ppo.games.connect import exact


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("player", help="a run folder, a weights file or pretrained")
    parser.add_argument("--out", help="also write the proven agent to this file")
    parser.add_argument("--no-solver", action="store_true", help="as if BitBully were absent")
    parser.add_argument("--no-walk", action="store_true", help="time only the proof")
    args = parser.parse_args()
    if args.no_solver:
        exact.has_solver = lambda rules=exact.STANDARD: rules != exact.STANDARD
    network = c4ppo.Agent.load(args.player).without_stored_moves()
    c4ppo.prove(c4ppo.Agent("c3-4x4", network.network_name))  # so that no compiling is timed

    start = time.perf_counter()
    proven = c4ppo.prove(network)
    seconds, proof = time.perf_counter() - start, proven.proof
    if args.out:
        proven.save(args.out)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # in Linux's units
    found = {"seconds": seconds, "gigabytes": gigabytes, "stored_moves": proof.stored_moves}
    print(json.dumps(found | proof.seats), flush=True)

    if not args.no_walk:
        start = time.perf_counter()
        walks = {
            seat: getattr(c4ppo.exploitability(network, seat=seat), seat) for seat in proof.seats
        }
        walked = time.perf_counter() - start
        print(json.dumps({"seconds_of_a_walk": walked, "ratio": seconds / walked} | walks))


if __name__ == "__main__":
    main()
