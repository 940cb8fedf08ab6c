"""The backward pass: `forward.py`, read from the bottom up. `d_x` is the loss's gradient by `x`."""

from typing import NamedTuple

import numpy as np

from c4ppo.agents.lines.kernels.arrays import TILE, Layers, Tape, Workspace
from c4ppo.agents.lines.kernels.operations import (
    HALF,
    ZERO,
    add_folded_product,
    add_unfolded_columns,
    clear,
    fold_columns,
    load_features,
    rectify_folded,
)
from c4ppo.support.kernels import inlined, kernel
from c4ppo.support.vectors import add_product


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
        d_trunk, d_normalized, spare = work.trunks[0], work.trunks[1], work.trunks[2]
        d_columns, d_in_context, folded = work.columns[0], work.columns[1], work.folded_columns
        d_column_outputs, d_value_outputs = work.column_outputs, work.value_outputs
        half = len(gradients.value_head)
        load_features(features[rows], work)
        _spread(d_logits[rows], d_values[rows], tape.policy[tile], work)

        rectify_folded(normalized[-1], spare)
        _add_layer(spare[0], d_value_outputs, gradients.value_head, gradients.value_bias)
        clear(d_normalized)
        add_product(d_value_outputs, back.value_head, d_normalized[0])
        _through_folded_relu(normalized[-1], d_normalized)
        add_product(work.counts.T, d_column_outputs, gradients.flags_head)
        _add_layer(in_context, d_column_outputs, gradients.column_head, gradients.head_bias)
        clear(work.columns)
        add_product(d_column_outputs, back.column_head, d_in_context)
        _through_relu(in_context, d_in_context)
        add_product(columns.T, d_in_context, gradients.mix_column)
        add_product(d_in_context, back.mix_column, d_columns)
        fold_columns(d_in_context, folded)
        _add_folded_layer(normalized[-1], folded, gradients.column_context, gradients.context_bias)
        add_folded_product(folded, back.column_context, d_normalized)

        clear(d_trunk)
        _through_norm(normalized[-1], half, scales[-1], d_normalized, d_trunk)
        for block in range(len(hidden) - 1, -1, -1):
            inner, outer, biases = 2 * block, 2 * block + 1, gradients.block_biases
            rectify_folded(hidden[block], spare)
            _add_folded_layer(spare, d_trunk, gradients.blocks[outer], biases[outer])
            clear(d_hidden := spare)
            add_folded_product(d_trunk, back.blocks[outer], d_hidden)
            _through_folded_relu(hidden[block], d_hidden)
            _add_folded_layer(normalized[block], d_hidden, gradients.blocks[inner], biases[inner])
            clear(d_normalized)
            add_folded_product(d_hidden, back.blocks[inner], d_normalized)
            _through_norm(normalized[block], half, scales[block], d_normalized, d_trunk)

        _add_folded_layer(work.board, d_trunk, gradients.read_board, gradients.trunk_bias)
        fold_columns(columns, folded)
        for part in range(2):
            add_product(folded[part].T, d_trunk[part], gradients.gather_columns[part])
        clear(folded)
        add_folded_product(d_trunk, back.gather_columns, folded)
        add_unfolded_columns(folded, d_columns)
        _through_relu(columns, d_columns)
        _add_layer(work.counts, d_columns, gradients.read_column, gradients.column_bias)


@inlined
def _spread(
    d_logits: np.ndarray, d_values: np.ndarray, policy: np.ndarray, work: Workspace
) -> None:
    """Write the gradients by the heads' outputs. They are 0 past the end of the batch."""
    columns = d_logits.shape[1]
    clear(work.column_outputs)
    clear(work.value_outputs)
    for row in range(len(d_logits)):
        work.value_outputs[row, 0] = d_values[row]
        for column in range(columns):
            work.column_outputs[row * columns + column, 0] = d_logits[row, column]
            work.column_outputs[row * columns + column, 1] = d_values[row] * policy[row, column]


@inlined
def _add_layer(
    inputs: np.ndarray, d_outputs: np.ndarray, d_matrix: np.ndarray, d_bias: np.ndarray
) -> None:
    add_product(inputs.T, d_outputs, d_matrix)
    rows = d_outputs.reshape((-1, len(d_bias)))
    for row in range(len(rows)):
        for unit in range(len(d_bias)):
            d_bias[unit] += rows[row, unit]


@inlined
def _add_folded_layer(
    inputs: np.ndarray, d_outputs: np.ndarray, d_layer: np.ndarray, d_bias: np.ndarray
) -> None:
    _add_layer(inputs[0], d_outputs[0], d_layer[0], d_bias)
    add_product(inputs[1].T, d_outputs[1], d_layer[1])


@inlined
def _through_relu(units: np.ndarray, d_units: np.ndarray) -> None:
    outputs, gradients = units.reshape(units.size), d_units.reshape(units.size)
    for index in range(len(outputs)):
        gradients[index] *= np.float32(outputs[index] > 0)


@inlined
def _through_folded_relu(units: np.ndarray, d_units: np.ndarray) -> None:
    inputs, gradients = units.reshape((2, -1)), d_units.reshape((2, -1))
    for index in range(inputs.shape[1]):
        even, odd = inputs[0, index], inputs[1, index]
        d_even, d_odd = HALF * gradients[0, index], HALF * gradients[1, index]
        first = (d_even + d_odd) * np.float32(even + odd > 0)
        second = (d_even - d_odd) * np.float32(even - odd > 0)
        gradients[0, index], gradients[1, index] = first + second, first - second


@inlined
def _through_norm(
    normalized: np.ndarray,
    half: int,
    scales: np.ndarray,
    d_normalized: np.ndarray,
    d_trunk: np.ndarray,
) -> None:
    for row in range(TILE):
        even, odd = normalized[0, row], normalized[1, row]
        d_even, d_odd = d_normalized[0, row], d_normalized[1, row]
        mean = along = ZERO
        for unit in range(len(even)):
            mean += d_even[unit]
            along += d_even[unit] * even[unit] + d_odd[unit] * odd[unit]
        mean, along, scale = mean / np.float32(half), along / np.float32(half), scales[row]
        for unit in range(len(even)):  # what reaches the padding is never read
            d_trunk[0, row, unit] += scale * (d_even[unit] - mean - along * even[unit])
        for unit in range(len(even)):
            d_trunk[1, row, unit] += scale * (d_odd[unit] - along * odd[unit])
