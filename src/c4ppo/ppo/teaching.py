"""Learning from a teacher's policy and value: distillation or, from a search, expert iteration."""

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.players.player import Player, Turn, ask
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.collect.data import RolloutData
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError

_ROWS_AT_ONCE = 4096
_SHARE_OF_A_SLOW_TEACHER = 0.02


def default_share(teacher: Player) -> float:
    return 1.0 if isinstance(teacher, NetworkPlayer) else _SHARE_OF_A_SLOW_TEACHER


@torch.no_grad()
def lessons(
    teacher: Player, game: Game, data: RolloutData, rows: Tensor, generator: torch.Generator
) -> dict[str, Tensor]:
    """The teacher's policy and value for these rows. Other rows get zeros and a value of NaN."""
    if data.moves is None and not isinstance(teacher, NetworkPlayer):
        raise InputError("this teacher needs the moves: collect with rollout(..., with_moves=True)")
    policy, values = torch.zeros_like(data.logits), torch.full_like(data.values, torch.nan)
    for part in rows.split(_ROWS_AT_ONCE):
        obs, moves = data.obs[part], (data.obs[:, :0] if data.moves is None else data.moves)[part]
        legal = data.action_masks[part] & game.legal_moves_in(obs)
        found = _opinion(teacher, Turn(game, obs, legal, moves.long(), generator))
        policy[part], values[part] = (answer.to(policy) for answer in found)
    return {
        "teacher_policy": policy * data.action_masks,
        "teacher_values": values / game.payoff_scale,
    }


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
