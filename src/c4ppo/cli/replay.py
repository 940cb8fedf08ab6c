"""Save a recorded game as an animation."""

import argparse
from pathlib import Path

from c4ppo.cli.output import print_written
from c4ppo.cli.parsing import Parser, checked
from c4ppo.envs.game import require_board
from c4ppo.envs.make import game_of
from c4ppo.errors import InputError
from c4ppo.evaluation.records import read_record
from c4ppo.files import check_can_write, write_atomically
from c4ppo.pictures import GIF_MARK, animation
from c4ppo.rules.notation import read_moves
from c4ppo.rules.position import Position
from c4ppo.settings import Count


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "source",
        metavar="RECORD_OR_MOVES",
        help="a file from `c4ppo match --record`, or moves such as 4453",
    )
    parser.add_argument(
        "--game",
        type=checked(Count),
        default=1,
        metavar="N",
        help="which of the record's; default: 1",
    )
    parser.add_argument("--env-id", default="c4", metavar="GAME", help="of the moves; default: c4")
    parser.add_argument(
        "--out", type=Path, default=Path("game.gif"), metavar="FILE", help="default: game.gif"
    )


def run(args: argparse.Namespace) -> None:
    check_can_write(args.out, "c4ppo's animation", GIF_MARK)
    if args.source.replace(" ", "").isdecimal() and not Path(args.source).is_file():
        rules = require_board(game_of(args.env_id), "replay")
        position = Position.of(rules, read_moves(rules, args.source))
    else:
        position = _recorded(Path(args.source), args.game)
    write_atomically(args.out, animation(position))
    print_written([args.out], as_json=args.json)


def _recorded(path: Path, number: int) -> Position:
    games = read_record(path)
    if number > len(games):
        raise InputError(f"{path} has {len(games):,} games, so there is no game {number:,}")
    game = games[number - 1]
    return Position.of(require_board(game.played_game, "replay"), game.actions)
