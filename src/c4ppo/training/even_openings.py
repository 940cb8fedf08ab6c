"""Openings that the learner takes for even. Most random ones are decided, and teach little."""

from collections.abc import Callable

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.envs.simulators import simulator_of
from c4ppo.games.positions import Positions

Draw = Callable[[Tensor, int, torch.Generator], Tensor]
_NOISE = 0.3
"""Added to each distance from an even game, so that some variety stays."""


def most_even(
    candidates: int,
    agent: Agent,
    draw: Draw,
    lengths: Tensor,
    longest: int,
    generator: torch.Generator,
) -> Tensor:
    """For each length, the one of so many drawn openings whose value is nearest to 0."""
    moves = draw(lengths.repeat_interleave(candidates), longest, generator)
    values = torch.cat([_values_after(part, agent) for part in moves.split(8192)])
    noise = _NOISE * torch.rand(len(moves), generator=generator, device=moves.device)
    best = (values.abs() + noise).view(-1, candidates).argmin(1)
    return moves[candidates * torch.arange(len(best), device=best.device) + best]


@torch.no_grad()
def _values_after(moves: Tensor, agent: Agent) -> Tensor:
    positions = Positions.of(simulator_of(agent.game, moves.device), moves)
    if (features := agent.features_of(positions)) is None:
        features = agent.compute_features(positions.observe())
    mask = positions.legal()
    with agent.in_eval_mode():
        return agent(features, mask, torch.zeros_like(mask[:, 0])).values / agent.payoff_scale
