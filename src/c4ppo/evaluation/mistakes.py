"""A player's moves and values, judged against solved positions."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.envs import bitboard
from c4ppo.envs.game import CONNECT_FOUR, require_connect_four
from c4ppo.envs.make import make_env
from c4ppo.evaluation.intervals import mean_interval
from c4ppo.evaluation.matches import Progress
from c4ppo.evaluation.positions import Positions
from c4ppo.players.grammar import agent_of
from c4ppo.players.player import Player, Turn, ask
from c4ppo.players.solver import FULL_COLUMN

_POSITIONS_AT_ONCE = 1024


class Opinions(NamedTuple):
    choices: Tensor
    """The probability with which the player picks each column, (positions, 7)."""
    policy: Tensor
    """Its network's policy, or `choices` again if it has no network."""
    values: Tensor | None


@dataclass(frozen=True)
class Assessment:
    """Rates are in 0..1. One that no position puts to the test is `None`."""

    positions: int
    mistake_rate: float
    interval: tuple[float, float]
    by_set: dict[str, float]
    interval_by_set: dict[str, tuple[float, float]]
    missed_wins: float | None
    missed_blocks: float | None
    value_accuracy: float | None
    value_error: float | None


def require_judgeable(player: Player) -> None:
    if agent := agent_of(player):
        require_connect_four(agent.game, "the solver, which judges positions,")


@torch.no_grad()
def consult(player: Player, positions: Positions, progress: Progress | None = None) -> Opinions:
    require_judgeable(player)
    agent = agent_of(player)
    choices, policies, values = [], [], []
    for moves in positions.moves.split(_POSITIONS_AT_ONCE):
        env = make_env(CONNECT_FOUR, len(moves), seed=0)
        env.reset(openings=moves)
        turn = Turn.of(env)
        choices.append(ask(player, turn)[0])
        if agent:
            prediction = agent.predict(turn.obs.to(agent.device))
            policies.append(prediction.log_probs.exp().cpu())
            values.append(prediction.values.cpu())
        if progress:
            progress(len(moves))
    return Opinions(
        torch.cat(choices), torch.cat(policies or choices), torch.cat(values) if values else None
    )


def assess(player: Player, positions: Positions, progress: Progress | None = None) -> Assessment:
    """Judge a player on scored positions. A mistake is a move that worsens the game's outcome.

    A player that draws its moves is charged the probability that it draws a mistake.
    """
    choices, _, values = consult(player, positions, progress)
    scores = torch.tensor(positions.scores)
    outcomes = scores.sign().masked_fill(scores == FULL_COLUMN, -2)
    best = outcomes.amax(1)
    mistakes = (choices.double() * (outcomes < best[:, None])).sum(1)
    members: dict[str, list[int]] = {}
    for index, name in enumerate(positions.sets):
        members.setdefault(name, []).append(index)
    sets = {name: mistakes[indices] for name, indices in members.items()}
    by_set = {name: float(group.mean()) for name, group in sets.items()}

    board = bitboard.from_moves(positions.moves)
    wins, blocks = bitboard.winning_moves(board), bitboard.blocking_moves(board)
    can_win = wins.any(1)
    must_block = blocks.any(1) & ~can_win & (best >= 0)
    return Assessment(
        positions=len(positions),
        mistake_rate=sum(by_set.values()) / len(by_set),
        interval=mean_interval(*sets.values()),
        by_set=by_set,
        interval_by_set={name: mean_interval(group) for name, group in sets.items()},
        missed_wins=_mean((choices * ~wins).sum(1)[can_win]),
        missed_blocks=_mean((choices * ~blocks).sum(1)[must_block]),
        value_accuracy=None if values is None else _mean(_as_outcome(values) == best),
        value_error=None if values is None else _mean((values - best).square()),
    )


def _as_outcome(values: Tensor) -> Tensor:
    """A win above 1/3, a loss below -1/3, and a draw between."""
    return values.sign() * (values.abs() > 1 / 3)


def _mean(samples: Tensor) -> float | None:
    return float(samples.double().mean()) if len(samples) else None
