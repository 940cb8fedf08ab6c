"""Estimating the meta-game: snapshots play each other where the mixture depends on the result."""

from dataclasses import dataclass, field
from itertools import count

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.players.player import Player
from c4ppo.evaluation.matches import payoffs_of_pairs
from c4ppo.games.game import Game
from c4ppo.ratings.metagame import MetaGame
from c4ppo.support.intervals import Z_95
from c4ppo.support.seeding import derive_seed

_SPARE = 1.5
"""This many times the games that are needed are played, so that new weights seldom need more."""
_FIRST_SAMPLES, _GROWTH = 32, 4
"""A pairing's samples grow in steps, so that a snapshot that is clearly losing drops out early."""


@dataclass
class PayoffSamples:
    """Running sums of what each snapshot has won from each other one.

    One sample is a pair of games with the seats swapped, in the game's own units. These games stay
    out of the ratings, which go by wins and would be slow to take in so many.
    """

    names: list[str] = field(default_factory=list)
    totals: Tensor = field(default_factory=lambda: torch.zeros(3, 0, 0, dtype=torch.float64))
    """The samples' count, their sum and the sum of their squares, (3, names, names)."""
    games: int = 0
    """All that have been played, also by snapshots that have retired."""

    def play_until_trusted(
        self, game: Game, players: dict[str, Player], games: int, seed: int
    ) -> MetaGame:
        """Solve the meta-game, play the games that its solution lacks, and repeat.

        The mixture is trusted once each contender's payoff against it is as precise as so many
        `games` against it would make it. A contender is a snapshot that is not clearly losing.
        """
        self._keep_only(list(players))
        if not (game.has_chance or game.has_hidden_information):
            return self._exact_meta_game(game, list(players.values()), seed)
        for attempt in count():
            meta_game = self._meta_game(game.payoff_scale)
            missing = missing_samples(meta_game, self.totals[0], games / 2)
            if not missing.any():
                break
            step = (_GROWTH - 1) * self.totals[0].long()
            missing = missing.minimum(step.clamp(min=_FIRST_SAMPLES))
            self._play(game, list(players.values()), missing, derive_seed(seed, attempt))
        return meta_game

    def _exact_meta_game(self, game: Game, players: list[Player], seed: int) -> MetaGame:
        """Here snapshots play their top moves, so one pair of games tells a payoff exactly."""
        self._play(game, players, (self.totals[0] == 0).long().fill_diagonal_(0), seed)
        payoffs = self.totals[1] / game.payoff_scale
        return MetaGame.solved(self.names, payoffs, torch.zeros_like(payoffs))

    def _keep_only(self, names: list[str]) -> None:
        """Drop the snapshots that have left, and add empty rows for the new ones at the end."""
        kept = torch.tensor([name in names for name in self.names], dtype=torch.bool)
        added = len(names) - int(kept.sum())
        self.totals = F.pad(self.totals[:, kept][:, :, kept], (0, added, 0, added))
        self.names = names

    def _meta_game(self, scale: float) -> MetaGame:
        counts, sums, squares = self.totals
        means = sums / scale / counts.clamp(min=1)
        # One more sample of the largest size keeps a few equal results from looking certain.
        variances = (squares / scale**2 - counts * means**2 + 1) / counts.clamp(min=1)
        errors = (variances / counts.clamp(min=1)).sqrt().fill_diagonal_(0)
        return MetaGame.solved(self.names, means, errors)

    def _play(self, game: Game, players: list[Player], samples: Tensor, seed: int) -> None:
        """Play so many samples between each row and each column."""
        pairings = samples.triu().nonzero()
        sides = pairings.repeat_interleave(samples[pairings.unbind(1)], 0)
        payoffs = payoffs_of_pairs(game, players, sides, seed).double()
        for (rows, columns), results in ((sides.T, payoffs), (sides.T.flip(0), -payoffs)):
            for power, total in enumerate(self.totals):
                total.index_put_((rows, columns), results**power, accumulate=True)
        self.games += 2 * len(sides)


def missing_samples(meta_game: MetaGame, counts: Tensor, wanted: float) -> Tensor:
    """How many more samples each two snapshots need before the Nash mixture can be trusted.

    A snapshot's payoff against the mixture is `sum(p * payoffs)`. If it has `n` samples against
    each member, that is as precise as `1 / sum(p**2 / n)` samples against the mixture itself. The
    cheapest way to raise that number is to share the samples out in proportion to `p`.

    Args:
        meta_game: As the samples so far estimate it.
        counts: Those samples, (snapshots, snapshots).
        wanted: How many samples against the mixture each contender should have the precision of.
    """
    weights = torch.tensor(meta_game.nash, dtype=torch.float64)
    margins = Z_95 * (meta_game.errors**2 @ weights**2).sqrt()
    is_contender = (weights > 0) | (meta_game.payoffs @ weights + margins >= 0)
    # A snapshot's payoff against itself is 0, and needs no games.
    needed = weights.repeat(len(weights), 1).fill_diagonal_(0)
    worth = 1 / (needed**2 / counts).where(needed > 0, 0).sum(1)
    targets = (_SPARE * wanted * needed).ceil() * (is_contender & (worth < wanted))[:, None]
    return (targets.maximum(targets.T) - counts).clamp(min=0).long()
