"""The weights of the fused passes, and the memory that they work in.

Positions go through the network a tile at a time, so that each layer finds its inputs in the cache.
"""

from typing import NamedTuple

import numpy as np

from c4ppo.fused.product import LANES
from c4ppo.search.multiply import aligned_empty

TILE = 32


class Layers(NamedTuple):
    """A `LinesNetwork`'s weights, or their gradients, with the tied ones written out.

    A matrix is (inputs, outputs). The heads' outputs are padded to `LANES`.
    """

    read_column: np.ndarray
    column_bias: np.ndarray
    """For the units of all the columns."""
    read_board: np.ndarray
    gather_columns: np.ndarray
    trunk_bias: np.ndarray
    blocks: np.ndarray
    """The matrices of all the residual blocks, two for each."""
    block_biases: np.ndarray
    column_context: np.ndarray
    context_bias: np.ndarray
    mix_column: np.ndarray
    column_head: np.ndarray
    """Gives a column's logit, and then its move's value."""
    flags_head: np.ndarray
    head_bias: np.ndarray
    value_head: np.ndarray
    value_bias: np.ndarray


class Tape(NamedTuple):
    """What the backward pass needs of the forward pass. Each array has the tiles first."""

    columns: np.ndarray
    normalized: np.ndarray
    """The trunk after each normalization: before each block, and after the last."""
    scales: np.ndarray
    """One over the deviation that each normalization found."""
    hidden: np.ndarray
    """The units inside each block."""
    in_context: np.ndarray
    policy: np.ndarray


class Workspace(NamedTuple):
    """Memory that each tile uses again."""

    board: np.ndarray
    counts: np.ndarray
    """The columns' features, with one row for each column of each board."""
    trunk: np.ndarray
    """Three arrays of the trunk's shape."""
    columns: np.ndarray
    """Two arrays with a row for each column of each board."""
    column_outputs: np.ndarray
    value_outputs: np.ndarray


def new_tape(layers: Layers, tiles: int) -> Tape:
    (units, width), blocks = layers.gather_columns.shape, len(layers.blocks) // 2
    columns = units // len(layers.mix_column)
    by_column = (TILE * columns, len(layers.mix_column))
    shapes = [by_column, (blocks + 1, TILE, width), (blocks + 1, TILE), (blocks, TILE, width)]
    return Tape._make(
        aligned_empty(tiles, *shape) for shape in [*shapes, by_column, (TILE, columns)]
    )


def new_workspace(layers: Layers) -> Workspace:
    (units, width), column_width = layers.gather_columns.shape, len(layers.mix_column)
    rows = TILE * units // column_width
    return Workspace(
        aligned_empty(TILE, len(layers.read_board)),
        aligned_empty(rows, len(layers.read_column)),
        aligned_empty(3, TILE, width),
        aligned_empty(2, rows, column_width),
        aligned_empty(rows, LANES),
        aligned_empty(TILE, LANES),
    )
