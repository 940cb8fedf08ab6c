"""Making environments. OpenSpiel and PettingZoo are imported only where they are asked for."""

import re
import shlex
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

import torch

from c4ppo.envs.backends.bitboards import TorchBoards
from c4ppo.envs.backends.boards import Boards
from c4ppo.envs.backends.serial import SerialBoards
from c4ppo.envs.env import Env
from c4ppo.envs.openings import OpeningSupply
from c4ppo.envs.wrappers.agent_indicator import AgentIndicator
from c4ppo.envs.wrappers.dominant import DominantSequence
from c4ppo.envs.wrappers.illegal_moves import ILLEGAL_MOVE_WRAPPERS, IllegalMoves
from c4ppo.games.connect.game import (
    CONNECT_FOUR,
    DOMINANT,
    ConnectGame,
    connect_x,
    read_sequence,
    require_board,
    with_sequence,
)
from c4ppo.games.connect.rules import STANDARD, Rules
from c4ppo.games.game import Game, write_moves
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import is_reference, load_code, name_of, reference_to, running
from c4ppo.support.seeding import derive_seed, seeded
from c4ppo.support.settings import whole

if TYPE_CHECKING:
    from pettingzoo import AECEnv

Backend = Literal["torch", "openspiel", "pettingzoo"]


GameLike: TypeAlias = "str | Game | Env | AECEnv | Callable[[], AECEnv]"
"""A game's name, an environment of it, or a function that makes one."""


def game_of(source: GameLike) -> Game:
    if isinstance(source, Game):
        return source
    if isinstance(source, str):
        return _named_game(source)
    if callable(source):
        return _made_by(source)
    return as_env(source).game


@lru_cache(maxsize=16)
def _made_by(factory: Callable[[], "AECEnv"]) -> Game:
    from c4ppo.envs.backends.pettingzoo import describe
    from c4ppo.envs.backends.traits import with_traits

    with running(f"the game {name_of(factory)}"):
        if not (game := describe(env := factory())).own_rules:
            return game
        return replace(with_traits(game, env), factory=factory, source=reference_to(factory))


def game_for_weights(game: Game, *trained_on: Game) -> Game:
    """The game, or that part of a user's game to which stored networks were limited."""
    narrower = [stored for stored in trained_on if not stored.shares_board(game)]
    if not (narrower and game.factory and narrower[0].name == game.name):
        return game
    from c4ppo.envs.backends.pettingzoo import main_part_of

    if not narrower[0].shares_board(part := main_part_of(game, game.factory())):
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
    return _named_game(str(stored.openspiel_name))  # the run's own reading of its typed name


def typed_game(env_id: GameLike) -> GameLike:
    """A game as the user has given it, which may be `FILE.py:NAME`. A stored name never may."""
    return load_code(env_id) if is_reference(env_id) else env_id


def _named_game(name: str) -> Game:
    if known := {game.name: game for game in (CONNECT_FOUR, DOMINANT)}.get(name.lower()):
        return known
    if written := re.fullmatch(r"c(\d{1,3})-(\d{1,3})[x\u00d7](\d{1,3})", name.strip().lower()):
        connect, rows, columns = map(int, written.groups())
        game = connect_x(rows, columns, connect)
        if Rules.fits(rows, columns, connect):
            return game
        name = str(game.openspiel_name)
    from c4ppo.envs.backends.openspiel import describe

    return describe(name)


def find_game(env_id: GameLike, dominant_sequence: str | Sequence[int] | None = None) -> Game:
    """`game_of`, with another sequence of columns from 1: `"237"` or `[2, 3, 7]`."""
    game = game_of(env_id)
    return game if dominant_sequence is None else with_sequence(game, dominant_sequence)


def written_sequence(columns: object) -> str:
    return write_moves(read_sequence(columns), STANDARD.columns)


