"""Play against an agent, by default pretrained, in the terminal or the browser."""

import argparse
import socket
import sys
from contextlib import redirect_stdout, suppress

import torch

from c4ppo.agents.players.grammar import built_in_player, load_player
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.reference import PerfectPlayer
from c4ppo.agents.weights_files import PRETRAINED
from c4ppo.apps.cli.output import print_json
from c4ppo.apps.cli.parsing import Parser, at_most
from c4ppo.apps.cli.terminal import TerminalGame
from c4ppo.envs.notation import writer_for
from c4ppo.evaluation.opinions import game_to_play
from c4ppo.games.game import SEATS, Game
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded
from c4ppo.support.settings import Whole


def add_arguments(parser: Parser) -> None:
    parser.add_player(nargs="?")
    parser.add_option("--seat", SEATS, "first", "yours")
    parser.add_option("--seed", Whole, None, "for an opponent that draws its moves")
    parser.add_game()
    parser.add_argument("--web", action="store_true", help="serve a page to play on")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    parser.add_option("--port", at_most(65535), 8000, "0 takes a free one")


def run(args: argparse.Namespace) -> None:
    name = args.player or PRETRAINED
    player = load_player(name, args.network) if args.player else built_in_player(name)
    seat, generator = SEATS.index(args.seat), seeded(args.seed)
    game = game_to_play(player, args.env_id)
    if isinstance(player, PerfectPlayer) and game.extras.require_solver:
        game.extras.require_solver("the perfect player")
    if args.web:
        _serve(args, name, player, game, generator)
        return
    played = TerminalGame(game, player, seat, generator)
    with redirect_stdout(sys.stderr if args.json else sys.stdout):
        played.play()
    moves = writer_for(game)(played.history)
    if args.json:
        print_json({"moves": moves, "result": played.payoff})
    elif moves and (played.payoff is not None or not game.has_hidden_information):
        print(f"The game: {moves}")


def _serve(
    args: argparse.Namespace, name: str, player: Player, game: Game, generator: torch.Generator
) -> None:
    from c4ppo.apps.web import opponents, server  # FastAPI is slow to import

    offered = opponents.offered(name, player, args.network)
    app = server.make_app(game, offered, SEATS.index(args.seat), args.host, generator)
    with _listen(args.host, args.port) as listener, suppress(KeyboardInterrupt):
        url = f"http://{args.host}:{listener.getsockname()[1]}/"
        print_json({"url": url}) if args.json else print(f"Play at {url} (Ctrl-C stops it)")
        sys.stdout.flush()
        server.serve(app, listener)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        raise InputError(f"{error.strerror}: choose another --port or --host") from None
