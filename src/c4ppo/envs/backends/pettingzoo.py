"""PettingZoo AEC environments: OpenSpiel's through shimmy and supersuit, or a user's own."""

import copy
import io
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from math import prod
from typing import Any

import numpy as np
import pyspiel
from pettingzoo import AECEnv, ParallelEnv
from shimmy.openspiel_compatibility import OpenSpielCompatibilityV0

from c4ppo.envs.aec_view import AecView, plain_view
from c4ppo.envs.backends import aec_spaces, aec_steps
from c4ppo.envs.backends.aec_metadata import DEFAULT_MAX_MOVES, declared_by
from c4ppo.envs.backends.aec_spaces import MAIN_KEY, MASK, Part, Shape
from c4ppo.envs.backends.openspiel_names import load_rules
from c4ppo.games.game import Game
from c4ppo.games.multi_discrete import MAX_COMBINATIONS
from c4ppo.support.errors import InputError


class _Shimmy(OpenSpielCompatibilityV0):
    def observe(self, agent: str) -> np.ndarray:
        """Read the state itself, since shimmy's copy lacks the move that ended the game."""
        tensor = self.game_state.observation_tensor(self.agent_name_id_mapping[agent])
        return np.reshape(tensor, self.observation_space(agent).shape or ())


def shimmy_env(game: Game) -> AECEnv:
    # Given a loaded game instead of a name and a config, shimmy drops its parameters on reset.
    load_rules(game.openspiel_name)  # which registers a game that is written in Python
    parameters = pyspiel.game_parameters_from_string(game.openspiel_name)
    env = _Shimmy(game_name=parameters.pop("name"), config=parameters)
    if not find_spec("supersuit"):  # it has no wheels here, and `SerialGame` flattens too
        return env
    import supersuit

    return supersuit.flatten_v0(supersuit.dtype_v0(env, np.float32))


def describe(env: AECEnv) -> Game:
    """The game that an environment plays. Ours in a user's wrapper keeps only its board."""
    if view := _view_of_same_board(env):
        if view.batch.opening_moves:
            raise InputError("give opening_moves to make_env, not to the make_aec_env inside it")
        game = view.batch.game
        if plain_view(env):
            return game
        name, limit = f"{game.name} under your own rules", declared_by(env).max_moves
        return replace(game, name=name, own_rules=True, max_moves=limit or game.max_moves)
    name = getattr(env, "metadata", {}).get("name", type(env).__name__)
    if isinstance(env, AECEnv) and len(env.possible_agents) != 2:
        raise InputError(f"c4ppo can't play {name}, which is not for two players")
    if not isinstance(env, AECEnv):
        raise InputError(
            f"{name} is not a PettingZoo AEC environment or ParallelEnv for two players"
        )
    _warn_of_unread_parts(env, name)
    shapes = {aec_spaces.observed_shape(observed_parts(env, a)) for a in env.possible_agents}
    shape = shapes.pop() if len(shapes) == 1 else (max(map(prod, shapes)),)
    limit = declared_by(env).max_moves or DEFAULT_MAX_MOVES
    game = Game(name, None, shape, 0, limit, own_rules=True)
    return _with_actions(game, _action_sizes(env, name))


def _with_actions(game: Game, sizes: Shape) -> Game:
    return replace(game, num_actions=prod(sizes), action_parts=sizes if len(sizes) > 1 else ())


def _action_sizes(env: AECEnv, name: str) -> Shape:
    """Large enough for both players. The mask keeps each to its own space."""
    first, second = (aec_spaces.action_sizes(env.action_space(a)) for a in env.possible_agents)
    if not (first and second):
        raise InputError(f"{name} needs a Discrete or MultiDiscrete action space")
    if len(first) != len(second):
        raise InputError(
            f"the players' actions in {name} need equally many parts, not {first} and {second}"
        )
    sizes = tuple(map(max, first, second))
    if prod(sizes) > MAX_COMBINATIONS:
        raise InputError(f"{name} has {prod(sizes):,} actions: the limit is {MAX_COMBINATIONS:,}")
    return sizes


def observed_parts(env: AECEnv, agent: str) -> list[Part]:
    """The parts of this player's observations that a network gets."""
    parts = [part for part in _chosen_parts(env, agent) if part.is_numeric]
    if not parts:
        raise InputError(f"observations need arrays or numbers, not {env.observation_space(agent)}")
    return parts


def _chosen_parts(env: AECEnv, agent: str) -> list[Part]:
    parts = aec_spaces.parts_of(env.observation_space(agent))
    if (keys := declared_by(env).observation_keys) is None:
        return parts
    if unknown := set(keys) - {part.path[0] for part in parts if part.path}:
        raise InputError(f'metadata["observation_keys"] has {min(unknown)!r}, unlike observations')
    return [part for part in parts if part.path[0] in keys]


def _warn_of_unread_parts(env: AECEnv, name: str) -> None:
    parts = [part for agent in env.possible_agents for part in _chosen_parts(env, agent)]
    unread = {"/".join(map(str, p.path)) for p in parts if p.path and not p.is_numeric}
    env.reset(seed=0)
    space, view = env.observation_space(env.agent_selection), env.observe(env.agent_selection)
    if isinstance(view, dict):
        unread |= set(map(str, view.keys() - {MASK, MAIN_KEY, *getattr(space, "spaces", ())}))
    if unread:
        warnings.warn(
            f"the network does not see {', '.join(sorted(unread))} in the observations of {name}, "
            "since it reads only the arrays and numbers that the observation space declares",
            stacklevel=1,
        )


