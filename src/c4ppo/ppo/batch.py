"""Preparing a rollout for an update: its advantages, its returns and each objective's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Policy
from c4ppo.ppo.gae import compute_gae, through_replies
from c4ppo.ppo.objective import Columns, Objective
from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.stats import explained_variance
from c4ppo.support.deferred import with_fields

_SHARED = "action_masks actions logprobs opponent_id values advantages returns"


@dataclass
class Batch:
    columns: Columns
    """What the n-th objective has prepared is under `n/NAME`. One number holds for all rows."""
    rows: Tensor
    """The numbers of the rows to train on."""
    explained_variance: Tensor

    def take(self, rows: Tensor) -> Columns:
        taken = {n: c.index_select(0, rows) if c.ndim else c for n, c in self.columns.items()}
        return taken | {"rows": rows}

    def shuffled_rows(self, generator: torch.Generator | None) -> Tensor:
        device = generator.device if generator else self.rows.device
        return self.rows[torch.randperm(len(self.rows), generator=generator, device=device)]


@torch.no_grad()
def prepare_batch(
    agent: Policy, data: RolloutData, objectives: Sequence[Objective], settings: PpoSettings
) -> Batch:
    """The first objective chooses the update's rows, and each other one may choose among those."""
    data = in_shares_of_the_largest_payoff(agent, data)
    estimate = through_replies if agent.temperature else compute_gae
    advantages, returns = estimate(data, settings.gamma, settings.gae_lambda)
    explained = explained_variance(data.values[data.trainable], returns[data.trainable])
    data = with_fields(data, advantages=advantages, returns=returns)

    columns = {name: getattr(data, name) for name in _SHARED.split()}
    columns["features"] = data.features_for(agent)
    if not all(objective.is_traceable for objective in objectives):
        columns["obs"] = data.obs
    policy_rows: list[Any] = []
    for number, objective in enumerate(objectives):
        prepared = dict(objective.prepare(data, agent) or {})
        if not number:
            data = with_fields(data, chosen=prepared.pop("trainable", data.trainable))
        policy_rows.append(prepared.pop("policy_rows", None))
        columns |= {f"{number}/{name}": column for name, column in prepared.items()}
    if agent.temperature and all(rows is not None for rows in policy_rows):
        columns |= {"policy_rows": torch.stack(policy_rows).any(0), "logits": data.logits}
    return Batch(columns, data.trainable.nonzero()[:, 0], explained)


def columns_of(number: int, minibatch: Columns) -> Columns:
    """What the n-th objective sees of a minibatch: the shared columns, and then its own."""
    prefix = f"{number}/"
    own = {n[len(prefix) :]: column for n, column in minibatch.items() if n.startswith(prefix)}
    return {name: column for name, column in minibatch.items() if "/" not in name} | own


def in_shares_of_the_largest_payoff(agent: Policy, data: RolloutData) -> RolloutData:
    """So that one `vf_coef` suits all games."""
    return with_fields(
        data,
        rewards=data.rewards / agent.payoff_scale,
        totals=data.totals / agent.payoff_scale,
        values=agent.values_to_train(data.values, data.opponent_id),
        bootstrap=agent.values_to_train(data.bootstrap, data.opponent_id),
    )
