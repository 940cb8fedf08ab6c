"""A backend made of separate games, for libraries that play one game at a time."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from c4ppo.rules.rules import NO_MOVE


class SingleBoard(Protocol):
    def restart(self) -> None: ...

    def play(self, action: int) -> float | None:
        """The mover's return if the move ends the game."""

    def legal(self) -> ArrayLike: ...

    def observe(self, seat: int) -> ArrayLike: ...


class SerialBoards:
    bitboards = None

    def __init__(self, boards: Sequence[SingleBoard], device: torch.device) -> None:
        self._boards, self._device = boards, device

    def restart(self, which: Tensor, moves: Tensor) -> None:
        for index in which.nonzero()[:, 0].tolist():
            self._boards[index].restart()
            for move in moves[index].tolist():
                if move != NO_MOVE:
                    self._boards[index].play(move)

    def play(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        ends = [
            None if action == NO_MOVE else board.play(action)
            for board, action in zip(self._boards, actions.tolist(), strict=True)
        ]
        results = self._tensor([end or 0 for end in ends], np.float32).sign()
        return results, self._tensor([end is not None for end in ends], bool)

    def legal(self) -> Tensor:
        return self._tensor([board.legal() for board in self._boards], bool)

    def observe(self, seat: Tensor) -> Tensor:
        views = [board.observe(s) for board, s in zip(self._boards, seat.tolist(), strict=True)]
        return self._tensor(views, np.float32).flatten(1)

    def _tensor(self, rows: Sequence[ArrayLike], dtype: type) -> Tensor:
        return torch.from_numpy(np.array(rows, dtype=dtype)).to(self._device)
