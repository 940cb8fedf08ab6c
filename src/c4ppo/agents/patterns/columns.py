"""The `patterns` network for Connect Four, on a board of any size."""

from dataclasses import dataclass
from math import prod

import torch
from torch import Tensor, nn

from c4ppo.agents.built_in import BuiltInNetwork, output_layer
from c4ppo.agents.patterns.table import (
    MOST_PATTERNS,
    PatternTable,
    Trunk,
    place_values,
    straight_runs,
)
from c4ppo.agents.planes import connect_planes
from c4ppo.collect.distribution import MASKED

_MOVERS, _OPPONENTS, _LANDING, _OWN_ROW, _OTHER_ROW = _STATES = range(5)
"""What a cell can be. Of the empty cells, those above the landing cell go by whose row it is."""


@dataclass(unsafe_hash=True)
class LinePatterns:
    """Its features: each cell's state, each winning line's pattern, and the seat."""

    rows: int
    columns: int
    connect: int

    def __post_init__(self) -> None:
        self.lines = straight_runs(self.rows, self.columns, self.connect)
        self.count = len(_STATES) ** self.connect
        self._digits, self._places = (
            torch.tensor(_STATES).float(),
            place_values(self.lines, len(_STATES)),
        )
        if self.count > MOST_PATTERNS:  # a longer line is known by how many cells it has of each
            base, self._places = self.connect + 1, self.lines.sum(1).T
            self.count, self._digits = base**4, torch.tensor([0.0, 1, base, base**2, base**3])

    def __call__(self, obs: Tensor) -> Tensor:
        board = obs[:, :-2].unflatten(1, (3, self.rows, self.columns)) > 0
        planes = connect_planes(board, obs[:, -1] > 0).flatten(2).int()
        _, opponents, landing, empty, _, _, own_row = planes.unbind(1)
        higher = (empty - landing) * (_OTHER_ROW - own_row)
        states = _OPPONENTS * opponents + _LANDING * landing + higher
        patterns = self._digits.to(obs.device)[states.long()] @ self._places.to(obs.device)
        return torch.cat([states, patterns.int(), obs[:, -1:].int()], 1)


class ColumnPatterns(BuiltInNetwork):
    """It sums up each column's empty cells, and scores the column in the context of the board."""

    def __init__(
        self,
        rows: int,
        columns: int,
        connect: int,
        cell_width: int = 8,
        column_width: int = 32,
        width: int = 128,
    ) -> None:
        super().__init__()
        self.features = features = LinePatterns(rows, columns, connect)
        self.patterns = PatternTable(features.lines, features.count, cell_width)
        self.read_cell = nn.Linear(cell_width, cell_width)
        self.read_column = nn.Linear((2 + rows) * cell_width + rows + 1, column_width)
        self.trunk = Trunk(columns * column_width, width)
        self.column_context = nn.Linear(width, columns * column_width)
        self.mix_column = nn.Linear(column_width, column_width, bias=False)
        self.column_head = output_layer(nn.Linear(column_width, 2))
        self.value_head = output_layer(nn.Linear(width, 1))
        self.seal()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        board = self.features.rows, self.features.columns
        states, lines, seat = features.split([prod(board), len(self.features.lines), 1], 1)
        states = states.T.unflatten(0, board)[..., None]  # (rows, columns, batch, 1)
        cells = self.read_cell(self.patterns(lines)).relu_().unflatten(0, board)
        cells, landing = cells * (states >= _LANDING), (states == _LANDING).to(cells.dtype)
        here, above = (cells * landing).sum(0), (cells[1:] * landing[:-1]).sum(0)
        seat = seat.to(cells.dtype).expand(board[1], -1, -1)
        parts = [here, above, *cells.unbind(0), landing[..., 0].permute(1, 2, 0), seat]
        columns = self.read_column(torch.cat(parts, 2)).relu_().transpose(0, 1).contiguous()
        trunk = self.trunk(columns)
        in_context = self.mix_column(columns).add_(self.column_context(trunk).view_as(columns))
        logits, move_values = self.column_head(in_context.relu_()).unbind(2)
        policy = logits.detach().masked_fill(landing.sum(0)[..., 0].T == 0, MASKED).softmax(1)
        value = self.value_head(trunk.relu())[:, 0] + (policy * move_values).sum(1)
        return logits, value.tanh()
