"""`PartState`: what one of the user's parts has to get back on a resume."""

import inspect
from typing import Any, NamedTuple

from torch import nn

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import Networks
from c4ppo.league.archive import Archive
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import running, without_arguments
from c4ppo.support.storage import StateDict, checksum
from c4ppo.training.own_state.decoding import Decoder
from c4ppo.training.own_state.encoding import GENERATORS, Encoder, attributes_of, has_state


class Surroundings(NamedTuple):
    """What a run lends to a part, and saves itself."""

    agent: Agent
    archive: Archive
    network: Networks
    """The user's own, for the agents that a part keeps."""


def holder_of(part: Any) -> Any:
    """The object whose attributes a part works with."""
    part = without_arguments(part)
    return part.__self__ if inspect.ismethod(part) else part


class PartState:
    """A part's `state_dict`, if it has one, and the attributes that have changed during the run.

    The others are its constants. They are left out, so that a resume can notice an edit to them.

    Attributes:
        problems: Why a resume would not be exact, each as the end of a sentence about the part.
    """

    def __init__(self, title: str, part: Any, around: Surroundings) -> None:
        self.title, self._holder = title, holder_of(part)
        self._agent, self._archive, self._network = around
        self.problems: list[str] = []
        # A lazy layer has no weights yet, so only the others are looked at here.
        plain = [name for name, value in self._attributes().items() if not _is_drawn(value)]
        self._first = {
            name: checksum({"": node}) for name, (node, _) in self._encoded(plain).items()
        }

    def state_dict(self) -> StateDict:
        attributes = {}
        for name, (node, unsaved) in self._encoded(list(self._attributes())).items():
            if name in self._first and self._first[name] == checksum({"": node}):
                continue
            self._first.pop(name, None)  # it is no constant, even if it changes back
            attributes[name] = node
            if unsaved and not self._has_own_state_dict:
                self._note(f"has {unsaved[0]} in {name}, which a checkpoint can't hold")
        return {"attributes": attributes, "own": self._own_state()}

    def as_drawn(self) -> StateDict:
        """Only what its code does not determine: its networks, generators and `state_dict`."""
        drawn = [name for name, value in self._attributes().items() if _is_drawn(value)]
        nodes = {name: node for name, (node, _) in self._encoded(drawn).items()}
        weights_only: StateDict = {
            n: [*node[:2], {}] for n, node in nodes.items() if node[0] == "module"
        }
        return {"attributes": nodes | weights_only, "own": self._own_state()}

    def load_state_dict(self, state: StateDict) -> None:
        module = inspect.getmodule(type(self._holder))
        names = getattr(self._holder, "__globals__", vars(module) if module else {})
        decode = Decoder(self._agent, self._network, names)
        with running(f"restoring {self.title}"):
            for name, node in state["attributes"].items():
                self._first.pop(name, None)
                decode.set_attributes(self._holder, {name: node})
                if decode.lacking and not self._has_own_state_dict:
                    self._note(
                        f"has {decode.lacking[0]} in {name} only after a call: make it in __init__"
                    )
            if state["own"] is not None and has_state(self._holder):
                self._holder.load_state_dict(decode(state["own"]))

    @property
    def has_state_dict(self) -> bool:
        return has_state(self._holder)

    @property
    def _has_own_state_dict(self) -> bool:
        """If so, the user has said what matters."""
        method = getattr(type(self._holder), "state_dict", None)
        return self.has_state_dict and method is not nn.Module.state_dict

    def _own_state(self) -> Any:
        if not has_state(self._holder):
            return None
        with running(f"the state_dict of {self.title}"):
            state = (encode := Encoder())(self._holder.state_dict())
        if encode.unsaved:
            raise InputError(
                f"the state_dict of {self.title} has {encode.unsaved[0]}, which a checkpoint "
                "can't hold"
            )
        return state

    def _attributes(self) -> dict[str, Any]:
        found = attributes_of(self._holder)
        return {name: value for name, value in found.items() if not name.startswith("__")}

    def _encoded(self, names: list[str]) -> dict[str, tuple[Any, list[str]]]:
        """Each of these attributes, and what in it can't be saved."""
        agent, attributes, found = self._agent, self._attributes(), {}
        for name in names:
            encode = Encoder(
                self._holder, self._archive, *agent.modules(), *agent.parameters(), *agent.buffers()
            )
            with running(f"saving {name} of {self.title}"):
                found[name] = encode(attributes[name]), encode.unsaved
        return found

    def _note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)


def _is_drawn(value: object) -> bool:
    """Whether it starts from random numbers, so that the same code may give another."""
    return isinstance(value, (nn.Module, *GENERATORS))
