"""`Planes`: the board as a ConvNet wants it, for anyone's network."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import torch
from torch import Tensor

from c4ppo.agents.lines.features.line_features import LineFeatures
from c4ppo.games.connect.game import board_size, require_board
from c4ppo.games.game import Game

BYTE_PLANES = "was_trained_on_byte_planes"
"""Marks a network whose weights are from before version 5, and fit only the planes of then."""
_as_bytes = ContextVar("planes_as_bytes", default=False)


@contextmanager
def planes_as_bytes() -> Iterator[None]:
    token = _as_bytes.set(True)
    try:
        yield
    finally:
        _as_bytes.reset(token)


@dataclass(frozen=True)
class Planes:
    """A network's `features`: from observations to (batch, `channels`, rows, columns).

    On a board of Connect Four, of any size, there are seven planes, with row 0 at the bottom: the
    mover's stones, the opponent's, the cells where a stone lands next, the empty cells, the odd
    rows, whether the mover is the second player, and the rows that the mover is due to get.
    Another game's are its own planes, and then two for the seat. All are floats.

    Args:
        game: What the network's constructor is given.
        tactics: Add what `lines` sees of each move, at the cell where its stone lands.
    """

    game: Game
    tactics: bool = False
    _lines: LineFeatures = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.tactics:
            object.__setattr__(self, "_lines", LineFeatures(require_board(self.game, "tactics")))

    @property
    def channels(self) -> int:
        if not board_size(self.game.openspiel_name):
            return self.game.board_shape[self.game.planes_axis] + 2
        return 7 + (self._lines.of_each_column if self.tactics else 0)

    def __call__(self, obs: Tensor) -> Tensor:
        board = obs[:, :-2].unflatten(1, self.game.board_shape)
        if not board_size(self.game.openspiel_name):
            board = board.permute(0, 3, 1, 2) if self.game.planes_axis else board
            return torch.cat([board, obs[:, -2:, None, None].expand(-1, -1, *board.shape[2:])], 1)
        as_bytes = not torch.compiler.is_compiling() and _as_bytes.get()
        planes = connect_planes(board > 0, obs[:, -1] > 0).to(
            torch.uint8 if as_bytes else obs.dtype
        )
        if not self.tactics:
            return planes
        # Multiplied with the channels last, where a CPU can work on many of them at once.
        at_landing = self._lines.by_column(self._lines(obs))[:, None] * planes[:, 2, :, :, None]
        return torch.cat([planes, at_landing.permute(0, 3, 1, 2).contiguous()], 1)


def connect_planes(board: Tensor, is_second: Tensor) -> Tensor:
    """The seven planes, from the first player's, the second player's and the empty cells."""
    first, second, empty = board.unbind(1)
    rows, columns = board.shape[2:]
    is_second = is_second[:, None, None].expand_as(empty)
    landing = torch.cat([empty[:, :1], empty[:, 1:] & ~empty[:, :-1]], 1)
    odd = (torch.arange(rows, device=board.device)[:, None] % 2 == 1).expand_as(empty)
    # The last column to be filled starts after (columns - 1) * rows moves.
    own_rows = (odd ^ is_second) if (columns - 1) * rows % 2 else ~(odd ^ is_second)
    mover = (second & is_second) | (first & ~is_second)
    return torch.stack([mover, ~empty & ~mover, landing, empty, odd, is_second, own_rows], 1)
