"""A loss of the user's own: giving it what it asks for, and checking what it returns."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from c4ppo.agents.agent import Agent, Prediction
from c4ppo.collect.data import RolloutData
from c4ppo.ppo.stats import Terms, UpdateStats
from c4ppo.support import devices
from c4ppo.support.checked_once import anything_may_change
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import name_of, running

ExtraLoss = Callable[..., Tensor | float | dict[str, Tensor]]
"""A function from a minibatch's `(rows, logits, values)` to a number, or a dict of numbers to add.

After those three it may have any of the parameters `data`, `outputs`, `agent`, `game` and `moves`.
"""


def signature_of(function: Any) -> inspect.Signature:
    return inspect.signature(function.forward if isinstance(function, nn.Module) else function)


def parameters_of(function: Any) -> set[str]:
    return set(signature_of(function).parameters)


def extra_terms(
    loss: ExtraLoss, agent: Agent, data: RolloutData, rows: Tensor, prediction: Prediction
) -> dict[str, Tensor]:
    title, asked = f"extra_loss {name_of(loss)}", parameters_of(loss)
    offered = {"data": data, "outputs": prediction.outputs, "agent": agent, "game": agent.game}
    if "moves" in asked:
        if data.moves is None:
            raise InputError(f"{title} asks for moves: collect with rollout(..., with_moves=True)")
        offered["moves"] = data.moves[rows].long()
    given = {name: offered[name] for name in asked & offered.keys()}
    with running(title), anything_may_change():
        result = loss(rows, prediction.log_probs, prediction.values, **given)
    terms = {}
    for name, term in (result if isinstance(result, dict) else {"extra_loss": result}).items():
        term = prediction.values.new_tensor(term) if isinstance(term, int | float) else term
        term = term.reshape(()) if isinstance(term, Tensor) and term.numel() == 1 else term
        # A network that has diverged is not the loss's fault.
        if not isinstance(term, Tensor) or term.ndim or is_finite(prediction.values):
            check_result(title, term, torch.Size(), "one number for each term")
        terms[str(name)] = term
    return terms


def listed_losses(given: ExtraLoss | Sequence[ExtraLoss | None] | None) -> list[ExtraLoss]:
    losses: Any = given if isinstance(given, list | tuple) else [given]
    return [loss for loss in losses if loss is not None]


def with_more_terms(terms: Terms, more: Terms) -> Terms:
    """The terms of both, with the new ones added to the `loss`."""
    if taken := more.keys() & {*terms, *UpdateStats.__dataclass_fields__, "taken"}:
        raise InputError(f"losses/{min(taken)} is taken: give your loss's term another name")
    return terms | more | {"loss": sum(more.values(), terms["loss"])}


def is_finite(tensor: Tensor) -> bool:
    """Always true on an accelerator, where checking would force a synchronization."""
    return devices.on_accelerator(tensor) or bool(tensor.isfinite().all())


def check_result(title: str, result: object, shape: torch.Size, meaning: str) -> None:
    if not isinstance(result, Tensor) or result.shape != shape:
        found = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
        raise InputError(
            f"{title} must return {meaning}, as a tensor of the shape {tuple(shape)}, not {found}"
        )
    if not is_finite(result):
        raise InputError(f"{title} returned NaN or infinity")
