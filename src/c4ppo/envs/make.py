"""Making environments. OpenSpiel and PettingZoo are imported only where they are asked for."""

import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

import torch

from c4ppo.envs.backends import board_game_checks, own_game_checks
from c4ppo.envs.backends.tables import Tables, TabulatedGame, tabulate
from c4ppo.envs.env import Env
from c4ppo.envs.illegal_moves import IllegalMoves
from c4ppo.envs.openings import OpeningSupply
from c4ppo.envs.simulators import Backend, aec_simulator, named_game, simulator_of
from c4ppo.envs.symmetries import check_symmetries
from c4ppo.games.batched import BatchedGame
from c4ppo.games.board.board_game import BoardGame
from c4ppo.games.connect.game import (
    read_sequence,
    with_sequence,
)
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.game import Game, write_moves
from c4ppo.support.devices import device_for_games
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import is_reference, load_code, name_of, reference_to, running
from c4ppo.support.seeding import seeded
from c4ppo.support.settings import whole

if TYPE_CHECKING:
    from pettingzoo import AECEnv

GameLike: TypeAlias = "str | Game | Env | AECEnv | Callable[[], AECEnv | BatchedGame | BoardGame]"
"""A game's name, an environment of it, a `BoardGame`, a `BatchedGame`, one of OpenSpiel's games, or
a function or `FILE.py:NAME` that makes one of those."""


def game_of(source: GameLike) -> Game:
    if isinstance(source, Game):
        return source
    if isinstance(source := as_env_id(source), str):
        return game_of(load_code(source)) if is_reference(source) else named_game(source)
    if isinstance(source, BatchedGame | BoardGame):  # it may not be hashable, but its methods are
        return _made_by(source.__call__)
    if callable(source):
        return _made_by(source)
    return as_env(source).game


def as_env_id(source: Any) -> Any:
    """A loaded game of OpenSpiel's as a name, or as a function that returns it. Else as it is."""
    if not _is_openspiel_game(source):
        return source
    from c4ppo.envs.backends.openspiel import env_id_of

    return env_id_of(source)


def _is_openspiel_game(thing: object) -> bool:
    return "pyspiel" in sys.modules and isinstance(thing, sys.modules["pyspiel"].Game)


@lru_cache(maxsize=16)
def _made_by(factory: Callable[[], Any]) -> Game:
    instance = getattr(factory, "__self__", None)
    code = instance if isinstance(instance, BatchedGame | BoardGame) else factory
    with running(f"the game {name_of(code)}"):
        made = factory()
        if isinstance(made, BoardGame):
            game = board_game_checks.describe(factory)
        elif isinstance(made, BatchedGame):
            game = own_game_checks.describe(made)
        elif _is_openspiel_game(made):
            from c4ppo.envs.backends.openspiel import describe_own

            game = describe_own(made)
        else:
            game = _aec_game(made)
    if game.own_rules:
        game = replace(game, factory=factory, source=reference_to(code))
    if game.symmetries and not game.board:
        check_symmetries(game)
    return game


def _aec_game(env: "AECEnv") -> Game:
    from c4ppo.envs.backends.parallel import in_turns
    from c4ppo.envs.backends.pettingzoo import describe
    from c4ppo.envs.backends.traits import with_traits

    env = in_turns(env)
    game = describe(env)
    return with_traits(game, env) if game.own_rules else game


def game_for_weights(game: Game, *trained_on: Game) -> Game:
    """The game, or that part of a user's game to which stored networks were limited."""
    narrower = [stored for stored in trained_on if not stored.shares_board(game)]
    if not game.is_pettingzoo or not (narrower and game.factory and narrower[0].name == game.name):
        return game
    from c4ppo.envs.backends.parallel import in_turns
    from c4ppo.envs.backends.pettingzoo import main_part_of

    if not narrower[0].shares_board(part := main_part_of(game, in_turns(game.factory()))):
        return game
    warnings.warn(
        f"these weights know only part of {game.name}, and are kept to that: the key "
        '"observation" and the first player\'s actions. A new run gets the whole game',
        stacklevel=1,
    )
    return part


def resumed_game(game: Game, stored: Game) -> Game:
    """The game with which a run goes on, given what its settings name and what it has stored."""
    if game.own_rules:
        return game_for_weights(game, stored)
    if stored.openspiel_name in (None, game.openspiel_name):
        return game
    return named_game(str(stored.openspiel_name))  # the run's own reading of its typed name


