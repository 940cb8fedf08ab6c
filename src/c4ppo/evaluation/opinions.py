"""What a player makes of positions of Connect Four."""

from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.agent import distribution
from c4ppo.envs.game import CONNECT_FOUR, require_connect_four
from c4ppo.envs.make import make_env
from c4ppo.envs.notation import pad_moves
from c4ppo.envs.position import Position
from c4ppo.evaluation.matches import Progress
from c4ppo.players.grammar import agent_of
from c4ppo.players.player import Player, Turn, ask

_POSITIONS_AT_ONCE = 1024


class Opinions(NamedTuple):
    choices: Tensor
    """The probability with which the player picks each column, (positions, 7)."""
    policy: Tensor
    """Its network's policy, or `choices` again if it has no network."""
    values: Tensor | None


def require_judgeable(player: Player, who: str = "the solver, which judges positions,") -> None:
    if agent := agent_of(player):
        require_connect_four(agent.game, who)


@torch.no_grad()
def consult(
    player: Player, moves: Tensor, progress: Progress | None = None, seed: int = 0
) -> Opinions:
    """`moves` are those of unfinished games, padded with -1."""
    require_judgeable(player)
    agent = agent_of(player)
    choices, policies, values = [], [], []
    for part in moves.split(_POSITIONS_AT_ONCE):
        env = make_env(CONNECT_FOUR, len(part), seed=seed)
        env.reset(openings=part)
        turn = Turn.of(env)
        choices.append(ask(player, turn)[0])
        if agent:
            prediction = agent.predict(turn.obs.to(agent.device))
            policies.append(prediction.log_probs.exp().cpu())
            values.append(prediction.values.cpu())
        if progress:
            progress(len(part))
    return Opinions(
        torch.cat(choices), torch.cat(policies or choices), torch.cat(values) if values else None
    )


def choose_move(player: Player, position: Position, generator: torch.Generator) -> int:
    seed = int(torch.randint(2**62, (), generator=generator))
    choices = consult(player, pad_moves([position.moves]), seed=seed).choices
    return int(distribution.sample(choices, generator))
