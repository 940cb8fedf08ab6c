"""The layers of a user's loss: making them in time to be trained, and refusing any that aren't."""

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from c4ppo.agents.agent import Agent
from c4ppo.ppo.objective import Objective, Terms
from c4ppo.support.errors import InputError
from c4ppo.training.own_state.encoding import attributes_of
from c4ppo.training.own_state.part_state import Surroundings
from c4ppo.training.probes.questions import ask_loss, trial_rollout
from c4ppo.training.probes.trial import copy_of_part, repeatable, stand_ins_for


def weights_to_train(loss: Any, agent: Agent) -> list[Tensor]:
    """Those of a loss that is a module, or of an objective's layers, apart from the learner's."""
    weights: list[Tensor] = []
    if isinstance(loss, nn.Module):
        weights += loss.parameters()
    elif isinstance(loss, Objective):
        for part in attributes_of(loss).values():
            if isinstance(part, nn.Module | nn.Parameter):
                weights += part.parameters() if isinstance(part, nn.Module) else [part]
        has_own_optimizer = {w for each in _optimizers_of(loss) for w in _weights_in(each)}
        weights = [w for w in weights if w.requires_grad and w not in has_own_optimizer]
    learners = set(agent.parameters())
    return [weight for weight in weights if weight not in learners]


def build_layers(loss: Any, around: Surroundings) -> None:
    """Call the loss once, if its first call makes layers or an optimizer, or sizes lazy layers.

    The optimizer and a resume both need the layers before the first update.
    """
    if isinstance(loss, FunctionType):
        return
    if any(map(is_lazy, _weights_of(loss, around.agent))) or _makes_layers(loss, around):
        with repeatable(), around.agent.in_eval_mode():
            ask_loss(loss, around, trial_rollout(around.agent))


def _makes_layers(loss: Any, around: Surroundings) -> bool:
    stand_ins = stand_ins_for(around)
    try:
        copied = copy_of_part(loss, around, stand_ins)
        with repeatable():
            ask_loss(copied, stand_ins, trial_rollout(stand_ins.agent))
    except Exception:  # it can't be tried outside the run, where `StrayWeights` still guards it
        return False
    has_more = len(_weights_of(copied, stand_ins.agent)) > len(_weights_of(loss, around.agent))
    return has_more or len(_optimizers_of(copied)) > len(_optimizers_of(loss))


def _optimizers_of(loss: Any) -> list[torch.optim.Optimizer]:
    parts = attributes_of(loss).values()
    return [part for part in parts if isinstance(part, torch.optim.Optimizer)]


def _weights_in(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def _weights_of(loss: Any, agent: Agent) -> list[Tensor]:
    """The weights of a loss's layers, apart from copies of the agent, which a resume can make."""
    weights: list[Tensor] = []
    if isinstance(loss, nn.Module):
        weights += [*loss.parameters(recurse=False), *loss.buffers(recurse=False)]
    for part in attributes_of(loss).values():
        if isinstance(part, nn.Module) and not isinstance(part, Agent | type(agent.network)):
            weights += [*part.parameters(), *part.buffers()]
    return weights


class StrayWeights:
    """It refuses a loss whose terms depend on a weight that no optimizer trains."""

    def __init__(self, title: str, loss: Any) -> None:
        self._title, self._loss = title, loss
        self._last: set[Tensor] = set()

    def watch(self, optimizer: torch.optim.Optimizer) -> Callable[[Terms], None]:
        return partial(self._check, optimizer)

    def _check(self, optimizer: torch.optim.Optimizer, terms: Terms) -> None:
        strays = _leaves_of(terms)
        for each in (optimizer, *_optimizers_of(self._loss)):
            strays -= set(_weights_in(each))
        # A plain tensor that takes gradients is a weight only if it lasts from call to call.
        if weights := [w for w in strays if isinstance(w, nn.Parameter) or w in self._last]:
            kind = "" if isinstance(self._loss, Objective) else "make the loss an nn.Module, and "
            raise InputError(
                f"{self._title} has a weight of the shape "
                f"{max(tuple(weight.shape) for weight in weights)} that would never be trained: "
                f"{kind}keep its layers as attributes, made in __init__ or at its first call. If "
                "the weight is to stay as it is, use requires_grad_(False)"
            )
        self._last = strays


def _leaves_of(terms: Terms) -> set[Tensor]:
    """The tensors that a backward pass from these terms would give gradients to."""
    waiting: list[Any] = [term.grad_fn for term in terms.values()]
    seen: set[Any] = set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return {node.variable for node in seen if hasattr(node, "variable")}
