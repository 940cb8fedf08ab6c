"""The game that a command line names, by its moves or in a file."""

import argparse
import os
import re
from pathlib import Path

from c4ppo.cli.parsing import Parser, checked
from c4ppo.evaluation.game_files import read_game
from c4ppo.files import read_text
from c4ppo.rules.notation import read_moves
from c4ppo.rules.position import Position
from c4ppo.rules.rules import Rules
from c4ppo.settings import Count


def add_source(parser: Parser) -> None:
    parser.add_argument(
        "source",
        nargs="+",
        metavar="MOVES_OR_FILE",
        help="moves such as 4453, a file from `c4ppo match --record`, or a Kaggle episode",
    )
    parser.add_argument(
        "--game",
        type=checked(Count),
        default=1,
        metavar="N",
        help="which of the file's; default: 1",
    )


def given_moves(args: argparse.Namespace, rules: Rules) -> Position:
    """`rules` are for moves. A record or an episode has its own."""
    source = " ".join(args.source)
    # Unlike pathlib, this takes a name that is too long for one that does not exist.
    if os.path.exists(source) or re.search(r"[./\\]", source):  # noqa: PTH110
        return read_game(rules, read_text(Path(source)), source, args.game)
    return Position.of(rules, read_moves(rules, source))
