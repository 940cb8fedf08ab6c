"""Store the moves that a network needs to be sure of the game's own result."""

import argparse
from pathlib import Path

from c4ppo.agents.players.grammar import load_player, player_name
from c4ppo.agents.proof import Proof, network_and
from c4ppo.agents.weights_files import WEIGHTS_FILE
from c4ppo.apps.cli.output import command_line, print_json
from c4ppo.apps.cli.parsing import Parser, given_game
from c4ppo.evaluation.exploitability import describe
from c4ppo.evaluation.proving.prove import agent_to_prove, find_proof
from c4ppo.evaluation.proving.unfinished import KIND
from c4ppo.games.game import SEATS
from c4ppo.support.errors import InputError
from c4ppo.support.storage import check_can_save
from c4ppo.training.folder import CHECKPOINT_FILE
from c4ppo.training.interrupts import Interrupted, deferred_signals


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_game()
    parser.add_argument(
        "--out", type=Path, metavar="FILE", required=True, help="the weights file to write"
    )
    parser.add_option("--seat", SEATS, None, "by default, each that need not lose")


def run(args: argparse.Namespace) -> None:
    out, unfinished = args.out, Path(f"{args.out}.unfinished")
    if out.name == WEIGHTS_FILE and out.with_name(CHECKPOINT_FILE).exists():
        raise InputError(f"{out} belongs to a run, which would write it again: choose another name")
    check_can_save(out, "weights")
    check_can_save(unfinished, KIND)
    agent, game = agent_to_prove(load_player(args.player, args.network), given_game(args))
    with deferred_signals() as signals:

        def check_in() -> None:
            if signals:
                raise Interrupted(signals[0])

        def save(proof: Proof) -> None:
            agent.proof = proof
            agent.save(out)

        proof = find_proof(agent, game, args.seat, unfinished, check_in, save)
    if args.json:
        print_json(proof.seats | {"stored_moves": proof.stored_moves})
        return
    own = ["--network", args.network] if args.network else []
    own += ["--env-id", args.env_id] if game.own_rules else []
    print(f"The agent in {out} is {network_and(proof.stored_moves)}.")
    for seat, found in proof.seats.items():
        print(describe(seat, found))
    print("To check that:")
    print(f"  {command_line('exploit', player_name(out), '--method', 'exact', *own)}")
