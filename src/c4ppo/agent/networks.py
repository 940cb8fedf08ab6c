"""The built-in networks.

A network maps `features(obs)` to logits, (batch, actions), and the mover's value, (batch,).
`features` has no parameters, and is the identity unless the network defines it. Layers named
`*_head` are the outputs, which start small and which the optimizer leaves to Adam.
"""

from itertools import pairwise
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c4ppo.agent.features import BOARD_SCALES, COLUMN_FEATURES, COLUMN_SCALES, line_features
from c4ppo.envs.bitboard import COLUMNS
from c4ppo.envs.game import CONNECT_FOUR, Game
from c4ppo.errors import InputError

NetworkName = Literal["lines", "mlp", "resnet"]


def _head(inputs: int, outputs: int) -> nn.Linear:
    """A layer whose outputs start near zero: a uniform policy and an even game."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight *= 0.05
        layer.bias.zero_()
    return layer


class ScaledLinear(nn.Linear):
    """A layer on inputs that each have a fixed scale. Scaling the weights is far less work."""

    scales: Tensor

    def __init__(self, scales: list[float], outputs: int) -> None:
        super().__init__(len(scales), outputs)
        self.register_buffer("scales", torch.tensor(scales), persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight * self.scales, self.bias)


class LinesNetwork(nn.Module):
    """A residual MLP on the open lines, between two small layers that all columns share."""

    features = staticmethod(line_features)
    TACTICS_GAIN = 10  # these few weights have far to go, and Adam moves each at the same pace

    def __init__(self, game: Game, width: int = 128, column_width: int = 16) -> None:
        super().__init__()
        self.read_board = ScaledLinear(BOARD_SCALES, width)
        self.read_column = ScaledLinear(COLUMN_SCALES, 2 * column_width)
        self.gather_columns = nn.Linear(COLUMNS * column_width, width, bias=False)
        self.residual = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.norm = nn.LayerNorm(width)
        self.brief_columns = nn.Linear(width, COLUMNS * column_width)
        self.score_column = nn.Linear(column_width, 1, bias=False)
        self.board_head = _head(width, COLUMNS + 1)
        self.tactics = nn.Parameter(torch.zeros(COLUMN_FEATURES["tactics"][0]))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        board = features[:, : len(BOARD_SCALES)].float()
        columns = features[:, len(BOARD_SCALES) :].float().unflatten(1, (COLUMNS, -1))
        shared, private = self.read_column(columns).chunk(2, -1)
        trunk = self.read_board(board) + self.gather_columns(shared.relu().flatten(1))
        trunk = self.norm(trunk + self.residual(trunk))
        briefed = private + self.brief_columns(trunk).view_as(private)
        overall = self.board_head(trunk.relu())
        tactics = columns[..., : len(self.tactics)] @ (self.TACTICS_GAIN * self.tactics)
        logits = overall[:, :COLUMNS] + self.score_column(briefed.relu())[..., 0] + tactics
        return logits, overall[:, COLUMNS].tanh()


class MlpNetwork(nn.Module):
    """A separate actor and critic on the raw observation, for any game."""

    def __init__(self, game: Game, widths: tuple[int, ...] = (512, 256)) -> None:
        super().__init__()
        layers = list(pairwise([game.observation_size, *widths]))
        self.actor, self.critic = (
            nn.Sequential(*(part for sizes in layers for part in (nn.Linear(*sizes), nn.ReLU())))
            for _ in range(2)
        )
        self.actor_head = _head(widths[-1], game.num_actions)
        self.critic_head = _head(widths[-1], 1)

    def forward(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor_head(self.actor(obs)), self.critic_head(self.critic(obs))[:, 0].tanh()


class ResNetwork(nn.Module):
    """Residual convolutions on the board's planes.

    It has no batch normalization, which would make a move's probability depend on its batch.
    """

    def __init__(self, game: Game, channels: int = 32, blocks: int = 3) -> None:
        super().__init__()
        self.board_shape = planes, rows, columns = game.board_shape
        self.stem = nn.Conv2d(planes + 2, channels, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.GroupNorm(1, channels),
                nn.Conv2d(channels, channels, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(channels, channels, 3, padding=1),
            )
            for _ in range(blocks)
        )
        self.pool = nn.Sequential(
            nn.ReLU(), nn.Flatten(), nn.Linear(channels * rows * columns, 128), nn.ReLU()
        )
        self.board_head = _head(128, game.num_actions + 1)

    def forward(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        planes = obs[:, :-2].unflatten(1, self.board_shape)
        seat = obs[:, -2:, None, None].expand(-1, -1, *self.board_shape[1:])
        hidden = self.stem(torch.cat([planes, seat], 1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        outputs = self.board_head(self.pool(hidden))
        return outputs[:, :-1], outputs[:, -1].tanh()


NETWORKS = {"lines": LinesNetwork, "mlp": MlpNetwork, "resnet": ResNetwork}


def choose_network(game: Game, name: str | None) -> str:
    """The one asked for, if it can read this game, or else the best that can."""
    name = name or ("lines" if game.shares_board(CONNECT_FOUR) else "mlp")
    if name not in NETWORKS:
        raise InputError(f"unknown network {name!r}: use {', '.join(NETWORKS)}")
    if name == "lines" and not game.shares_board(CONNECT_FOUR):
        raise InputError(f"the lines network reads the 6x7 board of c4: use mlp for {game.name}")
    if name == "resnet" and len(game.board_shape) != 3:
        raise InputError(f"the resnet network reads planes: use mlp for {game.name}")
    return name
