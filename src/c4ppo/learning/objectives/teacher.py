"""Learning from a teacher's policy and value: distillation or, from a search, expert iteration."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.player import Player, ask
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Prediction
from c4ppo.envs.turn import Turn
from c4ppo.ppo.objective import Columns, Objective, Terms
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded

_ROWS_AT_ONCE = 4096
_SHARE_OF_A_SLOW_TEACHER = 0.02


class Teacher(Objective):
    """It asks the player about a `share` of the rows that are trained on."""

    is_traceable = True

    def __init__(
        self, player: Player, weight: float, share: float | None, generator: torch.Generator | None
    ) -> None:
        self._player, self._weight, self._generator = player, weight, generator
        self._is_network = isinstance(player, NetworkPlayer)
        self._share = share or (1.0 if self._is_network else _SHARE_OF_A_SLOW_TEACHER)

    def prepare(self, data: RolloutData, agent: Agent) -> Columns:
        """Its policy and value. Rows that it is not asked about get zeros and a value of NaN."""
        if data.moves is None and not self._is_network:
            raise InputError(
                "this teacher needs the moves: collect with rollout(..., with_moves=True)"
            )
        game, rows = agent.game, data.trainable.nonzero()[:, 0]
        generator = self._generator or seeded(None, rows.device)
        order = torch.randperm(len(rows), generator=generator, device=generator.device)
        asked = rows[order[: math.ceil(self._share * len(rows))]]
        moves = data.obs[:, :0] if data.moves is None else data.moves
        policy, values = torch.zeros_like(data.logits), torch.full_like(data.values, torch.nan)
        for part in filter(len, asked.split(_ROWS_AT_ONCE)):
            legal = data.action_masks[part] & game.legal_moves_in(data.obs[part])
            turn = Turn(game, data.obs[part], legal, moves[part].long(), generator)
            policy[part], values[part] = (each.to(policy) for each in _opinion(self._player, turn))
        return {
            "teacher_policy": policy * data.action_masks,
            "teacher_values": values / agent.payoff_scale,
        }

    def loss(self, batch: Columns, prediction: Prediction) -> Terms:
        loss = teacher_loss(prediction.log_probs, prediction.values, batch)
        return {"loss": self._weight * loss, "teacher_loss": loss}


def teacher_loss(log_probs: Tensor, values: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """The KL divergence from the teacher, plus half the squared value error, where it was asked."""
    policy, targets = batch["teacher_policy"], batch["teacher_values"]
    divergence = (policy.xlogy(policy) - policy * log_probs).sum()
    errors = ~targets.isnan() * (values - targets.nan_to_num())
    return (divergence + 0.5 * errors.square().sum()) / policy.sum().clamp(min=1)


def _opinion(teacher: Player, turn: Turn) -> tuple[Tensor, Tensor]:
    """The teacher's policy and value. A search gives only its move, and other players no value."""
    if isinstance(teacher, NetworkPlayer):
        teacher.agent.check_plays(turn.game)
        prediction = teacher.agent.infer(turn.features(teacher.agent), turn.action_mask)
        return prediction.log_probs.exp(), prediction.values
    if isinstance(teacher, SearchPlayer):
        results = teacher.search(turn)
        moves = torch.tensor([result.move for result in results])
        return F.one_hot(moves, turn.game.num_actions), torch.tensor([r.value for r in results])
    return ask(teacher, turn)[0], torch.tensor(torch.nan)
