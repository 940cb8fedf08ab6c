"""Connect Four on bitboards, with all boards stepped at once on any device."""

import torch
from torch import Tensor

from c4ppo.envs import bitboard
from c4ppo.envs.bitboard import Board


class TorchBoards:
    def __init__(self, count: int, device: torch.device) -> None:
        self._board = Board(*torch.zeros(2, count, dtype=torch.long, device=device))
        self._seat = torch.zeros(count, dtype=torch.long, device=device)

    def restart(self, which: Tensor, moves: Tensor) -> None:
        self._board = bitboard.from_moves(moves).where(which, self._board)
        self._seat = torch.where(which, (moves >= 0).sum(1) % 2, self._seat)

    def play(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        moving = actions >= 0
        after = bitboard.play(self._board, actions.clamp(min=0))
        self._board = after.where(moving, self._board)
        self._seat = self._seat ^ moving
        won = moving & bitboard.has_four(after.waiter)
        return won.float(), won | (moving & bitboard.is_full(after))

    def legal(self) -> Tensor:
        return bitboard.legal_moves(self._board)

    def observe(self, seat: Tensor) -> Tensor:
        return bitboard.to_planes(self._board, self._seat)  # both seats see the same planes
