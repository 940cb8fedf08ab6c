"""`update_model`: clipped PPO on one rollout."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from c4ppo.agent import distribution
from c4ppo.agent.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.errors import InputError
from c4ppo.ppo import losses
from c4ppo.ppo.gae import GAE_LAMBDA, GAMMA, compute_gae
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.ranks import ALONE, Ranks
from c4ppo.settings import Count, Maybe, NonNegative, Positive, Settings, Share

Terms = dict[str, Tensor]
TrainShare = Annotated[Share, Field(gt=0)]
ExtraLoss = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From a minibatch's `(rows, logits, values)` to a scalar. `rows` are indices into the data."""


class PpoSettings(Settings):
    """The update"""

    gamma: Share = GAMMA
    """The discount for each of a player's own moves."""
    gae_lambda: Share = GAE_LAMBDA
    """How far advantages rest on later results (1) rather than on the value function (0)."""
    num_minibatches: Count = 8
    """Optimizer steps in each pass over a rollout."""
    update_epochs: Annotated[Count, Field(le=1000)] = 1
    """Passes over each rollout."""
    train_share: TrainShare = 1.0
    """Plain PPO trains on all of the learner's moves. A run has a lower default."""
    norm_adv: bool = False
    """Normalize the advantages in each minibatch."""
    clip_coef: Positive = 0.2
    """How far the probability ratio may move from 1."""
    clip_vloss: bool = False
    """Clip the value's change too, by clip_coef."""
    ent_coef: NonNegative = 0.05
    """The weight of the entropy bonus."""
    vf_coef: NonNegative = 1.0
    """The weight of the value loss."""
    novelty_coef: NonNegative = 0.0
    """The weight of a bonus for differing from archived policies."""
    max_grad_norm: Positive = 0.5
    """Gradients are scaled down to this norm."""
    target_kl: Maybe[Positive] = None
    """End an update after the minibatch whose approximate KL divergence passes this."""


@dataclass(frozen=True)
class UpdateStats:
    """Means over the steps that an update took, and counts of what went wrong."""

    loss: float = 0.0
    entropy: float = 0.0
    policy_loss: float = 0.0
    value_loss: float = 0.0
    explained_variance: float = 0.0
    approx_kl: float = 0.0
    old_approx_kl: float = 0.0
    clipfrac: float = 0.0
    reference_divergence: float = 0.0
    steps: int = 0
    skipped_steps: int = 0
    """Steps that were not taken, because their loss or gradient was not finite."""
    repaired_logits: int = 0


def update_model(
    agent: Agent,
    optimizer: torch.optim.Optimizer,
    data: RolloutData,
    *,
    references: Sequence[Agent] = (),
    extra_loss: ExtraLoss | None = None,
    generator: torch.Generator | None = None,
    ranks: Ranks = ALONE,
    **settings: Any,
) -> UpdateStats:
    """Train on the learner's moves, with `data.rewards` as they are now.

    Args:
        agent: The learner that collected `data`.
        optimizer: Any optimizer over its parameters.
        data: What `rollout` returned. It is not changed.
        references: The agents that `novelty_coef` rewards differing from.
        extra_loss: A term of your own, added to each minibatch's loss.
        generator: Shuffles the rows. By default, torch's global one.
        ranks: The processes to average gradients with. `train` sets it, under `torchrun`.
        **settings: Named like the flags, such as `gamma` or `clip_coef`.
    """
    ppo = PpoSettings(**settings)
    if ppo.novelty_coef and not references:
        raise InputError("novelty_coef needs references: the agents to differ from")
    rows = data.trainable.nonzero()[:, 0]
    fewest_rows = min(ranks.gather(math.ceil(ppo.train_share * len(rows))))
    if not fewest_rows:
        return UpdateStats()
    table = _prepare(agent, data, ppo, references)
    explained = losses.explained_variance(data.values[rows], table["targets"][rows])
    if ppo.train_share < 1:
        surprises = table["advantages"][rows].abs()
        rows = rows[surprises.topk(math.ceil(ppo.train_share * len(rows)), sorted=False).indices]

    steps, count = [], min(ppo.num_minibatches, fewest_rows)  # all ranks take as many steps
    for minibatch in _minibatches(rows, count, ppo.update_epochs, generator):
        batch = {name: column.index_select(0, minibatch) for name, column in table.items()}
        log_probs, values, raw_logits = agent(batch["features"], batch["action_masks"])
        terms = loss_terms(log_probs, values, batch, ppo)
        if extra_loss is not None:
            terms["loss"] = terms["loss"] + extra_loss(minibatch, log_probs, values)
        terms["repaired_logits"] = distribution.count_repairs(raw_logits).float()
        steps.append(step := _descend(agent, optimizer, terms, ppo.max_grad_norm, ranks))
        if ppo.target_kl is not None and step["taken"] and step["approx_kl"] > ppo.target_kl:
            break
    return _summarize(steps, explained)


