"""The game that a command line names, by its moves or in a file."""

import argparse
from collections.abc import Sequence

from c4ppo.apps.cli.output import note
from c4ppo.apps.cli.parsing import Parser
from c4ppo.envs.make import GameLike, game_of
from c4ppo.envs.notation import read_history
from c4ppo.evaluation.files.games import GivenGame, chosen_game, file_named, read_given_game
from c4ppo.evaluation.files.records import game_of_record, is_record, read_record
from c4ppo.games.connect.game import ConnectGame, game_for
from c4ppo.games.connect.rules import Rules
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.support.files import read_text
from c4ppo.support.settings import Count


def add_source(parser: Parser) -> None:
    parser.add_argument(
        "source",
        nargs="+",
        metavar="MOVES_OR_FILE",
        help="moves such as 4453, a file from `c4ppo match --record`, or a Kaggle episode",
    )
    parser.add_option("--game", Count, None, "which of a file's games, where each line is one")


def given_moves(args: argparse.Namespace, rules: Rules) -> GivenGame:
    """`rules` are for moves. A record or an episode has its own."""
    game = read_given_game(rules, " ".join(args.source), args.game)
    for remark in game.remarks:
        note(remark)
    return game


def game_to_replay(
    args: argparse.Namespace, env_id: "GameLike | None"
) -> tuple[Game, Sequence[int], int | None]:
    """The game, its moves and, if those leave out its chance events, their seed."""
    path = file_named(" ".join(args.source))
    text = read_text(path) if path else " ".join(args.source)
    game, recorded, remarks = game_of(env_id or "c4"), None, list[str]()
    if path and is_record(text):
        recorded, remarks = chosen_game(read_record(path), path, args.game or 1)
        game = game_of_record(recorded, game, path)
    if isinstance(game, ConnectGame):  # it has many more spellings, and Kaggle's episodes
        position = given_moves(args, game.rules).position
        return game_for(position.rules), position.moves, None
    if not recorded:
        if args.game:
            raise InputError(f"in {game.name}, --game is for a file from `c4ppo match --record`")
        return game, read_history(game, text), None
    for remark in remarks:
        note(remark)
    return game, recorded.actions(game), recorded.chance_seed or 0
