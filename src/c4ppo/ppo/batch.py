"""Preparing a rollout for an update: its advantages, its value targets and the rows to train on."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.player import Player
from c4ppo.collect.data import RolloutData
from c4ppo.ppo import losses
from c4ppo.ppo.gae import compute_gae
from c4ppo.ppo.learner import central_critic_of
from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.teaching import default_share, lessons
from c4ppo.support.ranks import Ranks
from c4ppo.support.seeding import seeded

Columns = dict[str, Tensor]


@dataclass
class Batch:
    columns: Columns
    """Each has a row for each move. Payoffs and values are divided by the largest payoff."""
    rows: Tensor
    """The numbers of the rows to train on."""
    explained_variance: Tensor

    def take(self, rows: Tensor) -> Columns:
        return {name: column.index_select(0, rows) for name, column in self.columns.items()}

    def shuffled_rows(self, generator: torch.Generator | None) -> Tensor:
        device = generator.device if generator else self.rows.device
        return self.rows[torch.randperm(len(self.rows), generator=generator, device=device)]


@torch.no_grad()
def prepare_batch(
    agent: Agent,
    data: RolloutData,
    ppo: PpoSettings,
    references: Sequence[Agent],
    teacher: Player | None,
    generator: torch.Generator | None,
) -> Batch:
    """The advantages and the value targets, and the rows that are worth training on."""
    scaled = _in_critics_units(agent, data)
    advantages, targets = compute_gae(scaled, ppo.gamma, ppo.gae_lambda)
    columns = {
        "features": data.features_for(agent),
        "action_masks": data.action_masks,
        "actions": data.actions,
        "logprobs": data.logprobs,
        "opponent_id": data.opponent_id,
        "values": scaled.values,
        "advantages": advantages,
        "targets": targets,
    }
    if ppo.tactics_coef and (sensible_moves := agent.game.extras.sensible_moves):
        columns["sensible"] = sensible_moves(data.obs)
    if ppo.novelty_coef:
        policies = [
            other.infer(data.features_for(other), data.action_masks) for other in references
        ]
        columns["references"] = torch.stack([policy.log_probs for policy in policies], 1)

    rows = data.trainable.nonzero()[:, 0]
    batch = Batch(columns, rows, losses.explained_variance(scaled.values[rows], targets[rows]))
    if ppo.train_share < 1:
        count = math.ceil(ppo.train_share * len(rows))
        batch.rows = rows[_priority(columns, data)[rows].topk(count, sorted=False).indices]
    if teacher is not None and ppo.teacher_coef:
        generator = generator or seeded(None, rows.device)
        count = math.ceil((ppo.teacher_share or default_share(teacher)) * len(batch.rows))
        asked = batch.shuffled_rows(generator)[:count]
        columns |= lessons(teacher, agent.game, data, asked, generator)
    return batch


def grow_payoff_scale(agent: Agent, data: RolloutData, ranks: Ranks) -> None:
    """Raise the game's payoff scale to the largest payoff so far. A user's game may exceed it."""
    if not agent.game.own_rules:
        return
    largest = max(ranks.gather(float((data.totals * data.dones).abs().max())))
    if (game := agent.game.covering(largest)) is not agent.game:
        agent.game = game
        declaration = "max_payoff" if game.is_batched else 'metadata["max_payoff"]'
        logging.getLogger("c4ppo").info(
            f"A game of {game.name} paid {largest:g}, so values now reach that far. To start with "
            f"the right size, set {declaration}."
        )


def _in_critics_units(agent: Agent, data: RolloutData) -> RolloutData:
    """Divide rewards and values by the largest payoff, so that one `vf_coef` suits all games."""
    scale = agent.game.payoff_scale
    values, bootstrap = data.values / scale, data.bootstrap / scale
    if critic := central_critic_of(agent):
        values, bootstrap = critic(values, data.opponent_id), critic(bootstrap, data.opponent_id)
    return replace(data, rewards=data.rewards / scale, values=values, bootstrap=bootstrap)


def _priority(columns: Columns, data: RolloutData) -> Tensor:
    """How much each row has to teach: the size of its advantage, plus the chance of a blunder.

    Most moves whose advantage is near 0 were forced, or came after the game was decided.
    """
    priority = columns["advantages"].abs()
    if "sensible" in columns:
        priority = priority + (data.logits.exp() * ~columns["sensible"]).sum(1)
    return priority
