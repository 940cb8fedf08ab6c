"""Write an agent as one file: a page to play it on, a bot for Kaggle, or an ONNX model."""

import argparse
from pathlib import Path

from c4ppo.agents.players.grammar import load_player
from c4ppo.apps.cli.output import print_written
from c4ppo.apps.cli.parsing import Parser, at_most
from c4ppo.apps.export.export_agent import DEFAULT_FILES, MAX_SECONDS, export_agent
from c4ppo.apps.export.html_page import short_name
from c4ppo.support.settings import NonNegative


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_game()
    parser.add_argument("--format", type=str.lower, choices=DEFAULT_FILES, required=True)
    defaults = ", ".join(DEFAULT_FILES.values())
    parser.add_argument("--out", type=Path, metavar="FILE", help=f"default, by format: {defaults}")
    parser.add_option(
        "--seconds",
        at_most(MAX_SECONDS, NonNegative),
        1.0,
        "of search for each move on Kaggle, up to 1.5; 0 plays the top move",
        "S",
    )


def run(args: argparse.Namespace) -> None:
    out = args.out or Path(DEFAULT_FILES[args.format])
    player, name = load_player(args.player, args.network), short_name(args.player)
    export_agent(player, out, args.format, seconds=args.seconds, env_id=args.env_id, name=name)
    print_written([out], as_json=args.json)
