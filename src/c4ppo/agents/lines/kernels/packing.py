"""From a `LinesNetwork`'s weights to the kernels' `Layers`.

`../mirrored.py` says how the weights are tied, and `arrays.py` what folding is.
"""

import numpy as np

from c4ppo.agents.lines.kernels.arrays import FLAG_GAIN, Layers, mirror_pairs
from c4ppo.support.vectors import LANES, aligned_empty

Weights = dict[str, np.ndarray]
"""A network's parameters and buffers, by name."""
_OF_SUMS = np.float32(0.5)
"""Features and columns fold to sums, but the trunk folds to means. These layers make up for it."""


def packed_layers(weights: Weights, columns: int) -> Layers:
    def folded(name: str, part: str = "weight") -> np.ndarray:
        """`IntoPairs` mirrors its inputs, and `FromPairs` its outputs. That axis comes first."""
        array, mirror = weights[f"{name}.{part}"], weights[f"{name}.mirror"]
        return _fold(array if name == "brief_columns" else array.T, mirror)

    blocks = _block_layers(weights)
    layers = Layers(
        read_column=(weights["read_column.weight"] * weights["column_scales"]).T,
        column_bias=np.tile(weights["read_column.bias"], columns) + weights.get("column_bias", 0),
        read_board=_OF_SUMS * folded("read_board"),
        gather_columns=_OF_SUMS * folded("gather_columns"),
        trunk_bias=weights["read_board.bias"] + weights["gather_columns.bias"],
        blocks=np.stack([folded(name) for name in blocks]),
        block_biases=np.stack([weights[f"{name}.bias"] for name in blocks]),
        column_context=folded("brief_columns").swapaxes(1, 2),
        context_bias=folded("brief_columns", "bias")[0],
        mix_column=weights["mix_column.weight"].T,
        column_head=weights["column_head.weight"].T,
        flags_head=FLAG_GAIN * weights["flags_head.weight"].T,
        head_bias=weights["column_head.bias"],
        value_head=2 * weights["value_head.weight"].T,  # for the two halves of the trunk
        value_bias=2 * weights["value_head.bias"],
    )
    return Layers._make(map(_padded, layers))


def _padded(array: np.ndarray) -> np.ndarray:
    """An aligned copy, whose last axis is filled up with zeros to a multiple of `LANES`."""
    size = array.shape[-1]
    copy = aligned_empty(*array.shape[:-1], size + -size % LANES)
    copy[..., :size], copy[..., size:] = array, 0
    return copy


def _fold(array: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """The sums and the differences of the rows that the mirror swaps. A lone row counts once."""
    pairs = mirror_pairs(mirror)
    first, second = array[pairs]
    folded = np.stack([first + second, first - second])
    folded[0, pairs[0] == pairs[1]] *= 0.5
    return folded


def _block_layers(weights: Weights) -> list[str]:
    names = (name for name in weights if name.startswith("blocks.") and name.endswith(".bias"))
    return [name.removesuffix(".bias") for name in names]
