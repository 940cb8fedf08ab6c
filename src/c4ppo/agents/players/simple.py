"""Players that do not look ahead."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.player import Turn, uniform_over
from c4ppo.support.errors import InputError


@dataclass(frozen=True)
class RandomPlayer:
    def __call__(self, turn: Turn) -> Tensor:
        return uniform_over(turn.action_mask)

    def __str__(self) -> str:
        return "random"


@dataclass(frozen=True)
class NetworkPlayer:
    """An agent's top move or, with `sample`, its whole policy."""

    agent: Agent
    sample: bool = False

    def __call__(self, turn: Turn) -> Tensor:
        self.agent.check_plays(turn.game)
        inputs = turn.features(self.agent), turn.action_mask
        if (
            self.sample or turn.game.has_hidden_information
        ):  # there a fixed move would give its hand away
            return self.agent.infer(*inputs).log_probs.exp()
        return F.one_hot(self.agent.top_moves(*inputs)[0], turn.game.num_actions).float()

    def __str__(self) -> str:
        return "sample:network" if self.sample else "network"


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
