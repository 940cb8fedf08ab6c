"""`tables` with a policy head, for games in which looking ahead would cost more than it gains.

    sum             = the rows that the position's shapes look up, added together
    logits, value   = a small MLP of the sum
    a cell's logit += one number from each shape through it, by a table that is the same everywhere

The same weights read each of the position's symmetric images, and the results are averaged. In a
`BoardGame` it can also be shown which moves win at once, which such tables learn badly in Hex.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from c4ppo.agents.built_in import output_layer
from c4ppo.agents.tables.board_features import Boards
from c4ppo.agents.tables.grid import Grid
from c4ppo.agents.tables.lookups import Scratch, board_bytes, new_scratch, spread_family, sum_family
from c4ppo.agents.tables.shapes import Layout
from c4ppo.agents.tables.sums import Tables
from c4ppo.envs.symmetries import Symmetry
from c4ppo.games.game import Game
from c4ppo.support.kernels import kernel
from c4ppo.support.threads import row_parts, side_by_side
from c4ppo.support.vectors import aligned_empty

_LOCAL_SCALE = 4
"""Adam moves each number at its own pace, and these few have far to go."""
_PASSING_UP_A_WIN = 1000
"""What that takes off a move's logit."""


@dataclass(frozen=True)
class Images:
    """From observations to the states of the cells, in one image after the other."""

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
        return torch.cat(images, 1)


@dataclass(frozen=True)
class ImagesAndWins(Images):
    """Those, and then a mask of the moves that win at once."""

    boards: Boards

    def __call__(self, obs: Tensor) -> Tensor:
        wins = self.boards.winning_moves(self.boards(obs).cpu().numpy())
        return torch.cat([super().__call__(obs), torch.from_numpy(wins).to(obs.device)], 1)

    def play_by(self, game: Game) -> None:
        self.boards.play_by(game)


class Local(NamedTuple):
    """How shapes add to the logits of their cells. Those of one form share their rows."""

    shifts: np.ndarray
    """From each shape's code to its row, (seats, shapes)."""
    targets: np.ndarray
    """The output that each of a shape's cells adds to, or else a spare one, (shapes, cells)."""
    rows: int


def _local(layout: Layout, game: Game, grid: Grid) -> Local:
    size, counts = grid.rows * grid.columns, np.diff([*layout.first_codes, layout.rows.shape[1]])
    is_used = (layout.digits > 0) & (game.num_actions - size in (0, 1))
    places = np.stack(np.divmod(layout.cells % size, grid.columns), 2)
    offsets = ((places - places[:, :1]) * (layout.digits > 0)[..., None]).reshape(len(places), -1)
    forms = np.column_stack([layout.cells[:, 0] // size, offsets])
    _, firsts, form_of = np.unique(forms, return_index=True, return_inverse=True, axis=0)
    *starts, rows = np.cumsum([0, *counts[firsts]])
    shifts = np.array(starts)[form_of.ravel()] - layout.first_codes + [[0], [rows]]
    targets = np.where(is_used, layout.cells % size, game.num_actions + 1)
    return Local(shifts.astype(np.int32), targets.astype(np.int32), 2 * int(rows))


class TablesWithPolicy(Tables):
    moves: Tensor
    shifts: Tensor
    targets: Tensor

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
        self.local = _local(layout, features.game, features.grid)
        for name in ("shifts", "targets"):
            self.register_buffer(
                name, torch.from_numpy(getattr(self.local, name)), persistent=False
            )
        self.local_table = nn.Embedding(self.local.rows, layout.cells.shape[1])
        nn.init.zeros_(self.local_table.weight)
        self.seal(width=width, head=head, layers=layers)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        images, size = len(self.features.symmetries), board_bytes(self.features.grid.cells)
        boards, wins = features[:, : images * size].reshape(-1, size), features[:, images * size :]
        if self._runs_kernels():
            sums, local = _Lookups.apply(self.table.weight, self.local_table.weight, self, boards)
        else:
            sums, local = self.look_up(boards.long())
        hidden = (sums := self.scale * sums).relu()
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        outputs = self.board_head(torch.cat([sums, hidden], 1)) + _LOCAL_SCALE * local[:, :-1]
        if images > 1:
            outputs = outputs.reshape(-1, len(self.moves)).index_select(1, self.moves)
            outputs = outputs.unflatten(1, (images, -1)).mean(1)
        logits = outputs[:, :-1]
        if wins.shape[1]:
            logits = logits - _PASSING_UP_A_WIN * (wins < wins.amax(1, keepdim=True))
        return logits, outputs[:, -1].tanh()

    def look_up(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """The sums, and what the shapes add to each output. The kernels follow this."""
        numbers = self.local_table(self._codes(boards) + self.shifts[boards[:, -1]]).flatten(1)
        outputs = torch.arange(self.board_head.out_features + 1, device=boards.device)
        return self._sums(boards), numbers @ (self.targets.view(-1, 1) == outputs).to(numbers)


class _Lookups(torch.autograd.Function):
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
