"""Store the moves that a network needs to be sure of the game's own result."""

import argparse
from pathlib import Path

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import load_player, player_name
from c4ppo.agents.proof import Proof, checksum_of_state, network_and, weights_checksum
from c4ppo.agents.weights_files import WEIGHTS_FILE
from c4ppo.apps.cli.output import command_line, print_json
from c4ppo.apps.cli.parsing import Parser
from c4ppo.evaluation.exploitability import describe
from c4ppo.evaluation.proving.prove import agent_to_prove, find_proof
from c4ppo.evaluation.proving.unfinished import KIND
from c4ppo.games.game import SEATS
from c4ppo.support.errors import InputError
from c4ppo.support.storage import check_can_save, load_tree
from c4ppo.training.folder import CHECKPOINT_FILE, CONFIG_FILE
from c4ppo.training.interrupts import Interrupted, deferred_signals

_FILES_OF_A_RUN = CHECKPOINT_FILE, CONFIG_FILE


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_game()
    parser.add_argument(
        "--out", type=Path, metavar="FILE", required=True, help="the weights file to write"
    )
    parser.add_option("--seat", SEATS, None, "by default, each that need not lose")


def run(args: argparse.Namespace) -> None:
    out, unfinished = args.out, Path(f"{args.out}.unfinished")
    if out.name == WEIGHTS_FILE and any(out.with_name(name).exists() for name in _FILES_OF_A_RUN):
        raise InputError(f"{out} belongs to a run: choose another name")
    check_can_save(out, "weights")
    check_can_save(unfinished, KIND)
    agent, game = agent_to_prove(load_player(args.player, args.network), args.env_id)
    _check_holds_no_other_work(out, agent)
    with deferred_signals() as signals:

        def check_in() -> None:
            if signals:
                raise Interrupted(signals[0])

        def save(proof: Proof) -> None:
            _check_holds_no_other_work(out, agent)  # a proof can take many minutes
            agent.proof = proof
            agent.save(out)

        proof = find_proof(agent, game, args.seat, unfinished, check_in, save)
    if args.json:
        print_json(proof.seats | {"stored_moves": proof.stored_moves})
        return
    own = [word for network in args.network or () for word in ("--network", network)]
    own += ["--env-id", args.env_id] if game.own_rules else []
    print(f"The agent in {out} is {network_and(proof.stored_moves)}.")
    for seat, found in proof.seats.items():
        print(describe(seat, found))
    print("To check that:")
    print(f"  {command_line('exploit', player_name(out), '--method', 'exact', *own)}")


def _check_holds_no_other_work(out: Path, agent: Agent) -> None:
    """Only the same network for the same game may be replaced, with or without a proof."""
    if not (out.exists() and out.stat().st_size):
        return
    stored = load_tree(out, "weights")
    if checksum_of_state(stored["weights"]) != weights_checksum(agent.network):
        raise InputError(f"{out} holds another agent's weights: choose another name")
    if stored["proof"] and stored["game"]["name"] != agent.game.name:
        raise InputError(f"{out} holds a proof for {stored['game']['name']}: choose another name")
