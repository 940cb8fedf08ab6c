"""Play two players against each other, from paired random openings."""

import argparse
from pathlib import Path
from typing import Any

from c4ppo.cli.output import percent, print_json, print_table, progress_bar, span
from c4ppo.cli.parsing import Parser, checked
from c4ppo.evaluation.matches import MatchResult, Tally, match
from c4ppo.evaluation.records import check_can_record, write_record
from c4ppo.players.grammar import load_player
from c4ppo.settings import Count, Whole


def add_arguments(parser: Parser) -> None:
    parser.add_player("a")
    parser.add_player("b")
    add_match_arguments(parser)
    parser.add_argument("--record", type=Path, metavar="FILE", help="write the games as JSON Lines")


def add_match_arguments(parser: Parser) -> None:
    parser.add_game()
    parser.add_argument(
        "--games", type=checked(Count), default=1000, metavar="N", help="even; default: 1000"
    )
    parser.add_argument(
        "--opening-moves",
        type=checked(Whole),
        metavar="N",
        help="random moves that start each pair of games; default: 4 in c4",
    )
    parser.add_seed()


def run(args: argparse.Namespace) -> None:
    a, b = load_player(args.a), load_player(args.b)
    if args.record:
        check_can_record(args.record)
    with progress_bar(args.games, "games") as bar:
        options = {"env_id": args.env_id, "opening_moves": args.opening_moves, "seed": args.seed}
        result = match(a, b, args.games, progress=bar.update, **options)
    if args.record:
        write_record(args.record, result, (args.a, args.b))
    if args.json:
        print_json(summary(result))
    else:
        show(result, args.a, args.b)


def summary(result: MatchResult) -> dict[str, Any]:
    totals = ("wins", "draws", "losses", "score", "interval", "distinct_games")
    by_seat = {"first": result.as_first._asdict(), "second": result.as_second._asdict()}
    return {key: getattr(result, key) for key in totals} | {"by_seat": by_seat}


def show(result: MatchResult, a: str, b: str) -> None:
    both = Tally(result.wins, result.draws, result.losses)
    print(f"{a} scores {percent(result.score)} against {b} (95%: {span(result.interval)})\n")
    seats = {"moving first": result.as_first, "moving second": result.as_second, "in all": both}
    rows = [(seat, *tally, percent(tally.score)) for seat, tally in seats.items()]
    print_table([("", "won", "drawn", "lost", "score"), *rows])
    print(f"\n{result.distinct_games:,} of the {both.games:,} games are distinct.")
