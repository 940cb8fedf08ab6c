"""A PettingZoo `ParallelEnv`, in which both players move at once, as a game of turns."""

import warnings
from typing import Any

from pettingzoo import ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper


def in_turns(env: Any) -> Any:
    """A `ParallelEnv` as an AEC environment with hidden information. Any other stays as it is.

    The first player's action is held back until the second has chosen, so no observation shows it.
    """
    if not isinstance(env, ParallelEnv):
        return env
    env.metadata = getattr(env, "metadata", {})  # the wrapper needs it, and a user's may lack it
    # Not `parallel_to_aec`: that undoes `aec_to_parallel`, and the game inside may show the action.
    with warnings.catch_warnings(action="ignore"):  # about a missing `render_mode`
        turns = parallel_to_aec_wrapper(env)
    turns.metadata = {"name": type(env).__name__} | turns.metadata | {"hidden_information": True}
    return turns
