"""`LineFeatures`: the first stage of a `lines` network."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.lines.features.kernel import features_of_boards
from c4ppo.agents.lines.features.layout import layout_of
from c4ppo.agents.lines.features.portable import LineTables, portable_features
from c4ppo.games.connect.batches import from_observations
from c4ppo.games.connect.bitboard import Board
from c4ppo.games.connect.rules import Rules
from c4ppo.games.positions import Positions
from c4ppo.support import devices
from c4ppo.support.kernels import can_compile
from c4ppo.support.threads import row_parts, side_by_side


@dataclass(unsafe_hash=True)
class LineFeatures:
    """A function from positions to features.

    Two are equal if their rules are, so that the networks for one board share the results.
    """

    compile_options: ClassVar[dict[str, int]] = {
        "realize_opcount_threshold": 24,
        "realize_reads_threshold": 2,
        "max_fusion_size": 8,
    }
    """Inductor would inline the nested lookahead into huge kernels, which are slow to compile."""

    rules: Rules
    tables: LineTables = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        self.tables = LineTables.of(self.rules)

    def __call__(self, obs: Tensor) -> Tensor:
        """A row of uint8 for each observation: the board's, and then each column's."""
        return self._of_board(from_observations(self.rules, obs))

    def of_positions(self, positions: Positions) -> Tensor | None:
        """The same, without going through observations, where the state is bitboards."""
        is_quick = positions.simulator.has_bitboards and not devices.on_accelerator(positions.seat)
        return self._of_board(Board(*positions.state)) if is_quick else None

    def _of_board(self, board: Board) -> Tensor:
        if devices.on_accelerator(board.seat) or not can_compile():
            return portable_features(board, self.rules, self.tables)
        boards = torch.stack(board, 1).numpy()
        parts = [boards[rows] for rows in row_parts(len(boards))]
        return torch.from_numpy(np.concatenate(side_by_side(self._in_kernel, parts)))

    def _in_kernel(self, boards: np.ndarray) -> np.ndarray:
        return features_of_boards(self.rules, boards)

    def __deepcopy__(self, _memo: object) -> "LineFeatures":
        return self  # nothing in it ever changes

    @property
    def of_each_column(self) -> int:
        return layout_of(self.rules).column_size

    def by_column(self, features: Tensor) -> Tensor:
        """The columns' part of the features, (batch, columns, `of_each_column`)."""
        return features[:, layout_of(self.rules).board_size :].unflatten(
            1, (self.rules.columns, -1)
        )
