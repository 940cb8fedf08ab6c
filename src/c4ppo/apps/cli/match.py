"""Play two players against each other, from paired random openings."""

import argparse
from pathlib import Path

from c4ppo.agents.players.grammar import load_player
from c4ppo.apps.cli.output import note, print_json
from c4ppo.apps.cli.parsing import Parser
from c4ppo.evaluation.files.records import check_can_record, write_record
from c4ppo.evaluation.matches import game_between, match
from c4ppo.support.progress import progress_of
from c4ppo.support.settings import Count, Whole


def add_arguments(parser: Parser) -> None:
    parser.add_player("a", "b")
    add_match_arguments(parser)
    parser.add_argument("--record", type=Path, metavar="FILE", help="write the games as JSON Lines")


def add_match_arguments(parser: Parser) -> None:
    parser.add_game()
    parser.add_option("--games", Count, 1000, "an even number")
    openings = "random moves that start each pair; default: 4 in c4, and 0 in your own game"
    parser.add_option("--opening-moves", Whole, None, openings)
    parser.add_seed()


def run(args: argparse.Namespace) -> None:
    a, b = load_player(args.a, args.network), load_player(args.b, args.network)
    if args.record:
        check_can_record(args.record, game_between([a, b], args.env_id), (args.a, args.b))
    with progress_of(args.games, "games") as progress:
        options = {
            "env_id": args.env_id,
            "opening_moves": args.opening_moves,
            "seed": args.seed,
        }
        result = match(a, b, args.games, progress=progress, **options)
    if args.record:
        write_record(args.record, result, (args.a, args.b))
    if args.json:
        print_json(result.to_json())
        if advice := result.way_to_vary():
            note(advice)
    else:
        print(result.describe(args.a, args.b))
