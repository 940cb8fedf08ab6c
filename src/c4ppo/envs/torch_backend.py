"""Connect Four on bitboards, with all boards stepped at once on any device."""

import torch
from torch import Tensor

from c4ppo.rules import batches, bitboard
from c4ppo.rules.bitboard import Board
from c4ppo.rules.rules import NO_MOVE, Rules


class TorchBoards:
    def __init__(self, rules: Rules, count: int, device: torch.device) -> None:
        self._rules = rules
        self._board = Board(*torch.zeros(3, count, dtype=torch.long, device=device))

    @property
    def bitboards(self) -> Board:
        return self._board

    def restart(self, which: Tensor, moves: Tensor) -> None:
        self._board = batches.where(which, batches.from_moves(self._rules, moves), self._board)

    def play(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        moving = actions != NO_MOVE
        after = bitboard.play(self._rules, self._board, actions.clamp(min=0))
        self._board = batches.where(moving, after, self._board)
        won = moving & bitboard.wins(self._rules, after)
        return won.float(), won | (moving & bitboard.is_full(self._rules, after))

    def legal(self) -> Tensor:
        return batches.legal_moves(self._rules, self._board)

    def observe(self, seat: Tensor) -> Tensor:
        return batches.to_observations(self._rules, self._board)  # the same for both seats