def loss_terms(
    log_probs: Tensor, values: Tensor, batch: dict[str, Tensor], ppo: PpoSettings
) -> Terms:
    """A minibatch's `loss`, its parts and its diagnostics, named as in `UpdateStats`."""
    log_ratio = distribution.pick(log_probs, batch["actions"]) - batch["logprobs"]
    ratio = log_ratio.exp()
    advantages = losses.normalize(batch["advantages"]) if ppo.norm_adv else batch["advantages"]
    value_clip = ppo.clip_coef if ppo.clip_vloss else None
    policy = losses.policy_loss(ratio, advantages, ppo.clip_coef)
    value = losses.value_loss(values, batch["values"], batch["targets"], value_clip)
    entropy = distribution.entropy(log_probs).mean()
    divergence = values.new_zeros(())
    if ppo.novelty_coef:
        divergence = losses.bounded_divergence(log_probs, batch["references"])
    bonus = ppo.ent_coef * entropy + ppo.novelty_coef * divergence
    return {
        "loss": policy + ppo.vf_coef * value - bonus,
        "policy_loss": policy,
        "value_loss": value,
        "entropy": entropy,
        "reference_divergence": divergence,
        "approx_kl": (ratio - 1 - log_ratio).mean(),
        "old_approx_kl": -log_ratio.mean(),
        "clipfrac": ((ratio - 1).abs() > ppo.clip_coef).float().mean(),
    }


@torch.no_grad()
def _prepare(
    agent: Agent, data: RolloutData, ppo: PpoSettings, references: Sequence[Agent]
) -> dict[str, Tensor]:
    """Everything that the loss needs and that stays fixed during the update, by row."""

    def features(network: Agent) -> Tensor:
        kept = network.features == data.feature_function
        return data.features if kept else network.compute_features(data.obs)

    advantages, targets = compute_gae(data, ppo.gamma, ppo.gae_lambda)
    table = {
        name: getattr(data, name) for name in ("action_masks", "actions", "logprobs", "values")
    }
    table |= {"features": features(agent), "advantages": advantages, "targets": targets}
    if ppo.novelty_coef:
        policies = [other(features(other), data.action_masks).log_probs for other in references]
        table["references"] = torch.stack(policies, 1)
    return table


def _minibatches(
    rows: Tensor, count: int, epochs: int, generator: torch.Generator | None
) -> list[Tensor]:
    device = generator.device if generator else rows.device
    orders = [torch.randperm(len(rows), generator=generator, device=device) for _ in range(epochs)]
    return [minibatch for order in orders for minibatch in rows[order].tensor_split(count)]


def _descend(
    agent: Agent, optimizer: torch.optim.Optimizer, terms: Terms, max_norm: float, ranks: Ranks
) -> Terms:
    """Take one step, unless the loss or its gradient is not finite.

    Returns:
        The terms, as means over the ranks, and whether the step was `taken`.
    """
    agent.zero_grad()
    optimizer.zero_grad()
    terms["loss"].backward()
    step = {name: term.detach() for name, term in terms.items()}
    ranks.average([*step.values(), *(w.grad for w in agent.parameters() if w.grad is not None)])
    norm = nn.utils.clip_grad_norm_(agent.parameters(), max_norm, foreach=True)
    sound = (norm + step["loss"]).isfinite()
    if isinstance(optimizer, MuonAdam):
        optimizer.step_if(sound)
    elif sound:
        optimizer.step()
    return step | {"taken": sound}


def _summarize(steps: list[Terms], explained_variance: Tensor) -> UpdateStats:
    columns = {name: torch.stack([step[name] for step in steps]).cpu() for name in steps[0]}
    taken, repairs = columns.pop("taken"), columns.pop("repaired_logits")
    means = {name: column[taken].mean().item() for name, column in columns.items() if taken.any()}
    return UpdateStats(
        **means,
        explained_variance=explained_variance.nan_to_num().item(),
        steps=int(taken.sum()),
        skipped_steps=int((~taken).sum()),
        repaired_logits=int(repairs.sum()),
    )
