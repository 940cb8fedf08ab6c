"""Play runs' archived policies against each other, and rate them together."""

import argparse
from pathlib import Path

from c4ppo.apps.cli.output import print_result
from c4ppo.apps.cli.parsing import Parser, at_most
from c4ppo.evaluation.matches import check_games
from c4ppo.league.archive import Archive
from c4ppo.league.crossplay import cross_play, merge
from c4ppo.league.ranking import Ranking
from c4ppo.ratings.payoffs import MAX_MATCH_GAMES
from c4ppo.support.errors import InputError
from c4ppo.support.progress import progress_of
from c4ppo.support.settings import Count
from c4ppo.training.folder import check_distinct


def add_arguments(parser: Parser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder")
    parser.add_option("--rounds", at_most(1000), 3, "new matches for each policy")
    parser.add_option("--games", Count, 100, "in a match")
    parser.add_rating_method(default=None)
    parser.add_network()
    parser.add_game()
    parser.add_seed()


def run(args: argparse.Namespace) -> None:
    check_games(args.games, MAX_MATCH_GAMES)
    check_distinct(args.runs)
    game, runs = args.env_id, sorted(args.runs)
    archive, origins = merge({str(run): Archive.load(run, args.network, env=game) for run in runs})
    if not len(archive):
        raise InputError("the archive is empty")
    # The new matches are not stored, so a run's own mixture is the one from before them.
    of_the_run = _mixture_of(archive) if len(runs) == 1 else None
    archive.rating.method = args.rating_method or archive.rating.method
    with progress_of(args.rounds, "rounds") as progress:
        cross_play(archive, origins, args.rounds, args.games, args.seed, progress)
    print_result(Ranking.of(archive, of_the_run or _mixture_of(archive)), as_json=args.json)


def _mixture_of(archive: Archive) -> dict[str, float]:
    names = archive.snapshots
    return dict(zip(names, archive.nash_weights().tolist(), strict=True)) if names else {}
