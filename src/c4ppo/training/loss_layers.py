"""The layers of a user's loss: making them in time to be trained, and refusing any that aren't."""

from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from c4ppo.agents.agent import Agent
from c4ppo.ppo.extra_loss import ExtraLoss, signature_of
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import name_of
from c4ppo.training.own_state.encoding import attributes_of
from c4ppo.training.probes.questions import ask_loss, trial_rollout
from c4ppo.training.probes.trial import copy_of_agent, copy_of_part, repeatable


def build_layers(loss: Any, agent: Agent) -> None:
    """Call the loss once, if its first call makes layers or an optimizer, or sizes lazy layers.

    The optimizer and a resume both need the layers before the first update.
    """
    if loss is None or isinstance(loss, FunctionType):
        return
    if any(map(is_lazy, _weights_of(loss, agent))) or _makes_layers(loss, agent):
        with repeatable(), agent.in_eval_mode():
            ask_loss(loss, agent, trial_rollout(agent))


def _makes_layers(loss: Any, agent: Agent) -> bool:
    stand_in = copy_of_agent(agent)
    try:
        copied = copy_of_part(loss, agent, stand_in)
        with repeatable():
            ask_loss(copied, stand_in, trial_rollout(stand_in))
    except Exception:  # it can't be tried outside the run, where `watched` still guards it
        return False
    has_more_weights = len(_weights_of(copied, stand_in)) > len(_weights_of(loss, agent))
    return has_more_weights or len(_optimizers_of(copied)) > len(_optimizers_of(loss))


def _optimizers_of(loss: Any) -> list[torch.optim.Optimizer]:
    return [
        part for part in attributes_of(loss).values() if isinstance(part, torch.optim.Optimizer)
    ]


def _weights_of(loss: Any, agent: Agent) -> list[Tensor]:
    """The weights of a loss's layers, apart from copies of the agent, which a resume can make."""
    weights: list[Tensor] = []
    if isinstance(loss, nn.Module):
        weights += [*loss.parameters(recurse=False), *loss.buffers(recurse=False)]
    for part in attributes_of(loss).values():
        if isinstance(part, nn.Module) and not isinstance(part, Agent | type(agent.network)):
            weights += [*part.parameters(), *part.buffers()]
    return weights


def watched(loss: Any, agent: Agent, optimizer: torch.optim.Optimizer) -> ExtraLoss:
    """The same loss, which raises if it depends on a weight that no optimizer trains."""
    last_strays: set[Tensor] = set()

    def call(*arguments: Any, **asked: Any) -> Any:
        nonlocal last_strays
        result = loss(*arguments, **asked)
        strays = _leaves_of(result) - set(agent.parameters())
        for holder in (optimizer, *_optimizers_of(loss)):
            strays -= {weight for group in holder.param_groups for weight in group["params"]}
        # A plain tensor that takes gradients is a weight only if it lasts from call to call.
        if weights := [w for w in strays if isinstance(w, nn.Parameter) or w in last_strays]:
            raise InputError(
                f"extra_loss {name_of(loss)} has a weight of the shape "
                f"{max(tuple(weight.shape) for weight in weights)} that would never be trained: "
                "make the loss an nn.Module whose layers are attributes, made in __init__ or at "
                "its first call. If the weight is to stay as it is, use requires_grad_(False)"
            )
        last_strays = strays
        return result

    call.__name__ = name_of(loss)
    vars(call)["__signature__"] = signature_of(loss)
    return call


def _leaves_of(result: object) -> set[Tensor]:
    """The tensors that a backward pass from a loss's terms would give gradients to."""
    terms = result.values() if isinstance(result, dict) else [result]
    waiting: list[Any] = [term.grad_fn for term in terms if isinstance(term, Tensor)]
    seen: set[Any] = set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return {node.variable for node in seen if hasattr(node, "variable")}
