"""The features on an NVIDIA GPU: the CPU's kernel, with one thread for each board."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.lines.features.kernel import Scratch, scratch_shapes, write_features
from c4ppo.agents.lines.features.layout import Layout, feature_count, layout_of
from c4ppo.games.connect.bitboard import Board
from c4ppo.games.connect.rules import Rules
from c4ppo.support.cuda_kernels import cuda_kernel


def features_on_gpu(rules: Rules, board: Board) -> Tensor:
    count, device = len(board.seat), board.seat.device
    # Each board has a column, so that neighbouring threads write to neighbouring bytes.
    columns = torch.zeros(feature_count(rules), count, dtype=torch.uint8, device=device)
    if count:
        _kernel(rules)(count, torch.stack(board), columns, *_line_tables(rules, device))
    return columns.T.contiguous()


@cache
def _line_tables(rules: Rules, device: torch.device) -> list[Tensor]:
    layout = layout_of(rules)
    tables = layout.line_masks, layout.line_cells, layout.line_classes
    return [torch.from_numpy(table).to(device) for table in tables]


@cache
def _kernel(rules: Rules) -> Callable[..., None]:
    from numba import cuda

    board_size, column_size = layout_of(rules).board_size, layout_of(rules).column_size
    through_shape, chain_shape = scratch_shapes(rules)

    def write_board(
        boards: np.ndarray,
        out: np.ndarray,
        line_masks: np.ndarray,
        line_cells: np.ndarray,
        line_classes: np.ndarray,
    ) -> None:
        index = cuda.grid(1)
        if index < boards.shape[1]:
            layout = Layout(board_size, column_size, line_masks, line_cells, line_classes)
            scratch = Scratch(
                cuda.local.array(through_shape, np.int64), cuda.local.array(chain_shape, np.int64)
            )
            board = Board(boards[0, index], boards[1, index], boards[2, index])
            write_features(rules, layout, scratch, board, out[:, index])

    return cuda_kernel(write_board)
