"""Random openings, made in bulk so that starting a game costs almost nothing."""

from collections.abc import Callable

import torch
from torch import Tensor

from c4ppo.envs.game import NO_MOVE, Boards
from c4ppo.envs.wrappers import random_legal_moves
from c4ppo.storage import Tree


def random_openings(boards: Boards, lengths: Tensor, generator: torch.Generator) -> Tensor:
    """Uniformly random moves on new `boards`, (boards, longest), padded with `NO_MOVE`.

    An opening falls short of its length only where its next move would have ended the game.
    """
    moves = lengths.new_full((len(lengths), int(lengths.max())), NO_MOVE)
    open_game = torch.ones_like(lengths, dtype=torch.bool)
    for ply in range(moves.shape[1]):
        move = random_legal_moves(boards.legal(), generator)
        move = move.where(open_game & (ply < lengths), NO_MOVE)
        open_game &= ~boards.play(move)[1]
        moves[:, ply] = move.where(open_game, NO_MOVE)
    return moves


class OpeningSupply:
    """Hands out openings of 0 to `longest` moves, each of them once."""

    def __init__(
        self,
        new_boards: Callable[[int], Boards],
        longest: int,
        batch: int,
        generator: torch.Generator,
    ) -> None:
        self._new_boards, self._batch, self._generator = new_boards, batch, generator
        self._stock = torch.empty(0, longest, dtype=torch.long, device=generator.device)

    def take(self, count: int) -> Tensor:
        longest, device = self._stock.shape[1], self._stock.device
        if not longest:
            return self._stock.new_empty(count, 0)
        while len(self._stock) < count:
            shape = (self._batch,)
            lengths = torch.randint(longest + 1, shape, generator=self._generator, device=device)
            moves = random_openings(self._new_boards(self._batch), lengths, self._generator)
            moves = torch.nn.functional.pad(moves, (0, longest - moves.shape[1]), value=NO_MOVE)
            self._stock = torch.cat([self._stock, moves])
        taken, self._stock = self._stock[:count], self._stock[count:]
        return taken

    def discard(self) -> None:
        self._stock = self._stock[:0]

    def state_dict(self) -> Tree:
        return {"stock": self._stock}

    def load_state_dict(self, state: Tree) -> None:
        self._stock = state["stock"].to(self._stock.device)
