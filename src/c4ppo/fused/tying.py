"""From a `LinesNetwork`'s weights to the kernels' `Layers`, and back again for their gradients.

`agent/mirrored.py` says how the weights are tied. Mirroring twice changes nothing, so the same
index serves both ways.
"""

import numpy as np

from c4ppo.fused.arrays import Layers
from c4ppo.fused.product import LANES
from c4ppo.search.evaluator import FLAG_GAIN
from c4ppo.search.multiply import aligned

Weights = dict[str, np.ndarray]
"""A network's parameters and buffers, by name."""


def untied(weights: Weights, columns: int) -> Layers:
    def into_pairs(name: str) -> np.ndarray:
        half = weights[f"{name}.weight"].T
        return np.hstack([half, half[weights[f"{name}.mirror"]]])

    def from_pairs(name: str) -> tuple[np.ndarray, np.ndarray]:
        half, bias, mirror = (weights[f"{name}.{part}"] for part in ("weight", "bias", "mirror"))
        return np.hstack([half, half[mirror]]).T, bias + bias[mirror]

    blocks = _block_layers(weights)
    layers = [
        (weights["read_column.weight"] * weights["column_scales"]).T,
        np.tile(weights["read_column.bias"], columns) + weights.get("column_bias", 0),
        into_pairs("read_board"),
        into_pairs("gather_columns"),
        np.tile(weights["read_board.bias"] + weights["gather_columns.bias"], 2),
        np.stack([into_pairs(name) for name in blocks]),
        np.tile([weights[f"{name}.bias"] for name in blocks], 2),
        *from_pairs("brief_columns"),
        weights["mix_column.weight"].T,
        _padded(weights["column_head.weight"].T),
        _padded(FLAG_GAIN * weights["flags_head.weight"].T),
        _padded(weights["column_head.bias"]),
        *map(_padded, from_pairs("value_head")),
    ]
    return Layers._make(map(aligned, layers))


def tied_gradients(gradients: Layers, weights: Weights) -> Weights:
    """Each parameter's gradient: the sum over the places where `untied` put it."""
    tied = {
        "read_column.weight": gradients.read_column.T * weights["column_scales"],
        "read_column.bias": gradients.column_bias.reshape(-1, len(gradients.mix_column)).sum(0),
        "column_bias": gradients.column_bias,
        "mix_column.weight": gradients.mix_column.T,
        "column_head.weight": gradients.column_head[:, :2].T,
        "column_head.bias": gradients.head_bias[:2],
        "flags_head.weight": FLAG_GAIN * gradients.flags_head[:, :2].T,
    }
    into_pairs = [
        ("read_board", gradients.read_board, gradients.trunk_bias),
        ("gather_columns", gradients.gather_columns, gradients.trunk_bias),
        *zip(_block_layers(weights), gradients.blocks, gradients.block_biases, strict=True),
    ]
    for name, matrix, bias in into_pairs:
        half, mirror = len(bias) // 2, weights[f"{name}.mirror"]
        tied[f"{name}.weight"] = (matrix[:, :half] + matrix[mirror, half:]).T
        tied[f"{name}.bias"] = bias[:half] + bias[half:]
    from_pairs = [
        ("brief_columns", gradients.column_context, gradients.context_bias),
        ("value_head", gradients.value_head[:, :1], gradients.value_bias[:1]),
    ]
    for name, matrix, bias in from_pairs:
        half, mirror = len(matrix) // 2, weights[f"{name}.mirror"]
        tied[f"{name}.weight"] = matrix[:half].T + matrix[half:].T[mirror]
        tied[f"{name}.bias"] = bias + bias[mirror]
    return tied


def _block_layers(weights: Weights) -> list[str]:
    names = (name for name in weights if name.startswith("blocks.") and name.endswith(".bias"))
    return [name.removesuffix(".bias") for name in names]


def _padded(head: np.ndarray) -> np.ndarray:
    padded = np.zeros((*head.shape[:-1], LANES), np.float32)
    padded[..., : head.shape[-1]] = head
    return padded
