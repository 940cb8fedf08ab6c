"""What people write between their layers runs in the Kaggle file. The export checks its answers."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from c4ppo import Agent, Planes, export_agent


def written_in_place(h):
    padded = h.new_zeros(h.shape[0], 4, 8, 9)
    padded[:, :, 1:-1, 1:-1] = h
    padded[:, 0] = 1
    return padded[:, :, :6, :7]


def rescaled(h):
    low, high = h.min(2, keepdim=True).values, h.max(2, keepdim=True).values
    return (h - low) / (high - low + 0.001)


FUNCTIONS = {
    "rescaled": rescaled,
    "fills": lambda h: h * torch.ones_like(h) + torch.full_like(h, 0.5) + h.new_ones(7),
    "extremes": lambda h: torch.max(h, -h) + torch.min(h, h * 2) + h.clamp_min(0).clamp_max(1),
    "spreads": lambda h: h.std(1, keepdim=True) + h.var((2, 3), keepdim=True, correction=0) + h,
    "norms": lambda h: F.normalize(h, dim=1) + h.norm(1, dim=2, keepdim=True),
    "orders": lambda h: h.sort(3).values + h.topk(2, 1).values.sum(1, keepdim=True),
    "picks": lambda h: h + h.gather(1, h.argmax(1, keepdim=True)) + h.roll(1, 3),
    "waves": lambda h: h.sin() + h.cos() + h.abs().log1p() + (1 + h * h).reciprocal(),
    "rewritten by torch": lambda h: (
        F.hardsigmoid(h) + F.softsign(h) + h.logsumexp(1, True) + torch.einsum("bcij->bcij", h)
    ),
    "written in place": written_in_place,
}


class Net(nn.Module):
    def __init__(self, game, function):
        super().__init__()
        self.features, self.function = Planes(game), function
        self.norm = nn.BatchNorm2d(4, eps=0.1)
        self.conv, self.heads = nn.Conv2d(7, 4, 3, padding=1), nn.Linear(168, 8)

    def forward(self, planes):
        outputs = self.heads(self.function(self.norm(self.conv(planes))).flatten(1))
        return outputs[:, :7], outputs[:, 7].tanh()


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_kaggle_file_gives_the_networks_answers(name):
    agent = Agent("c4", lambda game: Net(game, FUNCTIONS[name]))
    assert export_agent(agent, "bot.py", seconds=0).stat().st_size
