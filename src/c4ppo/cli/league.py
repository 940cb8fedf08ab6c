"""Play runs' archived policies against each other, and rate them together."""

import argparse
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from c4ppo.cli.output import print_json, print_table, progress_bar
from c4ppo.cli.parsing import Parser, checked
from c4ppo.errors import InputError
from c4ppo.evaluation.intervals import Z_95
from c4ppo.evaluation.matches import check_games
from c4ppo.league.archive import MAX_MATCH_GAMES, Archive
from c4ppo.league.crossplay import cross_play, merge
from c4ppo.league.metagame import nash_mixture, supported_cycles
from c4ppo.run.folder import check_distinct
from c4ppo.settings import Count, Whole

_SHOWN = 10


def add_arguments(parser: Parser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--rounds",
        type=checked(Annotated[Whole, Field(le=1000)]),
        default=3,
        metavar="N",
        help="new matches for each policy; default: 3",
    )
    parser.add_argument(
        "--games", type=checked(Count), default=100, metavar="N", help="in a match; default: 100"
    )
    parser.add_seed()


def run(args: argparse.Namespace) -> None:
    check_games(args.games, MAX_MATCH_GAMES)
    check_distinct(args.runs)
    archive, origins = merge({str(folder): Archive.load(folder) for folder in sorted(args.runs)})
    if not len(archive):
        raise InputError("the archive is empty")
    with progress_bar(args.rounds, "rounds") as bar:
        cross_play(archive, origins, args.rounds, args.games, args.seed, bar.update)
    (print_json if args.json else _show)(_standings(archive))


def _standings(archive: Archive) -> dict[str, Any]:
    ratings, payoffs = archive.rating.ratings, archive.payoffs
    names = sorted(archive, key=lambda name: -ratings[name].mu)
    scores, games = archive.rating.score_matrix(names)
    counts = payoffs.counts(names)
    return {
        "ratings": [
            {"name": n, "mu": ratings[n].mu, "sigma": ratings[n].sigma, "games": payoffs.games(n)}
            for n in names
        ],
        "payoffs": {"names": names, "scores": scores.tolist(), "predicted": (games == 0).tolist()}
        | dict(zip(("wins", "draws", "losses"), counts.long().tolist(), strict=True)),
        "nash": dict(zip(names, nash_mixture(scores).tolist(), strict=True)),
        "cycles": [[names[index] for index in cycle] for cycle in supported_cycles(counts)],
    }


def _show(standings: dict[str, Any]) -> None:
    nash, payoffs, cycles = standings["nash"], standings["payoffs"], standings["cycles"]
    rows = [("", "rating", "95%", "games", "Nash")]
    for rank, entry in enumerate(standings["ratings"], 1):
        name, margin = entry["name"], f"+/-{Z_95 * entry['sigma']:.0f}"
        share = f"{nash[name]:.0%}" if nash[name] >= 0.005 else ""
        rows.append(
            (f"{rank:2} {name}", f"{entry['mu']:.0f}", margin, f"{entry['games']:,}", share)
        )
    print_table(rows)
    print("Margins are against the mean of the field. The anchor's is that of the scale's origin.")

    top = range(min(_SHOWN, len(nash)))
    print(f"\nRow's score against column, in %, for the top {len(top)} (* is only predicted):")
    matrix = [["", *(f"{column + 1} " for column in top)]]
    for row in top:
        cells = [
            f"{100 * payoffs['scores'][row][c]:.0f}{' *'[payoffs['predicted'][row][c]]}"
            for c in top
        ]
        cells[row] = ""
        matrix.append([f"{row + 1:2}", *cells])
    print_table(matrix)

    print(f"\nCycles that the counts support: {len(cycles) or 'none'}")
    for cycle in cycles[:_SHOWN]:
        print("  " + " beats ".join([*cycle, cycle[0]]))
