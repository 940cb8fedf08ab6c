"""Trying a user's part out, in a way that leaves the part and the run as they were."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import CellType, FunctionType
from typing import Any

import torch
from torch import nn

from c4ppo.agents.copying import deep_copy
from c4ppo.league.archive import Archive
from c4ppo.league.league import snapshot_name
from c4ppo.ppo.objective import Objective
from c4ppo.support.seeding import globally_seeded
from c4ppo.support.storage import StateDict
from c4ppo.training.own_state.part_state import Surroundings


@contextmanager
def repeatable() -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python, and put them back afterwards."""
    with globally_seeded(0), warnings.catch_warnings(action="ignore"):
        yield


def stand_ins_for(around: Surroundings, weights: StateDict | None = None) -> Surroundings:
    """The agent and the archive as a run begins, on the CPU. This agent takes gradients too."""
    agent = around.agent.frozen().cpu().requires_grad_()
    agent.payoff_scale = agent.game.payoff_scale
    if weights:
        agent.network.load_state_dict(weights)
    archive = Archive(agent.game)
    archive.add(snapshot_name(0), agent)
    return Surroundings(agent, archive, around.network)


def copy_of_part(part: Any, around: Surroundings, stand_ins: Surroundings) -> Any:
    """Where the part holds the agent or the archive, the copy holds their stand-ins."""
    if isinstance(part, FunctionType):
        return _copy_of_function(part)
    replaced = {
        id(around.agent): stand_ins.agent,
        id(around.agent.network): stand_ins.agent.network,
        id(around.archive): stand_ins.archive,
    }
    return on_device(deep_copy(part, dict(replaced)), "cpu")


def on_device(part: Any, device: torch.device | str) -> Any:
    """Move a part that is a module, or the layers of an objective."""
    for layer in [part, *vars(part).values()] if isinstance(part, Objective) else [part]:
        if isinstance(layer, nn.Module):
            layer.to(device)
    return part


def _copy_of_function(function: FunctionType) -> FunctionType:
    """A copy with its own variables, so that a trial changes no counter or list of the user's."""

    def separate(value: Any) -> Any:
        return copy.copy(value) if isinstance(value, list | dict | set) else value

    copied = FunctionType(
        function.__code__,
        {name: separate(value) for name, value in function.__globals__.items()},
        function.__name__,
        tuple(map(separate, function.__defaults__ or ())),
        tuple(CellType(separate(cell.cell_contents)) for cell in function.__closure__ or ()),
    )
    copied.__kwdefaults__ = function.__kwdefaults__
    vars(copied).update(vars(function))
    return copied
