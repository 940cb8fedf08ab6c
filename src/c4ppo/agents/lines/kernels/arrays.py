"""The kernels' weights, and the memory that they work in.

Positions go through the network a tile at a time, so that each layer finds its inputs in the cache.

Values that the mirror swaps, `a` and `b`, are kept *folded*: as an even part, from `a + b`, and an
odd part, from `a - b`. A tied layer never mixes the two parts, which halves its arithmetic. Folded
arrays have the two parts first, and their units are padded with zeros to a multiple of `LANES`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from c4ppo.support.vectors import LANES, aligned_empty

TILE = 32
"""The most positions in a tile."""
FLAG_GAIN = 10
"""Scales the weights from a column's flags, such as "wins at once", to its outputs. Those need to
grow large, and Adam moves all weights at about the same speed."""


class Layers(NamedTuple):
    """A `LinesNetwork`'s weights. A matrix is (inputs, outputs).

    Those of tied layers are folded. Their biases have no odd part.
    """

    read_column: np.ndarray
    column_bias: np.ndarray
    """For the units of all the columns."""
    read_board: np.ndarray
    gather_columns: np.ndarray
    trunk_bias: np.ndarray
    blocks: np.ndarray
    """The layers of all the residual blocks, two for each."""
    block_biases: np.ndarray
    column_context: np.ndarray
    context_bias: np.ndarray
    mix_column: np.ndarray
    column_head: np.ndarray
    """Gives a column's logit, and then its move's value."""
    flags_head: np.ndarray
    head_bias: np.ndarray
    value_head: np.ndarray
    """It reads the even part only."""
    value_bias: np.ndarray


class Workspace(NamedTuple):
    """Memory that each tile uses again."""

    board_pairs: np.ndarray
    """The indices of the board's features that the mirror swaps: all firsts, then all seconds."""
    paired_features: np.ndarray
    board: np.ndarray
    counts: np.ndarray
    """The columns' features, with one row for each column of each board."""
    trunks: np.ndarray
    """Three arrays of the trunk's shape: itself, its normalized form, and a block's units."""
    columns: np.ndarray
    """Two arrays with a row for each column of each board."""
    folded_columns: np.ndarray
    column_outputs: np.ndarray
    value_outputs: np.ndarray
    policy: np.ndarray


def mirror_pairs(mirror: np.ndarray) -> np.ndarray:
    """Each pair of indices that the mirror swaps, once, (2, pairs). Some pair with themselves."""
    return _mirror_pairs(mirror.astype(np.int64, copy=False).tobytes())


@cache
def _mirror_pairs(as_bytes: bytes) -> np.ndarray:
    mirror = np.frombuffer(as_bytes, np.int64)
    first = np.flatnonzero(np.arange(len(mirror)) <= mirror)
    return np.stack([first, mirror[first]])


def new_workspace(layers: Layers, board_mirror: np.ndarray, tile: int) -> Workspace:
    width = len(layers.mix_column)
    rows = tile * len(layers.column_bias) // width
    pairs = mirror_pairs(board_mirror).flatten()
    return Workspace(
        pairs.astype(np.uint32),  # unsigned indices need no check in Numba
        np.empty(len(pairs), np.uint8),
        aligned_empty(2, tile, layers.read_board.shape[1]),
        aligned_empty(rows, len(layers.read_column)),
        aligned_empty(3, 2, tile, len(layers.trunk_bias)),
        aligned_empty(2, rows, width),
        aligned_empty(2, tile, len(layers.context_bias)),
        aligned_empty(rows, LANES),
        aligned_empty(tile, LANES),
        aligned_empty(tile, rows // tile),
    )
