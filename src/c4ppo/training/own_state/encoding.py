"""From Python values to JSON and tensors. `decoding.py` goes back.

Numbers, strings and tensors stay as they are. Anything else becomes a list that starts with its
kind, such as `["set", [1, 2]]`.
"""

import base64
import hashlib
import io
import json
import pickle
import random
import zlib
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from c4ppo.agents.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.envs.env import Env
from c4ppo.games.game import Game
from c4ppo.support.own_code import is_users

MOST_ENTRIES = 2_000_000
"""Of one container. Saving more would take a good part of the time between two checkpoints."""
SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque)}
MAPPINGS = {kind.__name__: kind for kind in (defaultdict, Counter, OrderedDict, dict)}
GENERATORS = np.random.Generator, np.random.RandomState, random.Random, torch.Generator
_MANY_ENTRIES = 256
_OF_EVERY_MODULE = {*vars(nn.Module())} - {"training"}


def has_state(part: object) -> bool:
    names = {
        *dir(type(part)),
        *getattr(part, "__dict__", ()),
    }  # its `__getattr__` may raise anything
    return {"state_dict", "load_state_dict"} <= names


def attributes_of(thing: object) -> dict[str, Any]:
    """With those in slots, and a module's layers, weights and buffers, which torch keeps apart."""
    slots = [name for kind in type(thing).__mro__ for name in vars(kind).get("__slots__", ())]
    found = {n: getattr(thing, n) for n in slots if not n.startswith("__") and hasattr(thing, n)}
    found |= getattr(thing, "__dict__", {})
    if isinstance(thing, nn.Module):
        found = {name: value for name, value in found.items() if name not in _OF_EVERY_MODULE}
        found |= thing._modules | thing._parameters | thing._buffers
    return found


class Encoder:
    """Call it with a value.

    Attributes:
        unsaved: What it has met that a file can't hold, in words.
    """

    def __init__(self, *left_alone: object) -> None:
        """`left_alone` are saved elsewhere, such as the learner and its weights."""
        self._met = {id(thing): thing for thing in left_alone}
        self.unsaved: list[str] = []

    def __call__(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._met or isinstance(value, Game):
            return ["same"]
        if isinstance(value, bytes):
            return ["bytes", base64.b64encode(value).decode()]
        if isinstance(value, Tensor):
            if is_lazy(value):
                raise TypeError("a lazy layer has not been called yet: give the layer its sizes")
            return value.detach() if value.is_cpu else ["on the device", value.detach()]
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return [kind, torch.tensor(np.array(value))]
        if isinstance(value, tuple | frozenset):
            return self._container(value)
        self._met[id(value)] = value  # it may be shared, or hold itself
        if isinstance(value, (Mapping, *SEQUENCES.values())):
            return self._container(value)
        return self._object(value)

    def _container(self, value: Any) -> Any:
        if len(value) > MOST_ENTRIES:
            return self._unsaved(f"more than the limit of {MOST_ENTRIES:,} entries", len(value))
        kinds = MAPPINGS | {"dict": Mapping} if isinstance(value, Mapping) else SEQUENCES
        kind = next(name for name, base in kinds.items() if isinstance(value, base))
        if isinstance(value, Mapping):
            entries = [[self(key), self(entry)] for key, entry in value.items()]
        else:
            entries = list(map(self, value))
        node: list[Any] = [kind, entries]
        if isinstance(value, defaultdict):
            node.append(getattr(value.default_factory, "__name__", None))
        elif isinstance(value, deque):
            node.append(value.maxlen)
        elif hasattr(type(value), "_fields"):
            node.append(type(value).__name__)
        if len(entries) > _MANY_ENTRIES:  # a file's header, where JSON goes, is limited to 100 MB
            with suppress(TypeError):  # it has tensors
                packed = zlib.compress(json.dumps(node).encode(), 1)
                return ["packed", torch.frombuffer(bytearray(packed), dtype=torch.uint8)]
        return node

    def _object(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, Agent):
            return ["same"] if id(value.network) in self._met else ["agent", value.to_tree()]
        if isinstance(value, nn.Module):
            return ["module", self(dict(value.state_dict())), self._beside_weights(value)]
        if isinstance(value, GENERATORS):
            return ["generator", kind.__module__.partition(".")[0], self(_state_of(value))]
        if isinstance(value, RolloutData):
            return ["rollout", self(value.to_dict())]
        if isinstance(value, Env):
            return ["games", self(value.state_dict())]
        if has_state(value):
            return ["stateful", self(value.state_dict())]
        is_plain = is_users(kind) or isinstance(value, SimpleNamespace)
        is_record = is_dataclass(kind) and not kind.__dataclass_params__.frozen  # type: ignore[attr-defined]
        if (is_plain or is_record) and not isinstance(value, Enum):
            attributes = {name: self(part) for name, part in attributes_of(value).items()}
            return ["object", kind.__name__, attributes]
        if callable(value) and hasattr(value, "__name__"):  # code, which no checkpoint holds
            return ["same"]
        return self._unsaved(f"an object of the class {kind.__name__}", _trace_of(value))

    def _beside_weights(self, module: nn.Module) -> dict[str, Any]:
        """What the user's own layers keep outside their `state_dict`, such as a counter."""
        weights = module.state_dict()
        return {
            path: {
                name: self(part)
                for name, part in attributes_of(layer).items()
                if f"{path}.{name}".lstrip(".") not in weights and not isinstance(part, nn.Module)
            }
            for path, layer in module.named_modules()
            if is_users(type(layer))
        }

    def _unsaved(self, what: str, trace: object) -> Any:
        self.unsaved.append(what)
        return ["unsaved", trace]


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _trace_of(value: object) -> str:
    """Text that differs once the value has changed, as far as that can be told from outside."""
    try:
        return hashlib.sha256(pickle.dumps(value)).hexdigest()  # which is never loaded
    except Exception:
        moves_on = isinstance(value, Iterator) and not isinstance(value, io.IOBase)
        return str(random.SystemRandom().random()) if moves_on else ""
