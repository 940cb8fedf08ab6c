"""The league of PSRO, policy-space response oracles (Lanctot et al., 2017).

A run is a series of rounds. In each, a new network learns to beat a mixture of the archive's
snapshots, and then joins the archive. The mixture is the Nash equilibrium of the meta-game between
the snapshots, and it is also the run's result. With uniform weights, this is fictitious play.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, ClassVar

import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import Networks
from c4ppo.agents.players.grammar import as_player
from c4ppo.agents.players.lineup import Lineup
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.simple import tabulated
from c4ppo.evaluation.matches import match
from c4ppo.league.league import League
from c4ppo.league.payoff_samples import PayoffSamples
from c4ppo.ratings.metagame import MetaGame
from c4ppo.support.seeding import derive_seed
from c4ppo.support.storage import StateDict

_FINAL_GAMES_FACTOR = 4
"""Noise in a round's mixture only varies the next network. In the last, it spoils the result."""


@dataclass
class PsroLeague(League):
    """A league in which each review ends a round."""

    result_is_mixture: ClassVar[bool] = True

    samples: PayoffSamples = field(default_factory=PayoffSamples)
    learner_has_lost: bool = False
    """Clearly, to the mixture, at the last review. A best response never does, so it trains on."""
    _players: dict[str, Player] = field(default_factory=dict, init=False)

    def is_due(self, update: int) -> bool:
        return update % self.settings.league_interval == 0

    def needs_new_learner(self, updates: int) -> bool:
        return updates > 0 and self.is_due(updates) and not self.learner_has_lost

    def rivals(self) -> Lineup:
        """The whole mixture, and not a few draws from it: the learner has to beat all of it."""
        if self._rivals is None:
            names, meta_game = self.archive.snapshots, self.archive.meta_game
            weights = meta_game.weights if meta_game else [1.0] * len(names)
            members = {name: weight for name, weight in zip(names, weights, strict=True) if weight}
            self._rivals = Lineup(map(self._player, members), members.values())
        return self._rivals

    def review(self, agent: Agent, global_step: int, *, is_last: bool = False) -> dict[str, Any]:
        """Test the learner against the mixture, add it to the archive, and find the new mixture."""
        seed, games = derive_seed(self.seed, "round", self.reviews), self.settings.payoff_games
        game, even_games = self.archive.game, games + games % 2
        result = match(agent, self.rivals(), even_games, env_id=game, opening_moves=0, seed=seed)
        self.learner_has_lost = result.mean_payoff < -result.games.payoff_margin(
            game, independent=1
        )
        metrics = super().review(agent, global_step)

        games *= _FINAL_GAMES_FACTOR if is_last else 1
        self._players = {name: self._player(name) for name in self.archive.snapshots}
        meta_game = self.samples.play_until_trusted(game, self._players, games, derive_seed(seed))
        self.archive.meta_game = meta_game = self._retire_unused(self._with_own_weights(meta_game))
        return metrics | {
            "league/size": len(self.archive.snapshots),
            "mixture/members": sum(weight > 0 for weight in meta_game.weights),
            "mixture/payoff_games": self.samples.games,
            "mixture/exploiter_payoff": result.mean_payoff,
            "mixture/exploitability_lower_bound": result.lower_bound,
        }

    def _first_guess_and_opponents(self, generator: torch.Generator) -> tuple[float, list[str]]:
        """The snapshots' mean rating; and the anchor, with others that are drawn evenly.

        Each network is trained to beat the last few. If it were rated against those, the ratings
        would climb by hundreds in every round, while the policies only went round in circles.
        """
        rating, names = self.archive.rating, self.archive.snapshots
        order = [names[index] for index in torch.randperm(len(names), generator=generator)]
        opponents = list(dict.fromkeys([str(rating.anchor), *order]))
        ratings = rating.ratings
        first_guess = fmean(ratings[name].mu for name in names)
        return first_guess, opponents[: self.settings.rating_opponents]

    def _with_own_weights(self, meta_game: MetaGame) -> MetaGame:
        if self.settings.matchmaking != "uniform":
            return meta_game
        count = len(meta_game.names)
        return meta_game._replace(weights=[1 / count] * count)

    def _make_room(self, newcomer: str) -> None:
        """Not yet: only the new mixture tells which snapshots have no weight."""

    def _retire_unused(self, meta_game: MetaGame) -> MetaGame:
        """Shrink the archive to `archive_size`, from the snapshot that loses most to the mixture.

        A member with weight stays, whatever the size. So do the first snapshot and the newest.
        """
        names = meta_game.names
        payoffs = meta_game.payoffs @ torch.tensor(meta_game.nash, dtype=torch.float64)
        unused = [index for index in range(1, len(names) - 1) if not meta_game.weights[index]]
        excess = max(0, len(names) - self.settings.archive_size)
        for index in sorted(unused, key=lambda index: float(payoffs[index]))[:excess]:
            self.archive.remove(names[index])
        return meta_game.among(self.archive.snapshots)

    def _player(self, name: str) -> Player:
        """A snapshot as a member of the mixture. It plays as it does in a match."""
        if name not in self._players:
            self._players[name] = tabulated(as_player(self.archive[name]), self.archive.game)
        return self._players[name]

    # Checkpoints.

    def _as_opponents(self, name: str) -> list[Player]:
        is_snapshot = isinstance(self.archive[name], Agent)
        return [self._player(name)] if is_snapshot else super()._as_opponents(name)

    def unpack_opponent(self, tree: StateDict, network: Networks) -> Player:
        player = super().unpack_opponent(tree, network)
        has_retired = "name" not in tree
        return tabulated(player, self.archive.game) if has_retired else player

    def to_tree(self) -> StateDict:
        return super().to_tree() | {
            "samples": vars(self.samples),
            "learner_has_lost": self.learner_has_lost,
        }

    def load_tree(self, tree: StateDict, network: Networks, players: Mapping[str, Player]) -> None:
        super().load_tree(tree, network, players)
        self.samples, self._players = PayoffSamples(**tree["samples"]), {}
        self.learner_has_lost = tree["learner_has_lost"]
