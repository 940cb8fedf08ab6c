"""Preparing a rollout for an update: its advantages, its returns and each objective's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Policy
from c4ppo.ppo.gae import compute_gae
from c4ppo.ppo.objective import Columns, Objective
from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.stats import explained_variance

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
    advantages, returns = compute_gae(data, settings.gamma, settings.gae_lambda)
    explained = explained_variance(data.values[data.trainable], returns[data.trainable])
    data = replace(data, advantages=advantages, returns=returns)

    columns = {name: getattr(data, name) for name in _SHARED.split()}
    columns["features"] = data.features_for(agent)
    if not all(objective.is_traceable for objective in objectives):
        columns["obs"] = data.obs
    for number, objective in enumerate(objectives):
        prepared = dict(objective.prepare(data, agent) or {})
        if not number:
            data = replace(data, chosen=prepared.pop("trainable", data.trainable))
        columns |= {f"{number}/{name}": column for name, column in prepared.items()}
    return Batch(columns, data.trainable.nonzero()[:, 0], explained)


def columns_of(number: int, minibatch: Columns) -> Columns:
    """What the n-th objective sees of a minibatch: the shared columns, and then its own."""
    prefix = f"{number}/"
    own = {n[len(prefix) :]: column for n, column in minibatch.items() if n.startswith(prefix)}
    return {name: column for name, column in minibatch.items() if "/" not in name} | own


def in_shares_of_the_largest_payoff(agent: Policy, data: RolloutData) -> RolloutData:
    """So that one `vf_coef` suits all games."""
    return replace(
        data,
        rewards=data.rewards / agent.payoff_scale,
        totals=data.totals / agent.payoff_scale,
        values=agent.values_to_train(data.values, data.opponent_id),
        bootstrap=agent.values_to_train(data.bootstrap, data.opponent_id),
    )
