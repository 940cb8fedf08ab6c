"""PettingZoo AEC environments: OpenSpiel's through shimmy and supersuit, or a user's own."""

from dataclasses import replace
from importlib.util import find_spec
from math import prod
from typing import Any

import numpy as np
import pyspiel
from gymnasium import spaces
from numpy.typing import ArrayLike
from pettingzoo import AECEnv, ParallelEnv
from shimmy.openspiel_compatibility import OpenSpielCompatibilityV0

from c4ppo.envs.aec_view import AecView, plain_view
from c4ppo.envs.backends.openspiel_names import load_rules
from c4ppo.games.game import Game
from c4ppo.games.multi_discrete import MAX_COMBINATIONS, joint_mask
from c4ppo.support.errors import InputError

MAX_MOVES = 1000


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
    if not find_spec("supersuit"):  # it has no wheels here, and `SerialBoards` flattens too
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
        return replace(game, name=f"{game.name} under your own rules", own_rules=True)
    name = getattr(env, "metadata", {}).get("name", type(env).__name__)
    if isinstance(env, ParallelEnv):
        raise InputError(f"c4ppo can't play {name}, which has simultaneous moves")
    if isinstance(env, AECEnv) and len(env.possible_agents) != 2:
        raise InputError(f"c4ppo can't play {name}, which is not for two players")
    if not isinstance(env, AECEnv):
        raise InputError(f"{name} is not a PettingZoo AEC environment for two players")
    agent = env.possible_agents[0]
    observations, actions = env.observation_space(agent), env.action_space(agent)
    if isinstance(observations, spaces.Dict):
        observations = observations["observation"]
    sizes = _action_sizes(actions)
    if not observations.shape or not sizes:
        raise InputError(
            f"{name} needs arrays for observations and a Discrete or MultiDiscrete action space"
        )
    if prod(sizes) > MAX_COMBINATIONS:
        raise InputError(f"{name} has {prod(sizes):,} actions: the limit is {MAX_COMBINATIONS:,}")
    parts, shape = sizes if len(sizes) > 1 else (), tuple(observations.shape)
    return Game(name, None, shape, prod(sizes), MAX_MOVES, own_rules=True, action_parts=parts)


def _action_sizes(space: spaces.Space) -> tuple[int, ...]:
    if isinstance(space, spaces.MultiDiscrete):
        return tuple(space.nvec.ravel().tolist())
    return (int(space.n),) if isinstance(space, spaces.Discrete) else ()


def _view_of_same_board(env: AECEnv) -> AecView | None:
    """The environment of `make_aec_env` inside `env`, if no wrapper has changed its spaces."""
    view = getattr(env, "unwrapped", None)
    if not isinstance(view, AecView):
        return None
    agent, own_agent = view.possible_agents[0], env.possible_agents[0]
    same_shape = env.observation_space(own_agent).shape == view.observation_space(agent).shape
    return view if same_shape and env.action_space(own_agent) == view.action_space(agent) else None


def payoff_of(own: float, other: float, names_winner: bool) -> float:
    """What one player takes from the other, given both their rewards."""
    return (
        float(np.sign(own - other)) if names_winner and round(own + other, 6) else (own - other) / 2
    )


class AecBoard:
    def __init__(
        self, env: AECEnv, seed: int, *, has_chance: bool, names_winner: bool = False
    ) -> None:
        self._env, self._has_chance, self._names_winner = env, has_chance, names_winner
        self._has_indicator = _view_of_same_board(env) is not None
        self._actions = env.action_space(env.possible_agents[0])
        self._sizes = _action_sizes(self._actions)
        env.reset(seed=seed)
        self.restart(seed)

    def restart(self, seed: int) -> None:
        env = self._env
        env.reset(seed=seed) if self._has_chance else env.reset()
        first = env.possible_agents[0] if self._has_chance else env.agent_selection
        self._seats = sorted(env.possible_agents, key=lambda agent: agent != first)
        self.seat, self._moves, self.totals = self._seats.index(env.agent_selection), 0, (0.0, 0.0)

    def play(self, action: int) -> tuple[float, bool]:
        env, mover = self._env, self.seat
        env.step(self._in_own_space(action))
        self._moves += 1
        # Not `last()`: it shows one player only, and shimmy doubles the other's reward.
        paid = [float(getattr(env, "rewards", {}).get(agent, 0)) for agent in self._seats]
        self.totals = self.totals[0] + paid[0], self.totals[1] + paid[1]
        is_over = env.terminations[self._seats[mover]] or env.truncations[self._seats[mover]]
        self.seat = 1 - mover if is_over else self._seats.index(env.agent_selection)
        if self._moves >= MAX_MOVES and not is_over:
            raise InputError(f"a game of {env} passed the limit of {MAX_MOVES} moves")
        return payoff_of(paid[mover], paid[1 - mover], self._names_winner and is_over), bool(
            is_over
        )

    def legal(self) -> ArrayLike:
        agent = self._env.agent_selection
        source: Any = self._env.infos[agent]
        if "action_mask" not in source:
            source = self._env.observe(agent)
        if isinstance(source, dict) and "action_mask" in source:
            mask = source["action_mask"]
            is_multi = isinstance(self._actions, spaces.MultiDiscrete)
            return joint_mask(mask, self._sizes) if is_multi else mask
        return np.ones(prod(self._sizes))

    def observe(self, seat: int) -> ArrayLike:
        view = self._env.observe(self._seats[seat])
        view = view["observation"] if isinstance(view, dict) else view
        return view[:-2] if self._has_indicator else view

    def _in_own_space(self, action: int) -> Any:
        if not isinstance(space := self._actions, spaces.MultiDiscrete):
            return action
        return space.start + np.reshape(np.unravel_index(action, self._sizes), space.nvec.shape)
