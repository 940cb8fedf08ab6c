"""The forward pass of `LinesNetwork`, for a batch of features."""

import numpy as np

from c4ppo.agents.lines.kernels.arrays import Layers, Workspace
from c4ppo.agents.lines.kernels.operations import (
    ZERO,
    add_bias,
    add_folded_product,
    add_unfolded_columns,
    clear,
    fold_columns,
    load_features,
    rectify,
    rectify_folded,
)
from c4ppo.support.kernels import inlined, kernel
from c4ppo.support.vectors import add_product

_NORM_EPSILON = 1e-5  # torch's, in layer_norm


def forward_pass(
    layers: Layers, work: Workspace, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The logits and the values."""
    logits = np.empty((len(features), work.policy.shape[1]), np.float32)
    values = np.empty(len(features), np.float32)
    _run_tiles(layers, work, features, logits, values)
    return logits, values


@kernel
def _run_tiles(
    layers: Layers,
    work: Workspace,
    features: np.ndarray,
    logits: np.ndarray,
    values: np.ndarray,
) -> None:
    size = work.board.shape[1]
    for start in range(0, len(features), size):
        rows, folded = slice(start, start + size), work.folded_columns
        columns, in_context = work.columns[0], work.columns[1]
        trunk, normalized, hidden = work.trunks[0], work.trunks[1], work.trunks[2]
        half = len(layers.value_head)
        load_features(features[rows], work)

        _start(columns, layers.column_bias)
        add_product(work.counts, layers.read_column, columns)
        rectify(columns)
        fold_columns(columns, folded)
        _start_folded(trunk, layers.trunk_bias)
        add_folded_product(work.board, layers.read_board, trunk)
        add_folded_product(folded, layers.gather_columns, trunk)
        for block in range(len(layers.blocks) // 2):
            inner, outer = 2 * block, 2 * block + 1
            _normalize(trunk, half, normalized)
            _start_folded(hidden, layers.block_biases[inner])
            add_folded_product(normalized, layers.blocks[inner], hidden)
            rectify_folded(hidden, hidden)
            add_bias(layers.block_biases[outer], trunk[0])
            add_folded_product(hidden, layers.blocks[outer], trunk)
        _normalize(trunk, half, normalized)

        _start_folded(folded, layers.context_bias)
        add_folded_product(normalized, layers.column_context, folded)
        clear(in_context)
        add_unfolded_columns(folded, in_context)
        add_product(columns, layers.mix_column, in_context)
        rectify(in_context)
        _start(work.column_outputs, layers.head_bias)
        add_product(in_context, layers.column_head, work.column_outputs)
        add_product(work.counts, layers.flags_head, work.column_outputs)  # the flags come first
        rectify_folded(normalized, hidden)
        _start(work.value_outputs, layers.value_bias)
        add_product(hidden[0], layers.value_head, work.value_outputs)
        _read_outputs(work, logits[rows], values[rows])


@inlined
def _start(out: np.ndarray, bias: np.ndarray) -> None:
    rows = out.reshape((-1, len(bias)))
    for row in range(len(rows)):
        for unit in range(len(bias)):
            rows[row, unit] = bias[unit]


@inlined
def _start_folded(out: np.ndarray, bias: np.ndarray) -> None:
    _start(out[0], bias)
    clear(out[1])


@inlined
def _normalize(trunk: np.ndarray, half: int, out: np.ndarray) -> None:
    """Layer normalization. The trunk's mean is that of its even part."""
    for row in range(trunk.shape[1]):
        even, odd, mean, variance = trunk[0, row], trunk[1, row], ZERO, ZERO
        for unit in range(len(even)):
            mean += even[unit]
        mean /= np.float32(half)
        for unit in range(len(even)):
            out[0, row, unit] = centred = even[unit] - mean * np.float32(unit < half)
            variance += centred * centred + odd[unit] * odd[unit]
        scale = np.float32(1 / np.sqrt(variance / half + _NORM_EPSILON))
        for unit in range(len(even)):
            out[0, row, unit] *= scale
            out[1, row, unit] = odd[unit] * scale


@inlined
def _read_outputs(work: Workspace, logits: np.ndarray, values: np.ndarray) -> None:
    """The value adds the moves' values, weighted by the policy, to the trunk's own."""
    columns, policy = logits.shape[1], work.policy
    for row in range(len(logits)):
        outputs, counts = work.column_outputs[row * columns :], work.counts[row * columns :]
        highest, total, expected = np.float32(-np.inf), ZERO, ZERO
        for column in range(columns):
            logits[row, column] = outputs[column, 0]
            policy[row, column] = outputs[column, 0] if counts[column, 0] else -1e9  # it is full
            highest = max(highest, policy[row, column])
        for column in range(columns):
            policy[row, column] = np.exp(policy[row, column] - highest)
            total += policy[row, column]
        for column in range(columns):
            policy[row, column] /= total
            expected += policy[row, column] * outputs[column, 1]
        values[row] = np.tanh(work.value_outputs[row, 0] + expected)
