"""The state of a user's parts, in a form that a checkpoint can hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from c4ppo.agents.agent import Agent
from c4ppo.agents.copying import frozen_copy
from c4ppo.agents.own_networks import Networks
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import running
from c4ppo.support.storage import StateDict

_NOT_SIZED = "a lazy layer that has not been called yet: give the layer its sizes"


def has_state(part: object) -> bool:
    return hasattr(part, "state_dict") and hasattr(part, "load_state_dict")


def attributes_of(part: object) -> dict[str, Any]:
    """A module's layers are among them, though torch keeps those apart."""
    return dict(getattr(part, "__dict__", {})) | dict(getattr(part, "_modules", {}))


def kept_networks(loss: object, agent: Agent) -> StateDict:
    """The agents and the modules that a loss has as attributes, such as a reference policy."""
    kept: StateDict = {}
    for name, part in attributes_of(loss).items():
        if isinstance(part, Agent) and part.network is not agent.network:
            kept[name] = {"agent": part.to_tree(), "weights": part.network.state_dict()}
        elif (
            isinstance(part, nn.Module)
            and not isinstance(part, Agent)
            and part is not agent.network
        ):
            if any(map(is_lazy, part.parameters())):
                raise InputError(f"{name} of extra_loss has {_NOT_SIZED}")
            kept[name] = {"agent": None, "weights": part.state_dict()}
    return kept


def restore_networks(loss: object, agent: Agent, kept: StateDict, network: Networks) -> None:
    """A copy of the agent or its network that the loss has yet to make is made here, frozen."""
    for name, stored in kept.items():
        if getattr(loss, name, None) is None:
            if (
                not stored["agent"]
                and stored["weights"].keys() != agent.network.state_dict().keys()
            ):
                raise InputError(
                    f"the checkpoint has weights for {name} of extra_loss, which has no such "
                    "layer yet: make it in __init__"
                )
            made = Agent.from_tree(stored["agent"], network) if stored["agent"] else agent.network
            setattr(loss, name, frozen_copy(made).to(agent.device))
        part = getattr(loss, name)
        with running(f"restoring {name} of extra_loss"):
            (part.network if stored["agent"] else part).load_state_dict(stored["weights"])


def encode(node: Any) -> Any:
    """A state as JSON and tensors, in a form from which its types can be restored."""
    if isinstance(node, np.ndarray | np.generic):
        return ["array" if isinstance(node, np.ndarray) else "scalar", torch.tensor(np.array(node))]
    if isinstance(node, Mapping):
        return ["dict", [[encode(key), encode(value)] for key, value in node.items()]]
    if isinstance(node, list | tuple):
        return ["list" if isinstance(node, list) else "tuple", [encode(part) for part in node]]
    if is_lazy(node):
        raise TypeError(f"a checkpoint can't hold {_NOT_SIZED}")
    if node is None or isinstance(node, Tensor | str | int | float):
        return node
    raise TypeError(f"a checkpoint can't hold a {type(node).__name__}")


def decode(node: Any) -> Any:
    match node:
        case ["array", tensor]:
            return tensor.numpy()
        case ["scalar", tensor]:
            return tensor.numpy()[()]
        case ["dict", pairs]:
            return {decode(key): decode(value) for key, value in pairs}
        case [kind, parts]:
            return (list if kind == "list" else tuple)(map(decode, parts))
    return node
