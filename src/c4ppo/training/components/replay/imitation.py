"""Self-imitation (Oh et al., 2018): making the moves of one's own past wins more likely."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.collect import distribution
from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Prediction
from c4ppo.envs.env import Env
from c4ppo.ppo.objective import Columns, Objective, Terms
from c4ppo.training.components.replay.memory import Memory, any_below, first_moves

_VALUE_WEIGHT = 0.01


class Examples(NamedTuple):
    """Moves that a winner made, and the discounted return that followed each."""

    features: Tensor
    action_masks: Tensor
    actions: Tensor
    returns: Tensor


@dataclass
class Imitation(Objective):
    """For one update. Its rows are not the rollout's, so it runs the network itself."""

    weight: float
    wins: Memory
    scratch: Env
    gamma: float
    generator: torch.Generator

    def prepare(self, data: RolloutData, agent: Agent) -> None:
        self._agent = agent
        self._examples = draw_examples(self.wins, agent, self.scratch, self.gamma, self.generator)

    def loss(self, batch: Columns, prediction: Prediction) -> Terms:
        return {"imitation_loss": self.weight * imitation_loss(self._agent, self._examples)}


def draw_examples(
    wins: Memory, agent: Agent, scratch: Env, gamma: float, generator: torch.Generator
) -> Examples:
    """Draw one example for each board of `scratch`, on which their positions are set up."""
    games = wins.draw(scratch.num_envs, generator)
    moves_left = any_below((games.lengths + 1) // 2, generator)
    plies = games.lengths - 1 - 2 * moves_left
    scratch.reset(openings=first_moves(games.moves, games.lengths - 1).long())
    winners = scratch.seat
    scratch.reset(openings=first_moves(games.moves, plies).long())
    # Where turns repeat, such a move may be the loser's. A return of -1 is never imitated.
    returns = (gamma**moves_left).to(agent.device).where(scratch.seat == winners, -1)
    turn, actions = scratch.turn(), distribution.pick(games.moves, plies).long().to(agent.device)
    masks = turn.action_mask.scatter(1, actions[:, None], True)  # an illegal one may be skipped
    return Examples(turn.features(agent), masks, actions, returns)


def imitation_loss(agent: Agent, examples: Examples) -> Tensor:
    """`-mean(log p(move) * gain)`, with `gain = max(0, return - value)`."""
    log_probs, values, *_ = agent(examples.features, examples.action_masks)
    gains = (examples.returns - values).clamp(min=0)
    policy = -(distribution.pick(log_probs, examples.actions) * gains.detach()).mean()
    return policy + _VALUE_WEIGHT * gains.square().mean()
