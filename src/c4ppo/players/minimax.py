"""Full-width minimax on bitboards, with no heuristic: it knows only wins within its depth."""

from dataclasses import dataclass

import torch
from torch import Tensor

from c4ppo.envs import bitboard
from c4ppo.envs.bitboard import Board
from c4ppo.envs.game import require_connect_four
from c4ppo.players.player import Turn, uniform_over

MAX_DEPTH = 8
_CHUNK = 2**13  # boards expanded at once, which bounds the memory at any depth
_ILLEGAL = -100


def move_scores(board: Board, depth: int) -> Tensor:
    """Each move's score, (boards, 7), looking `depth` plies ahead, this move included.

    A forced win is positive, and higher the sooner it comes. A forced loss is negative.
    """
    if len(board.mover) > _CHUNK:
        starts = range(0, len(board.mover), _CHUNK)
        return torch.cat([move_scores(board.select(slice(i, i + _CHUNK)), depth) for i in starts])
    after, legal = bitboard.children(board), bitboard.legal_moves(board)
    wins = bitboard.has_four(after.waiter)
    scores = depth * wins.long()
    if depth > 1:
        undecided = legal & ~wins & ~bitboard.is_full(after)
        scores[undecided] = -move_scores(after.select(undecided), depth - 1).amax(1)
    return scores.masked_fill(~legal, _ILLEGAL)


@dataclass(frozen=True)
class MinimaxPlayer:
    """Draws at random among the moves with the best score."""

    depth: int

    def __call__(self, turn: Turn) -> Tensor:
        require_connect_four(turn.game, "minimax")
        scores = move_scores(turn.bitboards(), self.depth)
        return uniform_over(scores == scores.amax(1, keepdim=True))

    def __str__(self) -> str:
        return f"minimax:{self.depth}"
