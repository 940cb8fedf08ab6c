"""Estimate how a player would have scored in side A's place, from recorded games alone."""

import argparse
from dataclasses import asdict
from pathlib import Path

from c4ppo.agents.players.grammar import load_player
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.apps.cli.output import note, print_json
from c4ppo.apps.cli.parsing import Parser
from c4ppo.envs.make import game_of
from c4ppo.evaluation.files.records import read_record
from c4ppo.research.offpolicy.estimators import Estimates, Interval, check_enough, estimate
from c4ppo.research.offpolicy.fitted_q import cross_fitted_q
from c4ppo.research.offpolicy.logged import replay
from c4ppo.support.settings import Count
from c4ppo.support.tables import table

_NAMES = {
    "is": "importance sampling",
    "wis": "weighted importance sampling",
    "dm": "direct method",
    "dr": "doubly robust",
}


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_argument(
        "--games", type=Path, required=True, metavar="FILE", help="from `c4ppo match --record`"
    )
    parser.add_option("--n-steps", Count, 2, "moves in each target of fitted Q evaluation")
    parser.add_argument("--env-id", metavar="FILE.py:NAME", help="the game, if it is your own")
    parser.add_seed()


def run(args: argparse.Namespace) -> None:
    player = load_player(args.player, args.network)
    if isinstance(player, NetworkPlayer):
        player = NetworkPlayer(player.agent, sample=True)
    own = args.env_id
    data = replay(read_record(args.games), player, game_of(own) if own else None)
    check_enough(data)
    result = estimate(data, cross_fitted_q(data, args.n_steps, args.seed), args.seed)
    print_json(asdict(result)) if args.json else _show(result)
    for warning in result.warnings:
        note(f"warning: {warning}")


def _show(result: Estimates) -> None:
    print(f"Side A's mean return over {result.games:,} games was {result.logged_value:+.3f}.\n")
    rows = [
        (
            _NAMES[name],
            f"{e.value:+.3f}",
            _span(e.interval),
            f"{e.gain:+.3f}",
            _span(e.gain_interval),
        )
        for name, e in result.estimates.items()
    ]
    print(table([("", "return", "95%", "gain", "95%"), *rows]))
    print(f"\nThe effective sample size is {result.effective_sample_size:,.0f}.")


def _span(interval: Interval) -> str:
    return f"{interval[0]:+.3f} to {interval[1]:+.3f}"
