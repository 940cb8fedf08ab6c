"""Losses that set the learner's top move in given positions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.collect.distribution import MASKED
from c4ppo.collect.protocols import Prediction
from c4ppo.envs.make import make_env
from c4ppo.games.game import Game
from c4ppo.ppo.objective import Columns, Objective, Terms

_BATCHES = 8


class Targets(NamedTuple):
    positions: Tensor
    """As moves, padded with -1."""
    moves: Tensor
    """A mask of the moves that are wanted in each."""

    @staticmethod
    def none(game: Game) -> "Targets":
        no_games = torch.zeros(0, game.max_moves, dtype=torch.short)
        return Targets(no_games, torch.zeros(0, game.num_actions, dtype=torch.bool))

    @staticmethod
    def joined(*parts: tuple[Tensor, Tensor], most: int | None = None) -> "Targets":
        positions, moves = (torch.cat(column)[:most] for column in zip(*parts, strict=True))
        return Targets(positions.short(), moves)


class Kind(NamedTuple):
    """One kind of loss on `Targets`."""

    name: str
    rows: int
    """In a minibatch."""
    margin: float
    skew: int
    """Above 1, the first of the targets are drawn more often."""


OF_BLUNDERS = Kind("correction_loss", rows=128, margin=1.0, skew=3)
OF_HELD_MOVES = Kind("hold_loss", rows=384, margin=0.5, skew=1)


@dataclass
class Correction(Objective):
    """For one update. It runs the network itself, on other targets for each minibatch."""

    kind: Kind
    targets: Targets
    weight: float
    generator: torch.Generator

    def prepare(self, data: RolloutData, agent: Agent) -> None:
        kind, targets, self._agent = self.kind, self.targets, agent
        places = torch.rand(kind.rows * _BATCHES, generator=self.generator).double() ** kind.skew
        rows = (places * len(targets.moves)).long()
        env = make_env(agent.game, len(rows), seed=0, device=agent.device)
        env.reset(openings=targets.positions[rows].long())
        turn = env.turn()
        columns = turn.features(agent), turn.action_mask, targets.moves[rows].to(agent.device)
        self._batches: Iterator[Any] = cycle(
            zip(*(c.split(kind.rows) for c in columns), strict=True)
        )

    def loss(self, batch: Columns, prediction: Prediction) -> Terms:
        features, legal, wanted = next(self._batches)
        log_probs = self._agent(features, legal).log_probs
        return {self.kind.name: self.weight * margin_loss(log_probs, wanted, self.kind.margin)}


def margin_loss(log_probs: Tensor, wanted: Tensor, margin: float) -> Tensor:
    """0 once a wanted move leads all the others by `margin`, so it changes no more than it must."""
    best, rival = (log_probs.masked_fill(mask, MASKED).amax(1) for mask in (~wanted, wanted))
    return (margin - (best - rival)).relu().mean()
