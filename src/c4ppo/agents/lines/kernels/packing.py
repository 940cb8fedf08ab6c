"""From a `LinesNetwork`'s weights to the kernels' `Layers`, and back again for their gradients.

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
    return Layers._make(map(padded, layers))


def unpacked_gradients(gradients: Layers, weights: Weights) -> Weights:
    """Each parameter's gradient: the transpose of `packed_layers`."""
    half, blocks = len(gradients.value_head), _block_layers(weights)
    context_mirror = weights["brief_columns.mirror"]
    context_bias = np.stack([gradients.context_bias, np.zeros_like(gradients.context_bias)])
    unpacked = {
        "read_column.weight": gradients.read_column.T * weights["column_scales"],
        "read_column.bias": gradients.column_bias.reshape(-1, len(gradients.mix_column)).sum(0),
        "column_bias": gradients.column_bias,
        "brief_columns.weight": _unfold(gradients.column_context.swapaxes(1, 2), context_mirror),
        "brief_columns.bias": _unfold(context_bias, context_mirror),
        "mix_column.weight": gradients.mix_column.T,
        "column_head.weight": gradients.column_head[:, :2].T,
        "flags_head.weight": FLAG_GAIN * gradients.flags_head[:, :2].T,
        "column_head.bias": gradients.head_bias[:2],
        "value_head.weight": 2 * gradients.value_head[:, :1].T,
        "value_head.bias": 2 * gradients.value_bias[:1],
    }
    into_pairs = [
        ("read_board", _OF_SUMS * gradients.read_board, gradients.trunk_bias),
        ("gather_columns", _OF_SUMS * gradients.gather_columns, gradients.trunk_bias.copy()),
        *zip(blocks, gradients.blocks, gradients.block_biases, strict=True),
    ]
    for name, layer, bias in into_pairs:
        unpacked[f"{name}.weight"] = _unfold(layer, weights[f"{name}.mirror"])[:, :half].T
        unpacked[f"{name}.bias"] = bias[:half]
    return unpacked


def padded(array: np.ndarray) -> np.ndarray:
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


def _unfold(folded: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """The transpose of `_fold`. A lone row's odd part is 0."""
    (first, second), (even, odd) = mirror_pairs(mirror), folded
    array = np.empty((len(mirror), *even.shape[1:]), np.float32)
    array[first], array[second] = even + odd, even - odd
    return array


def _block_layers(weights: Weights) -> list[str]:
    names = (name for name in weights if name.startswith("blocks.") and name.endswith(".bias"))
    return [name.removesuffix(".bias") for name in names]
