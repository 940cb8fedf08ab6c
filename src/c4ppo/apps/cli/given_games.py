"""The game that a command line names, by its moves or in a file."""

import argparse
import os
import re
from pathlib import Path

from c4ppo.apps.cli.output import note
from c4ppo.apps.cli.parsing import Parser
from c4ppo.evaluation.files.games import GivenGame, read_game
from c4ppo.games.connect.rules import Rules
from c4ppo.support.files import read_text
from c4ppo.support.settings import Count


def add_source(parser: Parser) -> None:
    parser.add_argument(
        "source",
        nargs="+",
        metavar="MOVES_OR_FILE",
        help="moves such as 4453, a file from `c4ppo match --record`, or a Kaggle episode",
    )
    parser.add_option("--game", Count, None, "which of a file's games, where each line is one")


def given_moves(args: argparse.Namespace, rules: Rules) -> GivenGame:
    """`rules` are for moves. A record or an episode has its own."""
    source = " ".join(args.source)
    looks_like_file = "=" not in source and re.search(r"[/\\]|\.[a-z]{2,}$", source, re.IGNORECASE)
    # Unlike pathlib, this takes a name that is too long for one that does not exist.
    if os.path.exists(source) or looks_like_file:  # noqa: PTH110
        game = read_game(rules, read_text(Path(source)), source, args.game, is_file=True)
    else:
        game = read_game(rules, source, "the game", args.game)
    for remark in game.remarks:
        note(remark)
    return game
