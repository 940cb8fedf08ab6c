"""Measure a player against solved positions and reference players."""

import argparse
from pathlib import Path

from c4ppo.agents.players.grammar import load_player
from c4ppo.apps.cli.output import print_result
from c4ppo.apps.cli.parsing import Parser
from c4ppo.evaluation.evaluate import evaluate
from c4ppo.support.settings import Count


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_argument(
        "--positions", type=Path, metavar="FILE", help="use these positions, and skip the ladder"
    )
    parser.add_option("--games", Count, None, "against each reference player; default: up to 100")
    parser.add_game()
    parser.add_seed()


def run(args: argparse.Namespace) -> None:
    result = evaluate(
        load_player(args.player, args.network),
        args.positions,
        ladder=not args.positions,
        games=args.games,
        env_id=args.env_id,
        seed=args.seed,
    )
    print_result(result, as_json=args.json)
