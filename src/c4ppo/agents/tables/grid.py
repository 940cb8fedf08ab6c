"""How `tables` reads any grid of planes: the states of its cells, and the shapes that it looks up.

Planes of 0 and 1 that never overlap form a layer, in which a cell's state says which one is set.
A plane of other whole numbers is a layer of its own. The first layer has the stones, and gets lines
and blocks. Any other is read cell by cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.tables.lookups import board_bytes
from c4ppo.agents.tables.shapes import Layout, Shape, layout_of
from c4ppo.envs.samples import played_positions
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError

_MOST_STATES, _MOST_CELLS, _MOST_CODES = 32, 4096, 20_000_000
_USUAL_CODES = 250_000
_DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)
BLOCKS = {0: [], 4: [(2, 2)], 6: [(2, 3), (3, 2)]}
"""Their heights and widths, by their cells."""


class Layer(NamedTuple):
    planes: int
    lowest: int
    """The number that counts as state 0."""
    states: int


@dataclass(frozen=True)
class Grid:
    rows: int
    columns: int
    layers: tuple[Layer, ...]

    @property
    def cells(self) -> int:
        """Of all its layers."""
        return len(self.layers) * self.rows * self.columns

    def worths(self) -> Tensor:
        """What each plane adds to a cell's state in each layer, (layers, planes)."""
        rows = (torch.arange(1, layer.planes + 1) for layer in self.layers)
        return torch.block_diag(*rows).float()

    def boards(self, planes: Tensor, seats: Tensor) -> Tensor:
        """From (..., planes, cells) and the seats, (...), to rows of `board_bytes`."""
        _, lowest, states = planes.new_tensor(self.layers).T[..., None]
        numbers = (self.worths().to(planes) @ planes - lowest).clamp(min=0).minimum(states - 1)
        filling = numbers.new_zeros(*seats.shape, board_bytes(self.cells) - self.cells - 1)
        return torch.cat([numbers.flatten(-2), filling, seats[..., None]], -1).to(torch.uint8)


def grid_of(game: Game) -> Grid:
    """It plays trial games, so a network stores the result."""
    return _grid_of(game, game.factory)


@lru_cache(maxsize=8)
def _grid_of(game: Game, _factory: object) -> Grid:
    if not game.has_grid:
        raise InputError(f"the tables network reads a grid of cells: use mlp for {game.name}")
    planes = game.planes_in(played_positions(game, 400)[0])
    if not has_whole_numbers(game):
        raise InputError(f"the tables network reads whole numbers: use mlp for {game.name}")
    grid = Grid(*game.grid_shape[1:], tuple(map(_layer_of, _grouped(planes))))
    if grid.cells > _MOST_CELLS:
        raise InputError(f"the tables network reads up to {_MOST_CELLS:,} cells: use resnet or mlp")
    return grid


def has_whole_numbers(game: Game) -> bool:
    obs = played_positions(game)[0]
    return obs.equal(obs.round())


def _grouped(planes: Tensor) -> list[Tensor]:
    groups, first = [], 0
    for end in range(1, planes.shape[1] + 1):
        longer = planes[:, first : end + 1]
        can_grow = end < planes.shape[1] and longer.shape[1] < _MOST_STATES
        if not (can_grow and longer.min() >= 0 and longer.sum(1).max() <= 1):
            groups.append(planes[:, first:end])
            first = end
    return groups


def _layer_of(planes: Tensor) -> Layer:
    if (count := planes.shape[1]) > 1:
        is_one_always_set = int(planes.sum(1).min())
        return Layer(count, is_one_always_set, count + 1 - is_one_always_set)
    lowest = min(0, int(planes.min()))
    return Layer(1, lowest, min(max(2, int(planes.max()) + 1 - lowest), _MOST_STATES))


def usual_sizes(grid: Grid, *, looks_ahead: bool) -> tuple[int, int]:
    """The cells of a line and of a block. Looking ahead pays for larger tables."""
    states, side = grid.layers[0].states, max(grid.rows, grid.columns)
    if looks_ahead and states**side <= 3**8:
        line = side
    else:
        line = max(2, int(np.log(256 if looks_ahead or side > 8 else 81) / np.log(states) + 1e-9))
        while (
            line > 2 and len(_DIRECTIONS) * grid.rows * grid.columns * states**line > _USUAL_CODES
        ):
            line -= 1
    return line, 6 if looks_ahead and states <= 3 else 4 if states <= 6 else 0


@lru_cache(maxsize=8)
def grid_layout(
    grid: Grid, line: int, block: int, symmetries: tuple[Shape, ...], seats_play_alike: bool
) -> Layout:
    """`symmetries` has where each moves the cells of all layers."""
    size = grid.rows * grid.columns
    shapes = [*_lines(grid, line), *_blocks(grid, BLOCKS[block])]
    shapes = list({frozenset(shape): shape for shape in shapes}.values())
    shapes += [(cell,) for cell in sorted(set(range(grid.cells)).difference(*shapes))]
    states = np.repeat([layer.states for layer in grid.layers], size)
    if sum(float(states[shape[0]]) ** len(shape) for shape in shapes) > _MOST_CODES:
        raise InputError("these tables would be too large: lower line or block")
    return layout_of(shapes, states, symmetries, None, (0, 2, 1) if seats_play_alike else None)


def _lines(grid: Grid, longest: int) -> list[Shape]:
    """Each line from edge to edge if it is no longer, and else each of its runs of that length."""

    def is_on_board(row: int, column: int) -> bool:
        return 0 <= row < grid.rows and 0 <= column < grid.columns

    found = []
    for (down, right), row, column in product(_DIRECTIONS, range(grid.rows), range(grid.columns)):
        if not is_on_board(row - down, column - right):
            steps = [(row + n * down, column + n * right) for n in range(grid.rows + grid.columns)]
            cells = tuple(r * grid.columns + c for r, c in steps if is_on_board(r, c))
            if len(cells) >= min(3, longest):
                found += [cells[n : n + longest] for n in range(max(1, len(cells) - longest + 1))]
    return found


def _blocks(grid: Grid, sizes: Sequence[tuple[int, int]]) -> list[Shape]:
    cells = np.arange(grid.rows * grid.columns).reshape(grid.rows, grid.columns)
    return [
        tuple(cells[row : row + height, column : column + width].ravel().tolist())
        for height, width in sizes
        for row, column in product(range(grid.rows - height + 1), range(grid.columns - width + 1))
    ]
