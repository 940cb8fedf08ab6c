"""Let any players all meet each other, and rate them together."""

import argparse

from c4ppo.agents.players.grammar import load_player
from c4ppo.apps.cli.output import print_result
from c4ppo.apps.cli.parsing import Parser
from c4ppo.league.ranking import tournament
from c4ppo.support.errors import InputError
from c4ppo.support.settings import Count


def add_arguments(parser: Parser) -> None:
    parser.add_player(nargs="+")
    parser.add_option("--games", Count, 100, "for each pair")
    parser.add_rating_method(default="openskill")
    parser.add_game()
    parser.add_seed()


def run(args: argparse.Namespace) -> None:
    if repeated := [name for name in args.player if args.player.count(name) > 1]:
        raise InputError(f"{repeated[0]} is given twice")
    players = {name: load_player(name, args.network) for name in args.player}
    result = tournament(
        players,
        args.games,
        env_id=args.env_id,
        seed=args.seed,
        rating_method=args.rating_method,
    )
    print_result(result, as_json=args.json)
