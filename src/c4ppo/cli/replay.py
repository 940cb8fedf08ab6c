"""Save a recorded game as an animation."""

import argparse
from pathlib import Path

from c4ppo.cli.output import print_written
from c4ppo.cli.parsing import Parser, checked
from c4ppo.envs.game import CONNECT_FOUR
from c4ppo.envs.notation import read_moves
from c4ppo.envs.pictures import GIF_MARK, animation
from c4ppo.envs.position import Position
from c4ppo.errors import InputError
from c4ppo.evaluation.records import read_record
from c4ppo.files import check_can_write, write_atomically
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
    parser.add_argument(
        "--out", type=Path, default=Path("game.gif"), metavar="FILE", help="default: game.gif"
    )


def run(args: argparse.Namespace) -> None:
    check_can_write(args.out, "c4ppo's animation", GIF_MARK)
    are_moves = args.source.isdecimal() and not Path(args.source).is_file()
    moves = read_moves(args.source) if are_moves else _recorded(Path(args.source), args.game)
    write_atomically(args.out, animation(Position.of(moves)))
    print_written([args.out], as_json=args.json)


def _recorded(path: Path, number: int) -> list[int]:
    games = read_record(path)
    if number > len(games):
        raise InputError(f"{path} has {len(games):,} games, so there is no game {number:,}")
    game = games[number - 1]
    if not game.rules.shares_board(CONNECT_FOUR):
        raise InputError(f"only the board of c4 can be drawn, not that of {game.game}")
    return game.actions
