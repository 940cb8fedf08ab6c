"""Parts of a user's own, which tests pass as objects and as `FILE.py:NAME`."""

import numpy as np
import torch
from pettingzoo.utils import BaseWrapper
from torch import nn

from c4ppo import make_aec_env


class Net(nn.Module):
    """Its names mislead, and it has dropout and running statistics."""

    def __init__(self, game):
        super().__init__()
        self.critic_head = nn.Linear(game.observation_size, 16)
        self.norm, self.dropout = nn.BatchNorm1d(16), nn.Dropout(0.1)
        self.a, self.b, self.c = nn.Linear(16, game.num_actions), nn.Linear(16, 8), nn.Linear(8, 1)

    def forward(self, obs):
        hidden = self.dropout(self.norm(self.critic_head(obs)).relu())
        return self.a(hidden), self.c(self.b(hidden).relu())


class Other(nn.Linear):
    def __init__(self, outputs=8):
        super().__init__(128, outputs)

    def forward(self, obs):
        return super().forward(obs).split([7, 1], 1)


class Bonus:
    """Its state has the kinds of values that JSON would lose."""

    def __init__(self):
        self.state = {"calls": np.zeros(1), 3: (np.float32(0.01), [None])}

    def __call__(self, data):
        self.state["calls"] += 1
        return self.state[3][0] * self.state["calls"].item() * torch.rand(len(data))

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state


class Loss(nn.Module):
    """An auxiliary head, which predicts the seat from the value."""

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(1, 1)

    def forward(self, rows, logits, values, data):
        return (self.head(values[:, None])[:, 0] - data.agent_id[rows]).square().mean()


def leftmost(turn):
    return turn.action_mask.long().argmax(1)


class Misere(BaseWrapper):
    @property
    def rewards(self):
        return {agent: -reward for agent, reward in self.env.rewards.items()}


def misere():
    return Misere(make_aec_env())


def broken(*_):
    return {}["key"]


class Broken(Other):
    forward = broken
