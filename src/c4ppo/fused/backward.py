"""The backward pass: `forward.py`, read from the bottom up. `d_x` is the loss's gradient by `x`."""

from typing import NamedTuple

import numpy as np

from c4ppo.fused.arrays import TILE, Layers, Tape, Workspace
from c4ppo.fused.forward import load_features, rectify
from c4ppo.fused.product import add_product
from c4ppo.kernels import jitable, kernel

_ZERO = np.float32(0)
_BY_BOARD = (TILE, -1)


class Transposed(NamedTuple):
    """The matrices that gradients pass through, as (outputs, inputs)."""

    gather_columns: np.ndarray
    blocks: np.ndarray
    column_context: np.ndarray
    mix_column: np.ndarray
    column_head: np.ndarray
    value_head: np.ndarray


@kernel
def backward_pass(
    back: Transposed,
    tape: Tape,
    work: Workspace,
    features: np.ndarray,
    d_logits: np.ndarray,
    d_values: np.ndarray,
    gradients: Layers,
) -> None:
    """Add to `gradients`. `d_values` is by the values before their tanh."""
    for start in range(0, len(features), TILE):
        tile, rows = start // TILE, slice(start, start + TILE)
        columns, in_context = tape.columns[tile], tape.in_context[tile]
        normalized, scales, hidden = tape.normalized[tile], tape.scales[tile], tape.hidden[tile]
        d_trunk, d_normalized, d_hidden = work.trunk[0], work.trunk[1], work.trunk[2]
        d_columns, d_in_context = work.columns[0], work.columns[1]
        d_column_outputs, d_value_outputs = work.column_outputs, work.value_outputs
        load_features(features[rows], work)
        _spread(d_logits[rows], d_values[rows], tape.policy[tile], work)

        rectify(normalized[-1], rectified := d_hidden)
        _add_layer(rectified, d_value_outputs, gradients.value_head, gradients.value_bias)
        _pass_back(d_value_outputs, back.value_head, d_normalized)
        _through_relu(normalized[-1], d_normalized)
        add_product(
            work.counts[:, : len(gradients.flags_head)].T, d_column_outputs, gradients.flags_head
        )
        _add_layer(in_context, d_column_outputs, gradients.column_head, gradients.head_bias)
        _pass_back(d_column_outputs, back.column_head, d_in_context)
        _through_relu(in_context, d_in_context)
        _add_layer(columns, d_in_context, gradients.mix_column, gradients.context_bias)
        _pass_back(d_in_context, back.mix_column, d_columns)
        add_product(normalized[-1].T, d_in_context.reshape(_BY_BOARD), gradients.column_context)
        add_product(d_in_context.reshape(_BY_BOARD), back.column_context, d_normalized)

        _clear(d_trunk)
        _through_norm(normalized[-1], scales[-1], d_normalized, d_trunk)
        for block in range(len(hidden) - 1, -1, -1):
            inner, outer, biases = 2 * block, 2 * block + 1, gradients.block_biases
            _add_layer(hidden[block], d_trunk, gradients.blocks[outer], biases[outer])
            _pass_back(d_trunk, back.blocks[outer], d_hidden)
            _through_relu(hidden[block], d_hidden)
            _add_layer(normalized[block], d_hidden, gradients.blocks[inner], biases[inner])
            _pass_back(d_hidden, back.blocks[inner], d_normalized)
            _through_norm(normalized[block], scales[block], d_normalized, d_trunk)
        _add_layer(work.board, d_trunk, gradients.read_board, gradients.trunk_bias)
        add_product(columns.reshape(_BY_BOARD).T, d_trunk, gradients.gather_columns)
        add_product(d_trunk, back.gather_columns, d_columns.reshape(_BY_BOARD))
        _through_relu(columns, d_columns)
        _add_layer(work.counts, d_columns, gradients.read_column, gradients.column_bias)


@jitable
def _spread(
    d_logits: np.ndarray, d_values: np.ndarray, policy: np.ndarray, work: Workspace
) -> None:
    """Write the gradients by the heads' outputs. They are 0 past the end of the batch."""
    columns = d_logits.shape[1]
    _clear(work.column_outputs)
    _clear(work.value_outputs)
    for row in range(len(d_logits)):
        work.value_outputs[row, 0] = d_values[row]
        for column in range(columns):
            work.column_outputs[row * columns + column, 0] = d_logits[row, column]
            work.column_outputs[row * columns + column, 1] = d_values[row] * policy[row, column]


@jitable
def _add_layer(
    inputs: np.ndarray, d_outputs: np.ndarray, d_matrix: np.ndarray, d_bias: np.ndarray
) -> None:
    add_product(inputs.T, d_outputs, d_matrix)
    rows = d_outputs.reshape((d_outputs.size // len(d_bias), len(d_bias)))
    for row in range(len(rows)):
        for unit in range(len(d_bias)):
            d_bias[unit] += rows[row, unit]


@jitable
def _pass_back(d_outputs: np.ndarray, transposed: np.ndarray, d_inputs: np.ndarray) -> None:
    _clear(d_inputs)
    add_product(d_outputs, transposed, d_inputs)


@jitable
def _clear(array: np.ndarray) -> None:
    flat = array.reshape(array.size)
    for index in range(len(flat)):
        flat[index] = 0


@jitable
def _through_relu(units: np.ndarray, d_units: np.ndarray) -> None:
    outputs, gradients = units.reshape(units.size), d_units.reshape(units.size)
    for index in range(len(outputs)):
        gradients[index] *= np.float32(outputs[index] > 0)


@jitable
def _through_norm(
    normalized: np.ndarray, scales: np.ndarray, d_normalized: np.ndarray, d_trunk: np.ndarray
) -> None:
    width = normalized.shape[1]
    for row in range(TILE):
        mean = along = _ZERO
        for unit in range(width):
            mean += d_normalized[row, unit]
            along += d_normalized[row, unit] * normalized[row, unit]
        mean, along, scale = mean / np.float32(width), along / np.float32(width), scales[row]
        for unit in range(width):
            d_trunk[row, unit] += scale * (
                d_normalized[row, unit] - mean - along * normalized[row, unit]
            )
