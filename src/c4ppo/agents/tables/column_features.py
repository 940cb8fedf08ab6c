"""The features of a `tables` network on a board of Connect Four, which are its bitboards."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.tables.columns import column_families
from c4ppo.agents.tables.lookups import FORBIDDEN, Families, board_bytes
from c4ppo.games.connect import batches, bitboard
from c4ppo.games.connect.bitboard import Board
from c4ppo.games.connect.game import require_board
from c4ppo.games.connect.rules import Rules
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions


def columns_of(game: Game) -> Rules:
    return require_board(game, "the tables network")


@dataclass(frozen=True)
class Bitboards:
    """From observations to a `Board` in each row, and from there to the moves."""

    rules: Rules

    def __call__(self, obs: Tensor) -> Tensor:
        return torch.stack(batches.from_observations(self.rules, obs), 1)

    def of_positions(self, positions: Positions) -> Tensor | None:
        return torch.stack(positions.state, 1) if positions.simulator.has_bitboards else None

    def to_observations(self, features: Tensor) -> Tensor:
        board = Board(*features.unbind(1))
        seat = F.one_hot(board.seat, 2).float()
        return torch.cat([batches.to_observations(self.rules, board), seat], 1)

    def families(self, features: np.ndarray, wanted: np.ndarray) -> Families:
        return column_families(self.rules, features, wanted)

    def families_in_torch(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The definition of `families`. Here each move has a child, whether it is needed or not."""
        rules, board = self.rules, Board(*features.unbind(1))
        columns = torch.arange(rules.columns, device=features.device)
        mover, opponent, seat = (part[:, None] + 0 * columns for part in board)
        children = bitboard.play(rules, Board(mover, opponent, seat), columns)
        payoffs = torch.where(bitboard.is_full(rules, children), 0.0, torch.nan)
        payoffs = payoffs.masked_fill(~batches.safe_moves(rules, board), -1)
        payoffs = payoffs.masked_fill(batches.winning_moves(rules, board), 1)
        payoffs = payoffs.masked_fill(~batches.legal_moves(rules, board), FORBIDDEN)
        return self._cells(board), payoffs, self._cells(children)

    def _cells(self, board: Board) -> Tensor:
        rules, first = self.rules, board.mover.where(board.seat == 0, board.opponent)
        second, landing = (board.mover | board.opponent) ^ first, bitboard.legal(rules, board)
        low, high = (batches.to_planes(rules, each | landing).long() for each in (first, second))
        cells = F.pad((low + 2 * high).flatten(-2), (0, board_bytes(rules.cells) - rules.cells - 1))
        return torch.cat([cells, board.seat[..., None]], -1)