def choose_backend(game: Game, backend: Backend | None) -> Backend:
    """The backend that was asked for, or else the fastest that has the game."""
    if game.factory:
        if backend not in (None, "pettingzoo"):
            raise InputError(f"a game of your own runs on the pettingzoo backend, not on {backend}")
        return "pettingzoo"
    if game.own_rules:
        raise InputError(
            f"only your own code can play {game.name}, and files hold no code: add --env-id "
            f"{shlex.quote(game.source or 'FILE.py:NAME')} or, from Python, pass the function "
            "that makes it, as env_id or env"
        )
    backend = backend or ("torch" if game.has_columns else "openspiel")
    if backend not in get_args(Backend):
        raise InputError(f"unknown backend {backend!r}: use {', '.join(get_args(Backend))}")
    if backend == "torch":
        require_board(game, "the torch backend")
    if backend == "pettingzoo" and (game.has_chance or game.hides):
        raise InputError(f"{game.name} has chance or hidden information: use the openspiel backend")
    return backend


def make_boards(
    game: Game, count: int, device: torch.device, backend: Backend | None = None
) -> Boards:
    backend = choose_backend(game, backend)
    if backend == "torch":
        return TorchBoards(require_board(game, "the torch backend"), count, device)
    if backend == "openspiel":
        from c4ppo.envs.backends.game_tree import TreeBoards, tree_of
        from c4ppo.envs.backends.openspiel import openspiel_boards

        # Where nothing is hidden, a search needs OpenSpiel's own states.
        if game.hides and (tree := tree_of(game)):
            return TreeBoards(tree, game.num_actions, count, device)
        return SerialBoards(openspiel_boards(game, count), device, game.name)
    from c4ppo.envs.backends.pettingzoo import shimmy_env

    return _aec_boards(game, partial(shimmy_env, game), count, device, seed=0)


def _aec_boards(
    game: Game, new_aec_env: Callable[[], "AECEnv"], count: int, device: torch.device, seed: int
) -> Boards:
    from c4ppo.envs.backends.pettingzoo import AecBoard

    seeds = [derive_seed(seed, index) % 2**31 for index in range(count)]
    with running(f"the game {name_of(new_aec_env)}"):
        envs = [new_aec_env() for _ in seeds]
        if len({id(env.unwrapped) for env in envs}) < count:
            raise InputError("the function that makes your game must return a new one each time")
        boards = [AecBoard(env, game, seed) for env, seed in zip(envs, seeds, strict=True)]
        return SerialBoards(boards, device, name_of(new_aec_env))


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
            game such as `tic_tac_toe`, or a function that makes a PettingZoo AEC environment.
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
    device = torch.device(device)
    generator = seeded(seed, device)
    scratch: Callable[[int], Boards]
    game = find_game(env_id, dominant_sequence)
    if game.openspiel_name and not (game.has_columns or game.own_rules):
        # A stored game may have the length that OpenSpiel declares, where that is too short.
        game = replace(game, max_moves=_named_game(game.openspiel_name).max_moves)
    factory = env_id if callable(env_id) else game.factory
    if factory and (game.own_rules or not game.has_chance):  # or else OpenSpiel's states are needed
        if backend not in (None, "pettingzoo") or dominant_sequence is not None:
            raise InputError("an AEC environment takes no other backend or dominant_sequence")
        scratch = partial(_aec_boards, game, factory, device=device, seed=generator.initial_seed())
        boards = scratch(num_envs)
    else:
        scratch = partial(make_boards, game, device=device)
        boards = make_boards(game, num_envs, device, backend)
    longest = min(opening_moves, game.max_moves) if game.allows_openings else 0
    openings = OpeningSupply(scratch, longest, num_envs, generator, device)
    wrappers = [ILLEGAL_MOVE_WRAPPERS[illegal_moves](), AgentIndicator()]
    if isinstance(game, ConnectGame) and game.dominant_sequence and not game.own_rules:
        wrappers.append(DominantSequence(game.dominant_sequence))
    return Env(game, boards, num_envs, openings, wrappers, generator, device)


def make_aec_env(
    env_id: str = "c4",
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
        backend="openspiel" if game.has_chance or game.hides else "pettingzoo",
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
