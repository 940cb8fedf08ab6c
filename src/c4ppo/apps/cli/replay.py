"""Save a recorded game as an animation."""

import argparse
from pathlib import Path

from c4ppo.apps.cli.given_games import add_source, game_to_replay
from c4ppo.apps.cli.output import print_written
from c4ppo.apps.cli.parsing import Parser
from c4ppo.envs.animation import animation_of
from c4ppo.support.files import GIF_MARK, check_can_write, write_atomically


def add_arguments(parser: Parser) -> None:
    add_source(parser)
    parser.add_argument("--env-id", metavar="GAME", help="default: a record's own game, or c4")
    parser.add_argument(
        "--out", type=Path, default=Path("game.gif"), metavar="FILE", help="default: game.gif"
    )


def run(args: argparse.Namespace) -> None:
    check_can_write(args.out, "c4ppo's animation", GIF_MARK)
    write_atomically(args.out, animation_of(*game_to_replay(args, args.env_id)))
    print_written([args.out], as_json=args.json)
