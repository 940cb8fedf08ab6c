"""Players that do not look ahead."""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.player import HasTable, Player, ask, uniform_over
from c4ppo.collect.distribution import probabilities_of
from c4ppo.envs.turn import Turn
from c4ppo.envs.views import Views, views_of
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded


@dataclass(frozen=True)
class RandomPlayer:
    def __call__(self, turn: Turn) -> Tensor:
        return uniform_over(turn.action_mask)

    def __str__(self) -> str:
        return "random"


@dataclass(frozen=True)
class NetworkPlayer:
    """An agent's top move, which may be a stored one; or with `sample`, its network's policy."""

    agent: Agent
    sample: bool = False

    def __call__(self, turn: Turn) -> Tensor:
        self.agent.check_plays(turn.game)
        features, legal = turn.features(self.agent), turn.action_mask
        # Where something is hidden, a fixed move would give its hand away.
        if self.sample or turn.game.has_hidden_information:
            return probabilities_of(self.agent.infer(features, legal).log_probs)
        moves = self.agent.top_moves(features, legal)
        if proof := self.agent.proof:
            moves = proof.overrule(moves, turn.obs, legal)
        return F.one_hot(moves, turn.game.num_actions).float()

    def __str__(self) -> str:
        return "sample:network" if self.sample else "network"


@dataclass(frozen=True, kw_only=True)
class TabulatedPlayer(NetworkPlayer, HasTable):
    """A frozen network with all its answers. Many of these can be asked as quickly as one."""

    views: Views = field(compare=False)
    table: Tensor = field(compare=False)


def tabulated(player: Player, game: Game) -> Player:
    """A frozen network with its table, if the game is small enough. Else the player as it is."""
    if type(player) is not NetworkPlayer or not (views := views_of(game)):
        return player
    no_moves = torch.full((len(views.obs), game.max_moves + 1), NO_MOVE)
    table, _ = ask(player, Turn(game, views.obs, views.legal, no_moves, seeded(0)))
    return TabulatedPlayer(player.agent, player.sample, views=views, table=table)


@dataclass(frozen=True)
class AbsentPlayer:
    """Stands for a user's function in an archive that was loaded, since files hold no code."""

    reference: str

    def __call__(self, turn: Turn) -> Tensor:
        raise InputError(
            f"the player {self.reference} is your own function, and files hold no code: "
            "pass it again, as in Archive.load(path, players={name: function})"
        )

    def __str__(self) -> str:
        return self.reference