def find_game(env_id: GameLike, dominant_sequence: str | Sequence[int] | None = None) -> Game:
    """`game_of`, with another sequence of columns from 1: `"237"` or `[2, 3, 7]`."""
    game = game_of(env_id)
    return game if dominant_sequence is None else with_sequence(game, dominant_sequence)


def written_sequence(columns: object) -> str:
    return write_moves(read_sequence(columns), STANDARD.columns)


@lru_cache(maxsize=2)
def _tables_of(game: Game) -> Tables | None:
    return tabulate(simulator_of(game))


def make_env(
    env_id: GameLike = "c4",
    num_envs: int = 1,
    *,
    backend: Backend | None = None,
    seed: int | None = None,
    device: torch.device | str = "cpu",
    opening_moves: int = 0,
    illegal_moves: IllegalMoves = "mask",
    dominant_sequence: str | Sequence[int] | None = None,
) -> Env:
    """A batch of games.

    Args:
        env_id: `c4`, another board such as `c4-7x8` or `c5-6x9`, `c4-dominant`, an OpenSpiel
            game such as `tic_tac_toe`, a `BoardGame`, a `BatchedGame`, a `pyspiel.Game`, a function
            that makes a PettingZoo AEC environment or `ParallelEnv`, or `FILE.py:NAME` of your own.
        num_envs: How many boards.
        backend: By default, the fastest that has the game.
        seed: Fixes the openings, and every move that is drawn in these games.
        device: Where the tensors live.
        opening_moves: Each game starts after 0 to this many random moves. Not in `c4-dominant`.
        illegal_moves: `mask` hides them from the learner, `skip` plays a random legal move in
            their place, and `forfeit` loses the game.
        dominant_sequence: The winning columns of `c4-dominant`, from 1: `"237"` or `[2, 3, 7]`.
    """
    num_envs, opening_moves = whole("num_envs", num_envs, 1), whole("opening_moves", opening_moves)
    if illegal_moves not in get_args(IllegalMoves):
        raise InputError(f"illegal_moves must be mask, skip or forfeit, not {illegal_moves!r}")
    device, game = device_for_games(device), find_game(env_id, dominant_sequence)
    # Such a function makes one of our own AEC environments.
    if callable(env_id) and not (game.own_rules or game.has_chance):
        if backend not in (None, "pettingzoo") or dominant_sequence is not None:
            raise InputError("an AEC environment takes no other backend or dominant_sequence")
        simulator = aec_simulator(game, env_id, device)
    else:
        simulator = simulator_of(game, device, backend)
    if game.has_hidden_information and not game.own_rules and (tables := _tables_of(game)):
        simulator = TabulatedGame(simulator.game, tables, device)
    longest = min(opening_moves, game.max_moves) if game.allows_openings else 0
    scratch, generator = simulator_of(game, device) if longest else simulator, seeded(seed, device)
    openings = OpeningSupply(simulator, scratch, longest, num_envs, generator)
    return Env(simulator, num_envs, openings, illegal_moves, generator)


def make_aec_env(
    env_id: GameLike = "c4",
    *,
    seed: int | None = None,
    opening_moves: int = 0,
    illegal_moves: IllegalMoves = "skip",
    dominant_sequence: str | Sequence[int] | None = None,
) -> "AECEnv":
    """One PettingZoo AEC environment with the wrappers on. The arguments are `make_env`'s."""
    from c4ppo.envs.aec_view import AecView

    game = game_of(env_id)
    batch = make_env(
        env_id,
        backend=None
        if game.has_chance or game.has_hidden_information or game.own_rules
        else "pettingzoo",
        seed=seed,
        opening_moves=opening_moves,
        illegal_moves=illegal_moves,
        dominant_sequence=dominant_sequence,
    )
    return AecView(batch)


def as_env(env: "Env | AECEnv") -> Env:
    """A batch as it is, or an AEC environment as a batch of one that lives as long as it does."""
    if isinstance(env, Env):
        return env
    from c4ppo.envs.aec_view import plain_view

    if not hasattr(env, "possible_agents"):
        raise InputError(f"{env!r:.60} is not an environment: make one with make_env")
    if view := plain_view(env):
        return view.batch
    # Through `vars`, since a wrapper would forward the look-up to the environment inside it.
    if "_c4ppo_batch" not in vars(env):
        batch = vars(env)["_c4ppo_batch"] = make_env(lambda: env)
        batch.game = replace(batch.game, factory=None)  # one environment can't make more
    return vars(env)["_c4ppo_batch"]
