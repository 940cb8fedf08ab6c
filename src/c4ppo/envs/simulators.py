"""From a game's name to the game, and from that to the backend that runs its rules."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, get_args

import torch

from c4ppo.envs.backends.own_game import OwnGame
from c4ppo.games.board.simulator import BoardSimulator
from c4ppo.games.connect.game import (
    CONNECT_FOUR,
    DOMINANT,
    ConnectGame,
    board_size,
    connect_x,
    require_board,
)
from c4ppo.games.connect.rules import Rules
from c4ppo.games.connect.simulator import ConnectFour
from c4ppo.games.game import Game
from c4ppo.games.planted_win import PlantedWin
from c4ppo.games.simulator import Simulator
from c4ppo.support.errors import InputError
from c4ppo.support.shell import pasteable

Backend = Literal["torch", "openspiel", "pettingzoo"]


_CPU = torch.device("cpu")


def named_game(name: str) -> Game:
    """A built-in game. Unlike `game_of` it never loads code, so it may be given a stored name."""
    if known := {game.name: game for game in (CONNECT_FOUR, DOMINANT)}.get(name.lower()):
        return known
    if written := re.fullmatch(r"c(\d{1,3})-(\d{1,3})[x\u00d7](\d{1,3})", name.strip().lower()):
        connect, rows, columns = map(int, written.groups())
        game = connect_x(rows, columns, connect)
        if Rules.fits(rows, columns, connect):
            return game
        name = str(game.openspiel_name)
    from c4ppo.envs.backends.openspiel import describe

    game = describe(name)
    size = board_size(game.openspiel_name)
    return connect_x(*size) if size else game


def choose_backend(game: Game, backend: Backend | None) -> Backend:
    """The backend that was asked for, or else the fastest that has the game."""
    if game.factory:
        own: Backend = "torch" if game.is_batched else "openspiel"
        own = "pettingzoo" if game.is_pettingzoo else own
        if backend not in (None, own):
            raise InputError(f"this game of your own runs on the {own} backend, not on {backend}")
        return own
    if game.own_rules:
        raise InputError(
            f"only your own code can play {game.name}, and files hold no code: add --env-id "
            f"{pasteable(game.source or 'FILE.py:NAME')} or, from Python, pass the function "
            "that makes it, as env_id or env"
        )
    backend = backend or ("torch" if game.has_columns else "openspiel")
    if backend not in get_args(Backend):
        raise InputError(f"unknown backend {backend!r}: use {', '.join(get_args(Backend))}")
    if backend == "torch":
        require_board(game, "the torch backend")
    if backend == "pettingzoo" and (game.has_chance or game.has_hidden_information):
        raise InputError(f"{game.name} has chance or hidden information: use the openspiel backend")
    return backend


def simulator_of(
    game: Game, device: torch.device = _CPU, backend: Backend | None = None
) -> Simulator:
    """What runs the game's rules: by default, the fastest backend that can also draw it."""
    backend = choose_backend(game, backend)
    if game.board and game.factory:
        return BoardSimulator(game, device)
    if game.is_batched and game.factory:
        return OwnGame(game, game.factory(), device)
    if backend == "torch":
        return _with_planted_win(ConnectFour(game, require_board(game, backend), device))
    if backend == "pettingzoo":
        return aec_simulator(game, game.factory, device)
    from c4ppo.envs.backends.openspiel import OpenSpielGame

    if game.factory:
        return OpenSpielGame(game, device, game.factory())
    # A stored game may have the length that OpenSpiel declares, where that is too short.
    game = replace(game, max_moves=named_game(str(game.openspiel_name)).max_moves)
    return _with_planted_win(OpenSpielGame(game, device))


def aec_simulator(game: Game, factory: Callable[[], Any] | None, device: torch.device) -> Simulator:
    from c4ppo.envs.backends.aec_game import AecGame
    from c4ppo.envs.backends.pettingzoo import shimmy_env

    return _with_planted_win(AecGame(game, factory or partial(shimmy_env, game), device))


def _with_planted_win(simulator: Simulator) -> Simulator:
    game = simulator.game
    if isinstance(game, ConnectGame) and game.dominant_sequence and not game.own_rules:
        return PlantedWin(simulator, game.dominant_sequence)
    return simulator
