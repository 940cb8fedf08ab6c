"""The lookups of `tables` with a policy head, as kernels. `policy.py` has their definition."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.tables.grid import Grid
from c4ppo.agents.tables.lookups import Scratch, new_scratch, spread_family, sum_family
from c4ppo.agents.tables.shapes import Layout
from c4ppo.games.game import Game
from c4ppo.games.grid import moves_are_cells
from c4ppo.support.kernels import kernel
from c4ppo.support.threads import row_parts, side_by_side
from c4ppo.support.vectors import aligned_empty


class Local(NamedTuple):
    """How shapes add to the logits of their cells. Those of one form share their rows."""

    shifts: np.ndarray
    """From each shape's code to its row, (seats, shapes)."""
    targets: np.ndarray
    """The output that each of a shape's cells adds to, or else a spare one, (shapes, cells)."""
    rows: int


def local_of(layout: Layout, game: Game, grid: Grid) -> Local:
    size, counts = grid.rows * grid.columns, np.diff([*layout.first_codes, layout.rows.shape[1]])
    is_used = (layout.digits > 0) & moves_are_cells(game.num_actions, size)
    places = np.stack(np.divmod(layout.cells % size, grid.columns), 2)
    offsets = ((places - places[:, :1]) * (layout.digits > 0)[..., None]).reshape(len(places), -1)
    forms = np.column_stack([layout.cells[:, 0] // size, offsets])
    _, firsts, form_of = np.unique(forms, return_index=True, return_inverse=True, axis=0)
    *starts, rows = np.cumsum([0, *counts[firsts]])
    shifts = np.array(starts)[form_of.ravel()] - layout.first_codes + [[0], [rows]]
    targets = np.where(is_used, layout.cells % size, game.num_actions + 1)
    return Local(shifts.astype(np.int32), targets.astype(np.int32), 2 * int(rows))


class Lookups(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, local_table: Tensor, network: Any, boards: Tensor) -> Any:
        ctx.network, ctx.boards = network, boards.contiguous().numpy()
        tables = table.detach().numpy(), local_table.detach().numpy()
        sums = aligned_empty(len(boards), table.shape[1])
        local = np.zeros((len(boards), network.board_head.out_features + 1), np.float32)

        def add_up(rows: slice) -> None:
            work, out = new_scratch(network.layout, table.shape[1]), (sums[rows], local[rows])
            _add_up(network.layout, network.local, ctx.boards[rows], work, *tables, *out)

        side_by_side(add_up, row_parts(len(boards)))
        return torch.from_numpy(sums), torch.from_numpy(local)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        network = ctx.network
        tables = network.table.weight, network.local_table.weight
        if torch.is_grad_enabled():  # a user's loss needs gradients of the gradients
            outputs = network.look_up(torch.from_numpy(ctx.boards).long())
            return *torch.autograd.grad(outputs, tables, gradients, create_graph=True), None, None
        totals = [aligned_empty(*table.shape) for table in tables]
        for total in totals:
            total.fill(0)
        work = new_scratch(network.layout, tables[0].shape[1])
        d_outputs = (gradient.contiguous().numpy() for gradient in gradients)
        _spread(network.layout, network.local, ctx.boards, work, *totals, *d_outputs)
        return *map(torch.from_numpy, totals), None, None


@kernel
def _add_up(
    layout: Layout,
    local: Local,
    boards: np.ndarray,
    work: Scratch,
    table: np.ndarray,
    local_table: np.ndarray,
    sums: np.ndarray,
    outputs: np.ndarray,
) -> None:
    for row in range(len(boards)):
        sum_family(layout, table, boards[row], boards[:0], work, sums[row:])
        for shape in range(len(work.codes)):
            found = np.uint32(work.codes[shape] + local.shifts[boards[row, -1], shape])
            for slot in range(local_table.shape[1]):
                outputs[row, np.uint32(local.targets[shape, slot])] += local_table[found, slot]


@kernel
def _spread(
    layout: Layout,
    local: Local,
    boards: np.ndarray,
    work: Scratch,
    d_table: np.ndarray,
    d_local_table: np.ndarray,
    d_sums: np.ndarray,
    d_outputs: np.ndarray,
) -> None:
    for row in range(len(boards)):
        for_shapes = local.shifts[boards[row, -1]]
        spread_family(layout, d_table, boards[row], boards[:0], work, d_sums[row:])
        for shape in range(len(work.codes)):
            found = np.uint32(work.codes[shape] + for_shapes[shape])
            for slot in range(d_local_table.shape[1]):
                d_local_table[found, slot] += d_outputs[row, np.uint32(local.targets[shape, slot])]
