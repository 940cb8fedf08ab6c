"""Putting back what `encoding.py` has saved. It works in place, so that shared objects stay so."""

import base64
import json
import random
import zlib
from collections import defaultdict, deque
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from c4ppo.agents.agent import Agent
from c4ppo.agents.copying import frozen_copy
from c4ppo.agents.own_networks import Networks
from c4ppo.collect.data import RolloutData
from c4ppo.support.own_code import is_users
from c4ppo.training.own_state.encoding import GENERATORS, MAPPINGS, SEQUENCES, attributes_of

_DEFAULTS_OF_A_DICT = {kind.__name__: kind for kind in (int, float, list, set, dict)}
_BIT_GENERATORS: dict[str, Any] = {k.__name__: k for k in np.random.BitGenerator.__subclasses__()}


class Decoder:
    """Call it with what was saved, and with the value that is in its place now, if there is one.

    Args:
        agent: The learner. A copy of its network that a part has yet to make is made here.
        network: The user's own network, for agents that a part keeps.
        names: Those of the part's own file. No other class is ever made, and none is called.

    Attributes:
        lacking: What could not be put back, since the part makes it only later, in words.
    """

    def __init__(self, agent: Agent, network: Networks, names: Mapping[str, Any]) -> None:
        self._agent, self._network, self._names = agent, network, names
        self.lacking: list[str] = []

    def __call__(self, node: Any, present: Any = None) -> Any:
        if isinstance(node, Tensor):
            return _tensor(node, present)
        if not isinstance(node, list):
            return node
        match node:
            case ["same"] | ["unsaved", _]:
                return present
            case ["packed", data]:
                return self(json.loads(zlib.decompress(data.numpy().tobytes())), present)
            case ["bytes", text]:
                return base64.b64decode(text)
            case ["on the device", tensor]:
                return _tensor(tensor.to(self._agent.device), present)
            case ["array", tensor]:
                return tensor.numpy().copy()
            case ["scalar", tensor]:
                return tensor.numpy()[()]
            case [kind, entries, *more] if kind in MAPPINGS:
                return self._mapping(kind, entries, present, *more)
            case [kind, entries, *more] if kind in SEQUENCES:
                return self._sequence(kind, entries, present, *more)
            case ["agent", tree]:
                return self._kept_agent(tree, present)
            case ["module", weights, beside_weights]:
                return self._module(self(weights), beside_weights, present)
            case ["generator", library, state]:
                return _generator(library, self(state), present)
            case ["rollout", columns]:
                return RolloutData(**self(columns))
            case ["object", name, attributes]:
                return self._object(name, attributes, present)
            case [kind, state]:
                if present is None:
                    return self._lacks("games" if kind == "games" else "an optimizer, or the like")
                present.load_state_dict(self(state))
        return present

    def set_attributes(self, thing: object, attributes: Mapping[str, Any]) -> None:
        present = attributes_of(thing)
        for name, node in attributes.items():
            value = self(node, present.get(name))
            if name not in present or value is not present[name]:
                # A frozen dataclass refuses `setattr`, and a module needs its own.
                setter = setattr if isinstance(thing, nn.Module) else object.__setattr__
                setter(thing, name, value)

    def _mapping(self, kind: str, entries: list[Any], present: Any, default: str = "") -> Any:
        if not isinstance(present, dict):
            present = MAPPINGS[kind]()
            if isinstance(present, defaultdict):
                present.default_factory = _DEFAULTS_OF_A_DICT.get(default) or self._lacks(
                    "a defaultdict with a function of its own"
                )
        earlier = dict(present)
        new_entry = present.default_factory if isinstance(present, defaultdict) else None
        present.clear()
        for saved_key, node in entries:
            key = self(saved_key)
            if new_entry and key not in earlier and isinstance(node, list):
                earlier[key] = new_entry()  # such as an inner defaultdict, with its function
            present[key] = self(node, earlier.get(key))
        return present

    def _sequence(self, kind: str, entries: list[Any], present: Any, detail: Any = None) -> Any:
        earlier = list(present) if isinstance(present, list | tuple | deque) else []
        values = list(map(self, entries, earlier + [None] * (len(entries) - len(earlier))))
        if kind == "tuple" and detail:
            named = self._class_named(detail)
            return tuple.__new__(named, values) if named else tuple(values)
        if not isinstance(present, list | set | deque) or type(present).__name__ != kind:
            return deque(values, detail) if kind == "deque" else SEQUENCES[kind](values)
        present.clear()
        present.update(values) if isinstance(present, set) else present.extend(values)
        return present

    def _kept_agent(self, tree: dict[str, Any], present: Any) -> Agent:
        if not isinstance(present, Agent):
            return Agent.from_tree(tree, self._network).frozen().to(self._agent.device)
        present.network.load_state_dict(tree["weights"])
        return present

    def _module(self, weights: Any, beside_weights: Mapping[str, Any], present: Any) -> Any:
        if not isinstance(present, nn.Module):
            if weights.keys() != self._agent.network.state_dict().keys():
                return self._lacks("a layer")
            present = frozen_copy(self._agent.network)
        present.load_state_dict(weights)
        for path, attributes in beside_weights.items():
            self.set_attributes(present.get_submodule(path), attributes)
        return present

    def _object(self, name: str, attributes: Mapping[str, Any], present: Any) -> Any:
        if type(present).__name__ != name:
            kind = SimpleNamespace if name == "SimpleNamespace" else self._class_named(name)
            if kind is None:
                return None
            present = SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)
        self.set_attributes(present, attributes)
        return present

    def _class_named(self, name: str) -> Any:
        kind = self._names.get(name)
        return kind if isinstance(kind, type) and is_users(kind) else self._lacks(f"a {name}")

    def _lacks(self, what: str) -> Any:
        self.lacking.append(what)


def _tensor(saved: Tensor, present: Any) -> Tensor:
    """A weight stays the same object, since an optimizer may hold it."""
    if isinstance(present, Tensor) and present.is_leaf and present.requires_grad:
        present.data = saved.to(present.device, copy=True)
        return present
    return saved.clone()


def _generator(library: str, state: Any, present: Any) -> Any:
    if not isinstance(present, GENERATORS):
        if isinstance(state, dict):
            present = np.random.Generator(_BIT_GENERATORS[state["bit_generator"]]())
        else:
            kinds = {"numpy": np.random.RandomState, "torch": torch.Generator}
            present = kinds.get(library, random.Random)()
    if isinstance(present, np.random.Generator):
        present.bit_generator.state = state
    elif isinstance(present, random.Random):
        present.setstate(state)
    else:
        present.set_state(state)
    return present
