"""A PettingZoo `ParallelEnv`, in which both players move at once, as a game of turns."""

import warnings
from typing import Any

from pettingzoo import ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import BaseParallelWrapper

from c4ppo.support.errors import InputError


def in_turns(env: Any) -> Any:
    """A `ParallelEnv` as an AEC environment with hidden information. Any other stays as it is.

    The first player's action is held back until the second has chosen, so no observation shows it.
    """
    if not isinstance(env, ParallelEnv):
        return env
    if not hasattr(env, "possible_agents"):
        raise InputError(
            f"{type(env).__name__} needs possible_agents, the names of its two players"
        )
    env.metadata = getattr(env, "metadata", {})  # the wrapper needs it, and a user's may lack it
    # Not `parallel_to_aec`: that undoes `aec_to_parallel`, and the game inside may show the action.
    with warnings.catch_warnings(action="ignore"):  # about a missing `render_mode`
        turns = parallel_to_aec_wrapper(_Checked(env))
    turns.metadata = {"name": type(env).__name__} | turns.metadata | {"hidden_information": True}
    return turns


class _Checked(BaseParallelWrapper):
    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        """It gives each agent an info. PettingZoo would too, but with a warning for every game."""
        result = self.env.reset(seed=seed, options=options)
        if not isinstance(result, tuple) or len(result) != 2:
            name = type(self.env).__name__
            raise InputError(f"{name}.reset must return two dicts: the observations and the infos")
        observations, infos = result[0], result[1] or {}
        return observations, {agent: infos.get(agent, infos) for agent in self.env.agents}

    def step(self, actions: Any) -> Any:
        """With a copy. A game that kept the dict would show the next choice as it is entered."""
        return self.env.step(dict(actions))
