"""A loss that teaches taking a win at once, and blocking the opponent's.

Rewards alone never teach that: a slow win earns as much as a win at once, and a lost game is lost
however soon it ends.
"""

import math

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.collect.distribution import MASKED
from c4ppo.collect.protocols import Prediction
from c4ppo.envs.samples import size_of
from c4ppo.envs.simulators import simulator_of
from c4ppo.games.board.simulator import BoardSimulator
from c4ppo.games.game import Game
from c4ppo.games.lookahead.minimax import minimax_scores
from c4ppo.games.positions import Positions
from c4ppo.ppo.objective import Columns, Objective, Terms
from c4ppo.support.errors import InputError

_MOVES_FOR_A_ROW, _FEW_MOVES = 4, 8


class Tactics(Objective):
    """For one rollout."""

    is_traceable = True

    def __init__(self, weight: float, game: Game, data: RolloutData) -> None:
        require_tactics(game)
        quickly = game.extras.sensible_moves
        self._weight = weight
        self._sensible = quickly(data.obs) if quickly else _sensible_moves(game, data)

    def chance_of_a_blunder(self, data: RolloutData) -> Tensor:
        return (data.logits.exp() * ~self._sensible).sum(1)

    def prepare(self, data: RolloutData, agent: Agent) -> Columns:
        return {"sensible": self._sensible}

    def loss(self, batch: Columns, prediction: Prediction) -> Terms:
        loss = tactics_loss(prediction.log_probs, batch["sensible"])
        return {"loss": self._weight * loss, "tactics_loss": loss}


def tactics_loss(log_probs: Tensor, sensible: Tensor) -> Tensor:
    """`-mean(log P(a sensible move))`. It favours no sensible move over another.

    Args:
        log_probs: (rows, actions).
        sensible: The moves that win at once, or else those that allow no such win, (rows, actions).
    """
    return -log_probs.masked_fill(~sensible, MASKED).logsumexp(1).mean()


def _sensible_moves(game: Game, data: RolloutData) -> Tensor:
    """By the rules, in as many rows as a few moves for each pay for. In the others all moves are.

    It looks for blocks only in a game with few moves, since that takes a second ply.
    """
    simulator, size = simulator_of(game, data.actions.device), size_of(game)
    depth = 2 if size.branching <= _FEW_MOVES else 1
    cost = size.branching**depth + size.length / 2 * needs_moves_for_tactics(game)
    rows = data.trainable.nonzero()[:: math.ceil(cost / _MOVES_FOR_A_ROW), 0]
    sensible = torch.ones_like(data.action_masks)
    if not len(rows):
        return sensible
    if isinstance(simulator, BoardSimulator):
        positions = Positions.at(simulator, simulator.from_observations(data.obs[rows]))
    elif data.moves is None:
        raise InputError("tactics_coef needs the moves: collect with rollout(..., with_moves=True)")
    else:
        positions = Positions.of(simulator, data.moves[rows])
    scores = minimax_scores(positions, depth)
    ranks = (scores >= 1).long() + (scores > -1) + scores.isfinite()
    sensible[rows] = ranks == ranks.amax(1, keepdim=True)
    return sensible


def needs_moves_for_tactics(game: Game) -> bool:
    """Whether a position has to be played again, since its observation does not give it."""
    return not (game.extras.sensible_moves or game.board)


def require_tactics(game: Game) -> None:
    game.require_foresight("tactics_coef")
