"""`update_model`: clipped PPO on one rollout.

`batch.py` works out the advantages, and `losses.py` has the formula of each term of the loss.
"""

from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from c4ppo.agents import distribution
from c4ppo.agents.agent import Agent, Prediction
from c4ppo.agents.players.grammar import PlayerLike, as_player
from c4ppo.collect.data import RolloutData
from c4ppo.ppo import losses
from c4ppo.ppo.batch import Batch, Columns, grow_payoff_scale, prepare_batch
from c4ppo.ppo.extra_loss import ExtraLoss, extra_terms, listed_losses, with_more_terms
from c4ppo.ppo.gradient_step import GradientStep
from c4ppo.ppo.kl_limit import KlLimit
from c4ppo.ppo.learner import central_critic_of, is_compiled
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.stats import Terms, UpdateStats, summarize
from c4ppo.ppo.teaching import teacher_loss
from c4ppo.ppo.update_checks import as_one_rollout, check_can_learn
from c4ppo.support.checked_once import while_unchanged
from c4ppo.support.ranks import ALONE, Ranks


@torch.enable_grad()
def update_model(
    agent: Agent,
    optimizer: torch.optim.Optimizer,
    data: RolloutData | Sequence[RolloutData],
    *,
    references: Sequence[Agent] = (),
    extra_loss: ExtraLoss | Sequence[ExtraLoss | None] | None = None,
    teacher: PlayerLike | None = None,
    generator: torch.Generator | None = None,
    ranks: Ranks = ALONE,
    **settings: Any,
) -> UpdateStats:
    """Train on the learner's moves, with `data.rewards` as they are now.

    Args:
        agent: The learner that collected `data`.
        optimizer: Any optimizer over its parameters.
        data: What `rollout` returned, or a list of such. It is not changed.
        references: The agents that `novelty_coef` rewards differing from.
        extra_loss: Your own terms, which are added to each minibatch's loss; or a list of such.
        teacher: A player to learn from as well.
        generator: Shuffles the rows. By default, torch's global one.
        ranks: The processes to average gradients with. `train` sets it, under `torchrun`.
        **settings: Named like the flags, such as `gamma` or `clip_coef`.
    """
    ppo = PpoSettings(**settings)
    data = as_one_rollout(data)
    check_can_learn(agent, optimizer, data, ppo, references)
    has_rows = bool(data.trainable.any())
    if not all(ranks.gather(has_rows)):  # the processes must all take the same number of steps
        return UpdateStats()
    grow_payoff_scale(agent, data, ranks)

    teacher = None if teacher is None else as_player(teacher)
    batch = prepare_batch(agent, data, ppo, references, teacher, generator)
    minibatches = _minibatches(agent, batch, ppo, generator, ranks)
    extra_losses = listed_losses(extra_loss)
    gradient_step = _make_gradient_step(agent, optimizer, data, extra_losses, ppo, ranks)
    kl_limit = KlLimit(agent, optimizer, ppo)
    # This may change with every update. As a Python number, it would be compiled in as a constant.
    ent_coef = torch.tensor(ppo.ent_coef, device=agent.device)

    # Eval mode keeps PPO's ratio right: with dropout or batch statistics, the network would not be
    # the policy that collected the data.
    steps: list[Terms] = []
    with agent.in_eval_mode(), while_unchanged("layers"):
        for rows in minibatches:
            minibatch = batch.take(rows) | {"rows": rows, "ent_coef": ent_coef}
            steps.append(gradient_step(minibatch))
            if kl_limit.is_exceeded_by(steps[-1]):
                break

    stats = summarize(steps, batch.explained_variance)
    if kl_limit.roll_back_if_exceeded(batch, ranks):
        return replace(stats, rolled_back=1)
    _update_running_statistics(agent, batch, minibatches[: len(steps)])
    if isinstance(optimizer, MuonAdam):
        optimizer.drop_tiny_moments()
    return stats


