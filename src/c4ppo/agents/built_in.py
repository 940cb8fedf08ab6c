"""What the built-in networks share, and whether one is still exactly what its name says.

Kernels, the search, the exports and weights files all stand in for a network by its name. They
would pass over whatever a user has done to it since, so each of them asks here first.
"""

import os
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from c4ppo.support.checked_once import checked_once

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_MARKS_OF_A_USER = (*_HOOKS, "_compiled_call_impl")
_OUR_CODE = (f"{Path(__file__).parents[1]}{os.sep}", f"{Path(torch.__file__).parent}{os.sep}")
_ENTRY_POINTS = (
    "forward",
    "__call__",
    "run_network",
    "compute_features",
    "predict",
    "infer",
    "in_torch",
)


class BuiltInNetwork(nn.Module):
    """A network that remembers how it was built. Its constructor ends by calling `seal`."""

    options: dict[str, Any]
    """The arguments that a file must hold, beside the game, to build it again."""

    temperature: float | None = None
    """If its logits are its own values of the moves, what it divides those by. Its `forward` then
    also takes a mask of the rows whose logits are needed."""

    adam_epsilon = 1e-5

    def seal(self, **options: Any) -> None:
        self.options, self.built_as = options, _blueprint(list(self.modules()))

    def is_same_in_any_batch(self) -> bool:
        """Whether a position's outputs have the same bits whatever else is in its batch."""
        return False

    def evaluator(self) -> Any:
        """If it can run without torch: a function from rows of a state to logits and values."""
        return None


def output_layer(layer: nn.Linear) -> nn.Linear:
    """A layer whose outputs start near zero: a uniform policy and an even game."""
    with torch.no_grad():
        layer.weight *= 0.05
        layer.bias.zero_()
    return layer


@checked_once("layers")
def is_exactly_built_in(module: nn.Module) -> bool:
    """Whether a network, or the agent around one, computes what the built-in network does."""
    network = getattr(module, "network", module)
    if not isinstance(network, BuiltInNetwork):
        return False
    if any(getattr(nn.modules.module, f"_global{hooks}") for hooks in _HOOKS):
        return False
    layers, features = list(network.modules()), getattr(network, "features", None)
    parts = [module, *layers] if features is None else [module, *layers, features]
    return not any(map(_runs_own_code, parts)) and _blueprint(layers) == network.built_as


def _runs_own_code(thing: object) -> bool:
    """Whether a user has hooked it, or replaced a method on it or on its class."""
    own = getattr(thing, "__dict__", {})
    kind: Any = type(thing)
    methods, entry_points = _methods_of(kind)
    if any(map(own.get, _MARKS_OF_A_USER)) or not methods.isdisjoint(own):
        return True
    return not all(_is_ours(getattr(kind, name)) for name in entry_points)


def _blueprint(layers: list[nn.Module]) -> list[object]:
    """All that decides a network's outputs, but for the weights that a file holds."""
    parts: list[object] = [getattr(layers[0], "features", None)]
    for layer in layers:
        own = vars(layer)  # torch's iterators would take longer than a small forward pass
        options = [own.get(name) for name in getattr(type(layer), "__constants__", ())]
        shapes = [(type(w), w.dtype, w.shape) for w in own["_parameters"].values() if w is not None]
        buffers = [t.cpu().view(torch.uint8) for t in own["_buffers"].values() if not t.is_meta]
        tables = [zlib.crc32(buffer.numpy().tobytes()) for buffer in buffers]
        parts.append((type(layer), options, shapes, tables))
    return parts


@cache
def _methods_of(kind: Any) -> tuple[set[str], set[str]]:
    names = (name for base in kind.__mro__ for name in vars(base))
    methods = {name for name in names if callable(getattr(kind, name, None))}
    return methods, methods & {*_ENTRY_POINTS}


def _is_ours(method: object) -> bool:
    """By where its code was written, since a wrapper can copy its name and its module."""
    code = getattr(method, "__code__", None)
    return code is not None and code.co_filename.startswith(_OUR_CODE)
