"""Find where a game was lost: a verdict on each of its moves."""

import argparse

from c4ppo.agents.players.grammar import load_network
from c4ppo.apps.cli.given_games import add_source, given_moves
from c4ppo.apps.cli.output import print_result
from c4ppo.apps.cli.parsing import Parser
from c4ppo.envs.make import game_of
from c4ppo.evaluation.review import review_by
from c4ppo.games.connect.game import require_rules


def add_arguments(parser: Parser) -> None:
    add_source(parser)
    parser.add_option(
        "--judge", ("solver", "search"), None, "default: the solver, if it is installed"
    )
    parser.add_argument(
        "--player", metavar="RUN", help="the search's network; default: pretrained, on 6x7"
    )
    parser.add_network()
    parser.add_game()


def run(args: argparse.Namespace) -> None:
    agent = load_network(args.player, args.network, "--player") if args.player else None
    typed = game_of(args.env_id or (agent.game if agent else "c4"))
    game, is_forfeited, _ = given_moves(args, require_rules(typed, "review"))
    result = review_by(args.judge, game, agent, is_forfeited=is_forfeited)
    print_result(result, as_json=args.json)
