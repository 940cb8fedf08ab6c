"""A user's own objective or loss function: giving it what it asks for, and checking its results."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Prediction
from c4ppo.ppo.objective import Columns, Objective, Terms
from c4ppo.support import devices
from c4ppo.support.checked_once import anything_may_change
from c4ppo.support.errors import InputError, suggestion
from c4ppo.support.own_code import is_class, load_code, made, name_of, parameters_of, running

ExtraLoss = Objective | Callable[..., Tensor | float | dict[str, Tensor]]
"""An objective, or a function of a minibatch's `(rows, logits, values)`.

After those three, a function may have any of the parameters `data`, `outputs`, `agent`, `game` and
`moves`.
"""


class OwnObjective(Objective):
    """It stands before a user's objective, so that a mistake is named where it is made.

    Args:
        objective: The user's.
        setting: How it was given: as `objective` or as `extra_loss`.
        archive: For a `prepare` that asks for it.
        watch: It is shown the terms of each minibatch.
    """

    def __init__(
        self,
        objective: Objective,
        setting: str,
        archive: object = None,
        watch: Callable[[Terms], None] = lambda terms: None,
    ) -> None:
        if not isinstance(objective, Objective):
            raise InputError(
                f"{setting} must be an Objective, not {name_of(objective)}: subclass it"
            )
        self._objective, self._setting, self._archive = objective, setting, archive
        self._title, self._watch = f"{setting} {name_of(objective)}", watch

    def prepare(self, data: RolloutData, agent: Agent) -> Columns:
        asks = "archive" in parameters_of(self._objective.prepare)
        if asks and self._archive is None:
            raise InputError(
                f"{self._title} asks for the archive, which only a run has: in a loop of your own, "
                "give yours to its constructor"
            )
        more = {"archive": self._archive} if asks else {}
        with running(self._title):
            columns = self._objective.prepare(data, agent, **more) or {}
        if not isinstance(columns, Mapping):
            raise InputError(f"prepare of {self._title} must return a dict of tensors, or nothing")
        for name, column in columns.items():
            if not isinstance(column, Tensor) or column.shape[:1] not in ((), (len(data),)):
                raise InputError(
                    f"prepare of {self._title} must give {name!r} as a tensor with one row for "
                    f"each of the {len(data):,} moves, not {_described(column)}"
                )
        chosen = columns.get("trainable")
        if chosen is not None and (chosen.dtype, chosen.ndim) != (torch.bool, 1):
            raise InputError(f"prepare of {self._title} must give 'trainable' as a mask of bools")
        return {name: column.detach().to(agent.device) for name, column in columns.items()}

    def loss(self, batch: Columns, prediction: Prediction) -> Terms:
        with running(self._title), anything_may_change():
            result = self._objective.loss(_Minibatch(batch), prediction)
        self._watch(terms := _checked_terms(result, self._setting, self._title, prediction))
        return terms


class _Minibatch(dict[str, Tensor]):
    def __missing__(self, name: str) -> Tensor:
        raise KeyError(f"the batch has no {name}{suggestion(name, self)}: prepare can add it")


class OwnFunction(Objective):
    """A loss function, for one rollout. Its rewards and values are in the game's own units."""

    def __init__(
        self,
        function: Any,
        agent: Agent,
        data: RolloutData,
        watch: Callable[[Terms], None] = lambda terms: None,
    ) -> None:
        self._function, self._agent, self._data, self._watch = function, agent, data, watch
        self._title, self._asked = f"extra_loss {name_of(function)}", parameters_of(function)
        if "moves" in self._asked and data.moves is None:
            raise InputError(
                f"{self._title} asks for moves: collect with rollout(..., with_moves=True)"
            )

    def loss(self, batch: Columns, prediction: Prediction) -> Terms:
        agent, data, rows = self._agent, self._data, batch["rows"]
        offered = {"data": data, "outputs": prediction.outputs, "agent": agent, "game": agent.game}
        if data.moves is not None and "moves" in self._asked:
            offered["moves"] = data.moves[rows].long()
        given = {name: offered[name] for name in self._asked & offered.keys()}
        values = prediction.values * agent.payoff_scale
        with running(self._title), anything_may_change():
            result = self._function(rows, prediction.log_probs, values, **given)
        self._watch(terms := _checked_terms(result, "extra_loss", self._title, prediction))
        if "loss" in terms:
            raise InputError("losses/loss is taken: give your loss's term another name")
        return terms


def own_objective(
    given: Any, agent: Agent, optimizer: torch.optim.Optimizer, setting: str = "objective"
) -> Objective:
    """What was passed to `update_model`, behind the checks if it is not c4ppo's own."""
    objective = _instance_of(given, agent, optimizer)
    is_ours = isinstance(objective, Objective) and type(objective).__module__.startswith("c4ppo.")
    return objective if is_ours else OwnObjective(objective, setting)


def own_objectives(
    given: ExtraLoss | Sequence[ExtraLoss | None] | None,
    agent: Agent,
    optimizer: torch.optim.Optimizer,
    data: RolloutData,
) -> list[Objective]:
    listed: Any = given if isinstance(given, list | tuple) else [given]
    return [
        own_objective(loss, agent, optimizer, "extra_loss")
        if isinstance(loss, Objective)
        else OwnFunction(loss, agent, data)
        for loss in (_instance_of(each, agent, optimizer) for each in listed if each is not None)
    ]


def _instance_of(given: Any, agent: Agent, optimizer: torch.optim.Optimizer) -> Any:
    """A class's instance lasts as long as the optimizer, since it may remember earlier updates."""
    if not is_class(code := load_code(given)):
        return code
    instances = vars(optimizer).setdefault("_c4ppo_losses", {})
    if code not in instances:
        instances[code] = made(code, agent=agent, game=agent.game)
    return instances[code]


def _checked_terms(result: Any, name_of_one: str, title: str, prediction: Prediction) -> Terms:
    terms = {}
    for name, term in (result if isinstance(result, Mapping) else {name_of_one: result}).items():
        term = prediction.values.new_tensor(term) if isinstance(term, int | float) else term
        term = term.reshape(()) if isinstance(term, Tensor) and term.numel() == 1 else term
        # A network that has diverged is not the loss's fault.
        if not isinstance(term, Tensor) or term.ndim or is_finite(prediction.values):
            check_result(title, term, torch.Size(), "one number for each term")
        terms[str(name)] = term
    return terms


def is_finite(tensor: Tensor) -> bool:
    """Always true on an accelerator, where checking would force a synchronization."""
    return devices.on_accelerator(tensor) or bool(tensor.isfinite().all())


def check_result(title: str, result: object, shape: torch.Size, meaning: str) -> None:
    if not isinstance(result, Tensor) or result.shape != shape:
        raise InputError(
            f"{title} must return {meaning}, as a tensor of the shape {tuple(shape)}, not "
            f"{_described(result)}"
        )
    if not is_finite(result):
        raise InputError(f"{title} returned NaN or infinity")


def _described(result: object) -> object:
    return tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
