"""A PettingZoo player's observations, actions and masks, as flat arrays and indices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces

from c4ppo.games.multi_discrete import joint_mask
from c4ppo.support.errors import InputError

MASK, MAIN_KEY = "action_mask", "observation"
Shape = tuple[int, ...]


@dataclass
class Part:
    """An observation, or a piece of one that is neither a `Dict` nor a `Tuple`."""

    path: tuple[Any, ...]
    space: Any

    @property
    def is_numeric(self) -> bool:
        kinds = spaces.Box, spaces.MultiBinary, spaces.MultiDiscrete, spaces.Discrete
        return isinstance(self.space, kinds)

    @cached_property
    def is_one_hot(self) -> bool:
        return isinstance(self.space, spaces.Discrete)

    @cached_property
    def shape(self) -> Shape:
        return (int(self.space.n),) if self.is_one_hot else tuple(self.space.shape) or (1,)


def parts_of(space: Any, path: tuple[Any, ...] = ()) -> list[Part]:
    """All but the mask: first the key `observation`, and then the others in alphabetical order."""
    keys: Any
    if isinstance(space, spaces.Dict):
        keys = sorted(space.spaces.keys() - {MASK}, key=lambda key: (key != MAIN_KEY, str(key)))
    elif isinstance(space, spaces.Tuple):
        keys = range(len(space))
    else:
        return [Part(path, space)]
    return [part for key in keys for part in parts_of(space.spaces[key], (*path, key))]


def observed_shape(parts: Sequence[Part]) -> Shape:
    """A single part keeps its shape. Several are flattened and joined."""
    return parts[0].shape if len(parts) == 1 else (sum(prod(part.shape) for part in parts),)


def flat_observation(view: Any, parts: Sequence[Part]) -> np.ndarray:
    pieces = [_flat_part(view, part) for part in parts]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _flat_part(view: Any, part: Part) -> np.ndarray:
    # Some games add the mask to an observation without declaring a `Dict`, or the reverse.
    if isinstance(view, dict):
        for key in part.path or (MAIN_KEY,):
            view = view[key]
    elif part.path and isinstance(view, tuple | list):
        for key in part.path:
            view = view[key]
    if part.is_one_hot:
        view = spaces.flatten(part.space, view)
    values = np.array(view, np.float32).ravel()
    if len(values) != prod(part.shape):
        raise InputError(
            f"an observation has the shape {np.shape(view)}, where its space has {part.shape}"
        )
    return values


def action_sizes(space: spaces.Space) -> Shape:
    """How many choices each part of an action has. Empty for a space that is not discrete."""
    if isinstance(space, spaces.Discrete):
        return (int(space.n),)
    return tuple(space.nvec.ravel().tolist()) if isinstance(space, spaces.MultiDiscrete) else ()


def action_in(space: Any, index: int, sizes: Shape) -> Any:
    """The action to pass to `step`, for an index into all the combinations of `sizes`."""
    if isinstance(space, spaces.Discrete):
        return int(space.start) + index
    return space.start + np.reshape(np.unravel_index(index, sizes), space.nvec.shape)


def legal_actions(mask: Any, space: spaces.Space, sizes: Shape) -> np.ndarray:
    """A flat mask over the game's `sizes`, which may be larger than this player's own."""
    own = action_sizes(space)
    if mask is None:
        table = np.ones(own, bool)
    elif not isinstance(space, spaces.Discrete):
        table = joint_mask(mask, own).reshape(own)
    else:
        table = np.asarray(mask).ravel()
        if len(table) not in (own[0], sizes[0]) or table.dtype == object:
            raise InputError(f"the action_mask needs {own[0]} values, and has {len(table)}")
        table = table[: own[0]]
    if np.count_nonzero(table < 0):
        raise InputError("the action_mask must be 1 for a legal action and 0 for any other")
    return fitted(table > 0, sizes).ravel()


def fitted(array: np.ndarray, shape: Shape) -> np.ndarray:
    """The array cut to this shape, or filled up with zeros."""
    if array.shape == shape:
        return array
    shared = tuple(slice(min(sides)) for sides in zip(array.shape, shape, strict=True))
    result = np.zeros(shape, array.dtype)
    result[shared] = array[shared]
    return result
