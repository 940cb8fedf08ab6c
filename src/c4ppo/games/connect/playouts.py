"""Playing games to their end at random, in a kernel. `mcts` judges its leaves by that."""

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.connect.bitboard import Board, count_cells, is_full, legal, wins
from c4ppo.games.connect.rules import Rules
from c4ppo.support.kernels import inlined, kernel


def random_playouts(rules: Rules, running: Board, seed: int) -> Tensor:
    """The first player's results, from a batch of unfinished games."""
    boards = torch.stack(running, 1).cpu().numpy()
    draws = np.random.default_rng(seed).random((len(boards), rules.cells))
    results = np.zeros(len(boards))
    _play_out(rules, boards, draws, results)
    return torch.from_numpy(results).to(running.seat.device)


@kernel
def _play_out(rules: Rules, boards: np.ndarray, draws: np.ndarray, results: np.ndarray) -> None:
    for row in range(len(boards)):
        board = Board(boards[row, 0], boards[row, 1], boards[row, 2])
        for draw in draws[row]:
            stone = _drawn_cell(legal(rules, board), draw)
            board = Board(board.opponent, board.mover | stone, 1 - board.seat)
            if wins(rules, board):
                results[row] = 1 if board.seat == 1 else -1
                break
            if is_full(rules, board):
                break


@inlined
def _drawn_cell(cells: int, draw: float) -> int:
    """One of the cells, by a number in 0..1."""
    for _ in range(int(draw * count_cells(cells))):
        cells &= cells - 1  # without the lowest
    return cells & -cells
