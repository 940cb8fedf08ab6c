"""`update`: learn from one rollout, by gradient steps on some objectives.

`batch.py` works out the advantages, and `clipped.py` has PPO's objective.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Policy
from c4ppo.ppo.batch import Batch, prepare_batch
from c4ppo.ppo.gradient_step import GradientStep
from c4ppo.ppo.kl_limit import KlLimit
from c4ppo.ppo.minibatch_loss import minibatch_loss
from c4ppo.ppo.objective import Objective, Terms
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.stats import UpdateStats, summarize
from c4ppo.support.checked_once import while_unchanged
from c4ppo.support.cuda_graphs import CudaGraph
from c4ppo.support.ranks import ALONE, Ranks


@torch.enable_grad()
def update(
    agent: Policy,
    optimizer: torch.optim.Optimizer,
    data: RolloutData,
    objectives: Sequence[Objective],
    settings: PpoSettings,
    *,
    generator: torch.Generator | None = None,
    ranks: Ranks = ALONE,
    equal_sizes: bool = False,
    cuda_graph: CudaGraph | None = None,
) -> tuple[UpdateStats, list[Tensor]]:
    """Returns what happened, and the rows of each minibatch that it has learned from.

    Args:
        agent: The policy that collected `data`.
        optimizer: Over its weights, and any that the objectives have.
        data: It is not changed.
        objectives: The main one comes first. Their losses are added.
        settings: For the advantages, the minibatches and the steps.
        generator: Shuffles the rows.
        ranks: The processes to average gradients with.
        equal_sizes: Leave a few rows out, so that all minibatches need only one compilation.
        cuda_graph: Replays the gradient step, where the objectives allow that.
    """
    # Eval mode keeps PPO's ratio right: with dropout or batch statistics, the network would not be
    # the policy that collected the data.
    with agent.in_eval_mode():
        batch = prepare_batch(agent, data, objectives, settings)
    count = min(settings.num_minibatches, *ranks.gather(len(batch.rows)))  # equal in all processes
    if not count:
        return UpdateStats(), []
    minibatches = _minibatches(batch, count, settings.update_epochs, generator, equal_sizes)

    compute_loss = partial(minibatch_loss, agent, objectives)
    graph = cuda_graph if all(objective.is_traceable for objective in objectives) else None
    gradient_step = GradientStep(agent, optimizer, compute_loss, settings, ranks, graph)
    kl_limit = KlLimit(agent, optimizer, settings)

    steps: list[Terms] = []
    with agent.in_eval_mode(), while_unchanged("layers"):
        for rows in minibatches:
            steps.append(gradient_step(batch.take(rows)))
            if kl_limit.is_exceeded_by(steps[-1]):
                break
    stats = summarize(steps, batch.explained_variance)

    if kl_limit.roll_back_if_exceeded(batch, ranks):
        return replace(stats, rolled_back=1), []
    if isinstance(optimizer, MuonAdam):
        optimizer.drop_tiny_moments()
    return stats, minibatches[: len(steps)]


def _minibatches(
    batch: Batch, count: int, epochs: int, generator: torch.Generator | None, equal_sizes: bool
) -> list[Tensor]:
    """The row numbers of every minibatch of every epoch. Each epoch has a new shuffle."""
    minibatches: list[Tensor] = []
    for _ in range(epochs):
        minibatches += batch.shuffled_rows(generator).tensor_split(count)
    return (
        [rows[: len(batch.rows) // count] for rows in minibatches] if equal_sizes else minibatches
    )
