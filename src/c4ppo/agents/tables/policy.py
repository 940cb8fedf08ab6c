"""`tables` with a policy head, for games in which looking ahead would cost more than it gains.

    sum             = the rows that the position's shapes look up, added together
    logits, value   = a small MLP of the sum

The same weights read each of the position's symmetric images, and the results are averaged.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from c4ppo.agents.built_in import output_layer
from c4ppo.agents.tables.grid import Grid
from c4ppo.agents.tables.lookups import Scratch, new_scratch, spread_family, sum_family
from c4ppo.agents.tables.shapes import Layout
from c4ppo.agents.tables.sums import Tables
from c4ppo.envs.symmetries import Symmetry
from c4ppo.games.game import Game
from c4ppo.support.kernels import kernel
from c4ppo.support.threads import row_parts, side_by_side
from c4ppo.support.vectors import aligned_empty


@dataclass(frozen=True)
class Images:
    """From observations to the states of the cells in each image, (batch, images, bytes)."""

    game: Game
    grid: Grid
    symmetries: tuple[Symmetry, ...] = field(repr=False)

    def __call__(self, obs: Tensor) -> Tensor:
        planes, seats, size = (
            self.game.planes_in(obs),
            obs[:, -1],
            self.grid.rows * self.grid.columns,
        )
        by_order = {
            order: self.grid.boards(planes[:, list(order)], seats)
            for order in dict.fromkeys(symmetry.planes for symmetry in self.symmetries)
        }
        images = []
        for order, cells, _ in self.symmetries:
            places = torch.arange(by_order[order].shape[1], device=obs.device)
            layers = places[: self.grid.cells].view(-1, size)[:, list(cells)].flatten()
            images.append(
                by_order[order].index_select(1, torch.cat([layers, places[len(layers) :]]))
            )
        return torch.stack(images, 1)


class TablesWithPolicy(Tables):
    moves: Tensor

    def __init__(
        self, features: Images, layout: Layout, width: int, head: int, layers: int
    ) -> None:
        super().__init__(layout, width)
        self.features, outputs = features, features.game.num_actions + 1
        # An image is read off the position's cells `cells[n]`, so its move n is `moves[n]` there.
        moves = [[*np.argsort(symmetry.moves), outputs - 1] for symmetry in features.symmetries]
        places = np.array(moves) + outputs * np.arange(len(moves))[:, None]
        self.register_buffer("moves", torch.from_numpy(places.ravel()), persistent=False)
        self.layers = nn.ModuleList(nn.Linear(head if n else width, head) for n in range(layers))
        self.board_head = output_layer(nn.Linear(width + head, outputs))
        self.seal(width=width, head=head, layers=layers)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        boards = features.flatten(0, 1)
        if self._runs_kernels():
            sums = self.scale * _Sums.apply(self.table.weight, self, boards)
        else:
            sums = self.scale * self._sums(boards.long())
        hidden = sums.relu()
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        outputs = self.board_head(torch.cat([sums, hidden], 1))
        if (images := features.shape[1]) > 1:
            outputs = outputs.reshape(-1, len(self.moves)).index_select(1, self.moves)
            outputs = outputs.unflatten(1, (images, -1)).mean(1)
        return outputs[:, :-1], outputs[:, -1].tanh()


class _Sums(torch.autograd.Function):
    """`Tables._sums`, by kernels."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, network: Tables, boards: Tensor) -> Tensor:
        ctx.network, ctx.boards = network, boards.contiguous().numpy()
        layout, weights = network.layout, table.detach().numpy()
        sums = aligned_empty(len(boards), width := table.shape[1])
        side_by_side(
            lambda rows: _add_up(
                layout, weights, ctx.boards[rows], new_scratch(layout, width), sums[rows]
            ),
            row_parts(len(boards)),
        )
        return torch.from_numpy(sums)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        network, table = ctx.network, ctx.network.table.weight
        if torch.is_grad_enabled():  # a user's loss needs gradients of the gradients
            sums = network._sums(torch.from_numpy(ctx.boards).long())
            return torch.autograd.grad(sums, table, gradients, create_graph=True)[0], None, None
        (total := aligned_empty(*table.shape)).fill(0)
        work = new_scratch(network.layout, table.shape[1])
        _spread(network.layout, total, ctx.boards, work, gradients[0].contiguous().numpy())
        return torch.from_numpy(total), None, None


@kernel
def _add_up(
    layout: Layout, table: np.ndarray, boards: np.ndarray, work: Scratch, out: np.ndarray
) -> None:
    for row in range(len(boards)):
        sum_family(layout, table, boards[row], boards[:0], work, out[row:])


@kernel
def _spread(
    layout: Layout, total: np.ndarray, boards: np.ndarray, work: Scratch, d_sums: np.ndarray
) -> None:
    for row in range(len(boards)):
        spread_family(layout, total, boards[row], boards[:0], work, d_sums[row:])
