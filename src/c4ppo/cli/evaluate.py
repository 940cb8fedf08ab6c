"""Measure a player against solved positions and reference players."""

import argparse
from dataclasses import asdict
from pathlib import Path

from c4ppo.cli.match import summary
from c4ppo.cli.output import percent, print_json, print_table, progress_bar, span
from c4ppo.cli.parsing import Parser, checked
from c4ppo.envs.game import game_for
from c4ppo.evaluation.matches import MatchResult, check_games, match
from c4ppo.evaluation.mistakes import Assessment, assess
from c4ppo.evaluation.opinions import rules_for
from c4ppo.evaluation.positions import read_positions, with_scores
from c4ppo.evaluation.solved_positions import solved_positions
from c4ppo.players.grammar import load_player
from c4ppo.settings import Count

LADDER = ("random", "greedy", "minimax:4", "mcts:1000")
"""They all draw their moves, so games from the empty board differ."""


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_argument(
        "--positions", type=Path, metavar="FILE", help="use these positions, and skip the ladder"
    )
    parser.add_argument(
        "--games", type=checked(Count), default=100, metavar="N", help="on each rung; default: 100"
    )
    parser.add_game()
    parser.add_seed()


def run(args: argparse.Namespace) -> None:
    player = load_player(args.player)
    rules = rules_for(player, args.env_id, "the solver, which judges positions,")
    check_games(args.games)
    positions = read_positions(args.positions, rules) if args.positions else solved_positions(rules)
    with progress_bar(len(positions), "positions", "solving") as bar:
        positions = with_scores(positions, bar.update)
    with progress_bar(len(positions), "positions") as bar:
        assessment = assess(player, positions, bar.update)
    ladder = {}
    for rung in () if args.positions else LADDER:
        with progress_bar(args.games, "games", rung) as bar:
            ladder[rung] = match(
                player,
                rung,
                args.games,
                env_id=game_for(rules),
                opening_moves=0,
                seed=args.seed,
                progress=bar.update,
            )
    if args.json:
        scores = {"ladder": {rung: summary(result) for rung, result in ladder.items()}}
        print_json(asdict(assessment) | (scores if ladder else {}))
    else:
        _show(assessment, ladder)


def _show(found: Assessment, ladder: dict[str, MatchResult]) -> None:
    sets = [(n, percent(r), span(found.interval_by_set[n])) for n, r in found.by_set.items()]
    overall = ("mean", percent(found.mistake_rate), span(found.interval))
    heading = (f"{found.positions:,} positions", "mistakes", "95% interval")
    print_table([heading, *sets, overall] if len(sets) > 1 else [heading, *sets])
    print()
    print_table(
        [
            ("missed wins in one", percent(found.missed_wins)),
            ("missed blocks in one", percent(found.missed_blocks)),
            ("value accuracy", percent(found.value_accuracy)),
        ]
    )
    if ladder:
        print()
        rows = [
            (rung, r.wins, r.draws, r.losses, percent(r.score), span(r.interval))
            for rung, r in ladder.items()
        ]
        print_table([("against", "won", "drawn", "lost", "score", "95% interval"), *rows])
