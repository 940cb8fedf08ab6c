"""A loss that teaches taking a win at once, and blocking the opponent's.

Rewards alone never teach that: a slow win earns as much as a win at once, and a lost game is lost
however soon it ends.
"""

from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.collect.distribution import MASKED
from c4ppo.collect.protocols import Prediction
from c4ppo.games.game import Game
from c4ppo.ppo.objective import Columns, Objective, Terms
from c4ppo.support.errors import InputError


class Tactics(Objective):
    """For one rollout."""

    is_traceable = True

    def __init__(self, weight: float, game: Game, data: RolloutData) -> None:
        require_tactics(game)
        assert game.extras.sensible_moves
        self._weight, self._sensible = weight, game.extras.sensible_moves(data.obs)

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


def require_tactics(game: Game) -> None:
    if not game.extras.sensible_moves:
        raise InputError(f"tactics_coef is for the ordinary rules of Connect Four, not {game.name}")
