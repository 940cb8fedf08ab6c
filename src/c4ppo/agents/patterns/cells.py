"""The `patterns` network for any other game of planes."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c4ppo.agents.built_in import BuiltInNetwork, output_layer
from c4ppo.agents.patterns.table import (
    MOST_PATTERNS,
    PatternTable,
    Trunk,
    place_values,
    straight_runs,
)
from c4ppo.agents.planes import Planes
from c4ppo.games.game import Game
from c4ppo.games.grid import moves_are_cells

_LONGEST_RUN = 4


@dataclass(unsafe_hash=True)
class RunPatterns:
    """Its features: the planes, the seat, and each run's pattern.

    A cell's state is the first plane in which it is set, or none. Each seat has patterns of its
    own, since a plane may belong to a fixed player.
    """

    game: Game

    def __post_init__(self) -> None:
        self.planes, rows, columns = self.game.grid_shape
        fitting = (n for n in range(_LONGEST_RUN, 2, -1) if (self.planes + 1) ** n <= MOST_PATTERNS)
        length = min(next(fitting, 2), max(rows, columns))
        self.runs, self.count = straight_runs(rows, columns, length), (self.planes + 1) ** length
        self._places = place_values(self.runs, self.planes + 1)

    def __call__(self, obs: Tensor) -> Tensor:
        planes = Planes(self.game)(obs)[:, :-2].flatten(2)
        numbers = torch.arange(self.planes, 0, -1, device=obs.device)[:, None]
        states = ((planes > 0) * numbers).amax(1).to(obs.dtype)
        patterns = states @ self._places.to(obs) + self.count * obs[:, -1:]
        return torch.cat([obs, patterns], 1)


class CellPatterns(BuiltInNetwork):
    """Where a move is a cell, it scores that cell in the context of the board."""

    def __init__(self, game: Game, cell_width: int = 16, width: int = 128) -> None:
        super().__init__()
        self.features = features = RunPatterns(game)
        cells = features.runs.shape[2]
        self.patterns = PatternTable(features.runs, 2 * features.count, cell_width)
        self.cell_bias = nn.Parameter(torch.zeros(cells * cell_width))
        self.read_cell = nn.Linear(cell_width, cell_width // 2)
        self.trunk = Trunk(cells * cell_width // 2 + game.observation_size, width)
        self.board_head = output_layer(nn.Linear(width, game.num_actions + 1))
        self.cell_head = output_layer(nn.Linear(cell_width // 2, 1))
        self.moves_are_cells = moves_are_cells(game.num_actions, cells)
        self.seal()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        size = self.features.game.observation_size
        obs, summed = features[:, :size], self.patterns(features[:, size:])
        cells = summed.add_(self.cell_bias.view(summed.shape[0], 1, -1)).relu_()
        cells = self.read_cell(cells).relu_().transpose(0, 1)
        outputs = self.board_head(self.trunk(torch.cat([cells.flatten(1), obs], 1)).relu())
        logits = outputs[:, :-1]
        if self.moves_are_cells:
            logits = logits + F.pad(
                self.cell_head(cells)[..., 0], (0, logits.shape[1] - cells.shape[1])
            )
        return logits, outputs[:, -1].tanh()
