"""Show what a player, and the solver if it is installed, make of a position."""

import argparse
from pathlib import Path

from c4ppo.agents.players.grammar import load_player
from c4ppo.apps.cli.output import print_json, print_result
from c4ppo.apps.cli.parsing import Parser
from c4ppo.evaluation.analyze import analyze, analyze_all
from c4ppo.evaluation.files.position_files import given_positions
from c4ppo.evaluation.opinions import game_to_play
from c4ppo.support.errors import InputError


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_game()
    parser.add_argument(
        "moves", nargs="*", metavar="MOVES", help="such as 4453; default: the empty board"
    )
    parser.add_argument("--positions", type=Path, metavar="FILE", help="one position a line")
    parser.add_argument(
        "--solve", action="store_true", help="ask the solver even where it is slow, as for a file"
    )


def run(args: argparse.Namespace) -> None:
    if args.moves and args.positions:
        raise InputError("give MOVES or --positions, not both")
    player, game = load_player(args.player, args.network), args.env_id
    if not args.positions:
        analysis = analyze(player, " ".join(args.moves), env_id=game, solve=args.solve or None)
        print_result(analysis, as_json=args.json)
        return
    positions = given_positions(game_to_play(player, game), args.positions)
    for analysis in analyze_all(player, positions, solve=args.solve):
        print_json(analysis.to_json()) if args.json else print(analysis.line())
