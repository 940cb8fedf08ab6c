"""Write an agent as one file for Kaggle's ConnectX, or as an ONNX model."""

import argparse
from pathlib import Path

from c4ppo.agents.players.grammar import load_player
from c4ppo.apps.cli.output import print_written
from c4ppo.apps.cli.parsing import Parser, at_most, given_game
from c4ppo.apps.export.export_agent import MAX_SECONDS, export_agent
from c4ppo.support.settings import NonNegative


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_game()
    parser.add_argument("--format", type=str.lower, choices=("kaggle", "onnx"), required=True)
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: submission.py or agent.onnx"
    )
    parser.add_option(
        "--seconds",
        at_most(MAX_SECONDS, NonNegative),
        1.0,
        "of search for each move on Kaggle, up to 1.5; 0 plays the top move",
        "S",
    )


def run(args: argparse.Namespace) -> None:
    out = args.out or Path("submission.py" if args.format == "kaggle" else "agent.onnx")
    player = load_player(args.player, args.network)
    export_agent(player, out, args.format, seconds=args.seconds, env_id=given_game(args))
    print_written([out], as_json=args.json)
