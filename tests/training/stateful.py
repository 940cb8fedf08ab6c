"""Parts that remember something, in the ways in which people write them."""

import itertools
import random
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn


class Distiller:
    """A loss that fits a head of its own, with its own optimizer and schedule."""

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(1, 1)
        self.optimizer = torch.optim.Adam(self.head.parameters(), lr=0.05)
        self.schedule = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.8)

    def __call__(self, rows, logits, values):
        self.optimizer.zero_grad()
        (self.head(values.detach()[:, None]) - 1).square().mean().backward()
        self.optimizer.step()
        self.schedule.step()
        return (values - self.head.bias.detach()).square().mean()


class ModuleDistiller(Distiller, nn.Module):
    forward = Distiller.__call__


class LateOptimizer(nn.Module):
    def forward(self, rows, logits, values):
        if not hasattr(self, "optimizer"):
            self.head = nn.Linear(1, 1)
            self.optimizer = torch.optim.Adam(self.head.parameters(), lr=0.05)
            self.schedule = None
        self.optimizer.zero_grad()
        (self.head(values.detach()[:, None]) - 1).square().mean().backward()
        self.optimizer.step()
        return (values - self.head.bias.detach()).square().mean()


@dataclass
class Visits:
    count: int = 0


class Curiosity:
    """Its state is in every usual container, and partly in objects that it makes later."""

    def __init__(self):
        self.scale, self.visits, self.seen = 0.05, {}, set()
        self.by_seat, self.recent = defaultdict(Counter), deque(maxlen=3)
        self.generator = np.random.default_rng(1)

    def __call__(self, data):
        bonuses = []
        for row, seat, move in zip(data.obs, data.agent_id, data.actions, strict=True):
            visits = self.visits.setdefault(row.numpy().tobytes(), Visits())
            visits.count += 1
            self.by_seat[int(seat)][int(move)] += 1
            self.seen.add((int(seat), visits.count))
            bonuses.append(1 / visits.count + 1 / self.by_seat[int(seat)][int(move)])
        self.recent.append(np.float32(len(self.seen)))
        self.last = getattr(self, "last", data.values).mean() + data.values
        noise = self.generator.random() + float(self.last.mean()) + 1 / sum(self.recent)
        return self.scale * (torch.tensor(bonuses) + float(noise)) / 10


def global_noise(data):
    return 0.01 * random.random() * torch.from_numpy(np.random.rand(len(data)))


def noisy_player(turn):
    return (turn.action_mask + torch.from_numpy(np.random.rand(*turn.action_mask.shape))).argmax(1)


class TakesTurns:
    def __init__(self):
        self.calls = 0

    def __call__(self, standings):
        self.calls += 1
        return torch.eye(len(standings.names))[self.calls % len(standings.names)] + random.random()


VISITS = {}


def counts_in_a_global(data):
    VISITS[len(data)] = VISITS.get(len(data), 0) + 1
    return 0 * data.rewards + 0.01 * (VISITS[len(data)] > 100)


def seeds_itself(data):
    return 0.01 * torch.from_numpy(np.random.default_rng().random(len(data)))


class HasAGenerator:
    def __init__(self):
        self.sizes = (1 / n for n in itertools.count(100))

    def __call__(self, data):
        return 0 * data.rewards + next(self.sizes)


class MakesALayerLater:
    def __call__(self, data):
        self.layer = getattr(self, "layer", None) or nn.Linear(1, 1)
        return 0.01 * self.layer(data.values[:, None])[:, 0]