def loss_terms(log_probs: Tensor, values: Tensor, batch: Columns, ppo: PpoSettings) -> Terms:
    """A minibatch's `loss`, its parts and its diagnostics, named as in `UpdateStats`."""
    log_ratio = distribution.pick(log_probs, batch["actions"]) - batch["logprobs"]
    ratio = log_ratio.exp()
    advantages = losses.normalize(batch["advantages"]) if ppo.norm_adv else batch["advantages"]
    value_clip = ppo.clip_coef if ppo.clip_vloss else None

    policy = losses.policy_loss(ratio, advantages, ppo.clip_coef)
    value = losses.value_loss(values, batch["values"], batch["targets"], value_clip)
    entropy = distribution.entropy(log_probs).mean()
    ent_coef = batch.get("ent_coef", ppo.ent_coef)
    loss = ppo.pg_coef * policy + ppo.vf_coef * value - ent_coef * entropy
    terms = {"policy_loss": policy, "value_loss": value, "entropy": entropy}

    # That is all of standard PPO. Each of the next three terms is optional.
    if ppo.novelty_coef:
        terms["reference_divergence"] = losses.bounded_divergence(log_probs, batch["references"])
        loss = loss - ppo.novelty_coef * terms["reference_divergence"]
    if ppo.tactics_coef:
        terms["tactics_loss"] = losses.tactics_loss(log_probs, batch["sensible"])
        loss = loss + ppo.tactics_coef * terms["tactics_loss"]
    if "teacher_policy" in batch:
        terms["teacher_loss"] = teacher_loss(log_probs, values, batch)
        loss = loss + ppo.teacher_coef * terms["teacher_loss"]

    log_ratio, ratio = log_ratio.detach(), ratio.detach()
    return terms | {
        "loss": loss,
        "approx_kl": losses.approx_kl(log_ratio),
        "old_approx_kl": -log_ratio.mean(),
        "clipfrac": ((ratio - 1).abs() > ppo.clip_coef).float().mean(),
    }


def _minibatches(
    agent: Agent, batch: Batch, ppo: PpoSettings, generator: torch.Generator | None, ranks: Ranks
) -> list[Tensor]:
    """The row numbers of every minibatch of every epoch. Each epoch has a new shuffle."""
    count = min(ppo.num_minibatches, *ranks.gather(len(batch.rows)))  # equal in all processes
    minibatches: list[Tensor] = []
    for _ in range(ppo.update_epochs):
        minibatches += batch.shuffled_rows(generator).tensor_split(count)
    if is_compiled(agent):  # minibatches of equal size need only one compilation
        return [rows[: len(batch.rows) // count] for rows in minibatches]
    return minibatches


def _make_gradient_step(
    agent: Agent,
    optimizer: torch.optim.Optimizer,
    data: RolloutData,
    extra_losses: list[ExtraLoss],
    ppo: PpoSettings,
    ranks: Ranks,
) -> GradientStep:
    """A function that takes one optimizer step on a minibatch, for PPO's loss plus any extras."""
    # torch.compile can't trace a pydantic model, so the settings are copied to a plain object.
    plain_settings = SimpleNamespace(**dict(ppo))
    plain_settings.ent_coef = None  # it comes with the minibatch

    def compute_loss(minibatch: Columns) -> Terms:
        terms, prediction = agent.maybe_compiled(_ppo_loss)(agent, minibatch, plain_settings)
        for loss in extra_losses:
            extra = extra_terms(loss, agent, data, minibatch["rows"], prediction)
            terms = with_more_terms(terms, extra)
        return terms

    has_extra_loss = bool(extra_losses)
    return GradientStep(agent, optimizer, compute_loss, ppo, ranks, has_extra_loss=has_extra_loss)


def _ppo_loss(agent: Agent, minibatch: Columns, ppo: Any) -> tuple[Terms, Prediction]:
    """Run the network on a minibatch, and return the loss's terms and the network's outputs."""
    prediction = agent(minibatch["features"], minibatch["action_masks"])
    values = prediction.values / agent.game.payoff_scale  # in -1..1, like the targets
    if critic := central_critic_of(agent):
        values = critic(values, minibatch["opponent_id"])
        prediction = prediction._replace(values=values * agent.game.payoff_scale)
    terms = loss_terms(prediction.log_probs, values, minibatch, ppo)
    terms["repaired_logits"] = distribution.count_repairs(prediction.raw_logits).float()
    return terms, prediction


@torch.no_grad()
def _update_running_statistics(agent: Agent, batch: Batch, minibatches: list[Tensor]) -> None:
    """Let layers such as BatchNorm, in a user's network, update their running statistics.

    The gradient steps ran in eval mode, so this shows the network the minibatches once more.
    """
    if agent.network_source and list(agent.network.buffers()):
        for rows in minibatches:
            agent(batch.columns["features"][rows], batch.columns["action_masks"][rows])
