"""Trying a user's part out, in a way that leaves the part and the run as they were."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import CellType, FunctionType
from typing import Any

from torch import nn

from c4ppo.agents.agent import Agent
from c4ppo.agents.copying import deep_copy
from c4ppo.support.seeding import globally_seeded


@contextmanager
def repeatable() -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python, and put them back afterwards."""
    with globally_seeded(0), warnings.catch_warnings(action="ignore"):
        yield


def copy_of_agent(agent: Agent) -> Agent:
    """A copy on the CPU, which takes gradients as the learner does."""
    return agent.frozen().cpu().requires_grad_()


def copy_of_part(part: Any, agent: Agent, stand_in: Agent) -> Any:
    """A copy of the part. Where the part holds the `agent`, the copy holds its `stand_in`."""
    if isinstance(part, FunctionType):
        return _copy_of_function(part)
    copied = deep_copy(part, {id(agent): stand_in, id(agent.network): stand_in.network})
    return copied.cpu() if isinstance(copied, nn.Module) else copied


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