def main_part_of(game: Game, env: AECEnv) -> Game:
    """The game with only the key `observation`, and only the first player's actions.

    `AecBoard` plays it by cutting off the rest, which comes after these.
    """
    agent = env.possible_agents[0]
    main = [part for part in observed_parts(env, agent) if part.path == (MAIN_KEY,)]
    game = replace(game, board_shape=main[0].shape) if main else game
    return _with_actions(game, aec_spaces.action_sizes(env.action_space(agent)))


def _view_of_same_board(env: AECEnv) -> AecView | None:
    """The environment of `make_aec_env` inside `env`, if no wrapper has changed its spaces."""
    view = getattr(env, "unwrapped", None)
    if not isinstance(view, AecView):
        return None
    agent, own_agent = view.possible_agents[0], env.possible_agents[0]
    same_shape = env.observation_space(own_agent).shape == view.observation_space(agent).shape
    return view if same_shape and env.action_space(own_agent) == view.action_space(agent) else None


class AecBoard:
    """One environment, as a game between two seats.

    Attributes:
        rewards: What the last move paid, as the environment tells it.
        seed: That of the present game.
        moves: Those made in it.
    """

    def __init__(self, env: AECEnv, game: Game, seed: int) -> None:
        self._env, self._game = env, game
        self._sizes = game.action_parts or (game.num_actions,)
        self._parts = {agent: observed_parts(env, agent) for agent in env.possible_agents}
        self._actions = {agent: env.action_space(agent) for agent in env.possible_agents}
        spaces = [*self._actions.values(), *map(env.observation_space, env.possible_agents)]
        self._unchanging = {id(space): space for space in spaces}  # which are slow to copy
        env.reset(seed=seed)
        self.restart(seed)

    def restart(self, seed: int) -> None:
        env, has_chance = self._env, self._game.has_chance
        env.reset(seed=seed) if has_chance else env.reset()
        first = env.possible_agents[0] if has_chance else env.agent_selection
        self._seats = sorted(env.possible_agents, key=lambda agent: agent != first)
        self.seat, self.seed, self._is_over = self._seats.index(env.agent_selection), seed, False
        self.moves: tuple[int, ...] = ()
        self._last_views: list[np.ndarray] = []

    def play(self, action: int) -> tuple[float, bool]:
        if self._is_over:  # stored moves, which ended later under an earlier reading of the game
            return 0.0, True
        env, game, agents, mover = self._env, self._game, self._seats, self.seat
        own_action = aec_spaces.action_in(self._actions[agents[mover]], action, self._sizes)
        self.rewards = aec_steps.take_step(env, own_action, agents)
        self.moves += (action,)
        self._is_over = (
            aec_steps.is_out(env, agents[mover])
            or aec_steps.is_out(env, env.agent_selection)
            or len(self.moves) >= game.max_moves
        )
        if self._is_over and aec_steps.must_leave_first(env, agents):
            self._last_views = [self.observe(seat) for seat in (0, 1)]  # one will be gone
            self.rewards = aec_steps.with_leaving_step(env, self.rewards, agents)
        self.seat = 1 - mover if self._is_over else agents.index(env.agent_selection)
        paid = self.rewards.in_last if game.pays_in_last else self.rewards.listed
        names_winner = game.names_winner and self._is_over
        return aec_steps.payoff_of(paid[mover], paid[1 - mover], names_winner), self._is_over

    def legal(self) -> np.ndarray:
        if self._is_over:
            return np.ones(self._game.num_actions, bool)
        agent = self._seats[self.seat]
        legal = aec_spaces.legal_actions(
            _mask_of(self._env, agent), self._actions[agent], self._sizes
        )
        if not np.count_nonzero(legal):
            raise InputError(
                f"{agent} has no legal move in {self._game.name} after {len(self.moves)} moves, "
                "though the game is not over: end it, or give the player a pass"
            )
        return legal

    def observe(self, seat: int) -> np.ndarray:
        if self._last_views:
            return self._last_views[seat]
        agent = self._seats[seat]
        view = aec_spaces.flat_observation(self._env.observe(agent), self._parts[agent])
        # This also cuts off the seat's one-hot, which `make_aec_env` has appended.
        return aec_spaces.fitted(view, (prod(self._game.board_shape),))

    def render(self) -> Any:
        """What the environment's `render` returns or prints, if it has one."""
        if type(self._env.unwrapped).render in (AECEnv.render, ParallelEnv.render):
            return None
        with redirect_stdout(printed := io.StringIO()), warnings.catch_warnings(action="ignore"):
            drawn = self._env.render()
        return printed.getvalue() or None if drawn is None else drawn

    def deep_copy(self) -> "AecBoard":
        twin = copy.copy(self)
        twin._env = copy.deepcopy(self._env, dict(self._unchanging))
        return twin


def _mask_of(env: AECEnv, agent: str) -> Any:
    """From the player's info, or else from its observation. `None` if neither has one."""
    if (mask := env.infos.get(agent, {}).get(MASK)) is not None:
        return mask
    view = env.observe(agent)
    return view.get(MASK) if isinstance(view, dict) else None
