"""Losses that set the learner's top move in given positions."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any, NamedTuple

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.distribution import MASKED
from c4ppo.agents.players.player import Turn
from c4ppo.envs.make import make_env
from c4ppo.ppo.extra_loss import ExtraLoss

_BATCHES = 8


class Targets(NamedTuple):
    positions: Tensor
    """As moves, padded with -1."""
    moves: Tensor
    """A mask of the moves that are wanted in each."""

    @staticmethod
    def joined(*parts: tuple[Tensor, Tensor], most: int | None = None) -> "Targets":
        positions, moves = (torch.cat(column)[:most] for column in zip(*parts, strict=True))
        return Targets(positions.short(), moves)


class Correction(NamedTuple):
    """One kind of loss on `Targets`."""

    name: str
    rows: int
    """In a minibatch."""
    margin: float
    skew: int
    """Above 1, the first of the targets are drawn more often."""

    def loss(
        self, agent: Agent, targets: Targets, weight: float, generator: torch.Generator
    ) -> ExtraLoss | None:
        """For one update. It takes other positions for each minibatch."""
        if not (weight and len(targets.moves)):
            return None
        places = torch.rand(self.rows * _BATCHES, generator=generator).double() ** self.skew
        rows = (places * len(targets.moves)).long()
        env = make_env(agent.game, len(rows), seed=0, device=agent.device)
        env.reset(openings=targets.positions[rows].long())
        turn = Turn.of(env)
        columns = turn.features(agent), turn.action_mask, targets.moves[rows].to(agent.device)
        batches: Iterator[Any] = cycle(zip(*(c.split(self.rows) for c in columns), strict=True))

        def loss(*_: Tensor) -> dict[str, Tensor]:
            features, legal, wanted = next(batches)
            log_probs = agent(features, legal).log_probs
            return {self.name: weight * margin_loss(log_probs, wanted, self.margin)}

        return loss


OF_BLUNDERS = Correction("correction_loss", rows=128, margin=1.0, skew=3)
OF_HELD_MOVES = Correction("hold_loss", rows=384, margin=0.5, skew=1)


def margin_loss(log_probs: Tensor, wanted: Tensor, margin: float) -> Tensor:
    """0 once a wanted move leads all the others by `margin`, so it changes no more than it must."""
    best, rival = (log_probs.masked_fill(mask, MASKED).amax(1) for mask in (~wanted, wanted))
    return (margin - (best - rival)).relu().mean()
