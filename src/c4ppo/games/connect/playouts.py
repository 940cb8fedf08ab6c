"""Whole runs of moves in kernels: random games for `mcts`, random openings, and replays."""

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.connect.bitboard import Board, count_cells, is_full, legal, play, safe_moves, wins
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


def boards_after(rules: Rules, games: Tensor) -> Board:
    """`batches.from_moves`, ten times as fast, for the CPU."""
    boards = np.zeros((3, len(games)), np.int64)
    _replay(rules, games.long().contiguous().numpy(), boards)
    return Board(*torch.from_numpy(boards))


@kernel
def _replay(rules: Rules, games: np.ndarray, boards: np.ndarray) -> None:
    for row in range(len(games)):
        board = Board(0, 0, 0)
        for column in games[row]:
            if column >= 0:
                board = play(rules, board, column)
        boards[0, row], boards[1, row], boards[2, row] = board


def open_openings(
    rules: Rules, lengths: Tensor, longest: int, generator: torch.Generator
) -> Tensor:
    """Random moves, after none of which either player is about to make a line. Padded with -1."""
    draws = torch.rand(len(lengths), longest, generator=generator, device=generator.device)
    moves = np.full(draws.shape, -1)
    _open_with(rules, lengths.cpu().numpy(), draws.cpu().numpy(), moves)
    return torch.from_numpy(moves).to(lengths.device)


@kernel
def _open_with(rules: Rules, lengths: np.ndarray, draws: np.ndarray, moves: np.ndarray) -> None:
    for row in range(len(moves)):
        mover, opponent = 0, 0
        for ply in range(lengths[row]):
            choices, stone = safe_moves(rules, opponent, mover | opponent), 0
            while choices and not stone:
                drawn = _drawn_cell(choices, draws[row, ply])
                stone = drawn if safe_moves(rules, mover | drawn, mover | opponent | drawn) else 0
                choices ^= drawn
            if not stone:
                break
            mover, opponent = opponent, mover | stone
            moves[row, ply] = count_cells(stone - 1) // rules.stride


@inlined
def _drawn_cell(cells: int, draw: float) -> int:
    """One of the cells, by a number in 0..1."""
    for _ in range(int(draw * count_cells(cells))):
        cells &= cells - 1  # without the lowest
    return cells & -cells
