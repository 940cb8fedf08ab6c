"""Kernels for the small MLP that turns sums into values before tanh. `d_x` is the gradient by `x`.

The Kaggle file includes this source.
"""

from typing import NamedTuple

import numpy as np

from c4ppo.support.kernels import inlined
from c4ppo.support.vectors import add_product, aligned_empty

_ZERO = np.float32(0)


class Head(NamedTuple):
    """Its weights, or their gradients. The matrices are (inputs, outputs)."""

    first: np.ndarray
    later: np.ndarray
    biases: np.ndarray
    direct: np.ndarray
    """From the sum straight to the output."""
    output: np.ndarray
    output_bias: np.ndarray


class Units(NamedTuple):
    """The head's activations for one tile of rows, or their gradients."""

    inputs: np.ndarray
    hidden: np.ndarray
    """(layers, rows, units)."""
    outputs: np.ndarray


def new_units(head: Head, rows: int) -> Units:
    (width, size), layers = head.first.shape, len(head.biases)
    return Units(aligned_empty(rows, width), aligned_empty(layers, rows, size), aligned_empty(rows))


@inlined
def run_head(head: Head, sums: np.ndarray, units: Units) -> None:
    count, inputs = len(sums), units.inputs
    for row in range(count):
        for unit in range(sums.shape[1]):
            inputs[row, unit] = max(sums[row, unit], _ZERO)
    for layer in range(len(head.biases)):
        hidden, biases = units.hidden[layer, :count], head.biases[layer]
        for row in range(count):
            for unit in range(len(biases)):
                hidden[row, unit] = biases[unit]
        add_product(inputs, head.later[layer - 1] if layer else head.first, hidden)
        flat = hidden.reshape(-1)
        for unit in range(len(flat)):
            flat[unit] = max(flat[unit], _ZERO)
        inputs = hidden
    for row in range(count):
        by_sum, by_hidden = _dot(head.direct, sums[row]), _dot(head.output, inputs[row])
        units.outputs[row] = head.output_bias[0] + by_sum + by_hidden


@inlined
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = _ZERO
    for unit in range(len(left)):
        total += left[unit] * right[unit]
    return total


@inlined
def run_head_backward(
    back: Head, sums: np.ndarray, units: Units, d: Units, gradients: Head
) -> None:
    """From `d.outputs` to the sums' gradients, in `d.inputs`. `back` is transposed."""
    count, last = len(sums), len(back.biases) - 1
    for row in range(count):
        gradients.output_bias[0] += d.outputs[row]
        _add_scaled(d.outputs[row], sums[row], gradients.direct)
        _add_scaled(d.outputs[row], units.hidden[last, row], gradients.output)
        d_hidden = d.hidden[last, row]
        for unit in range(len(d_hidden)):
            d_hidden[unit] = d.outputs[row] * back.output[unit]
    for layer in range(last, -1, -1):
        d_layer = d.hidden[layer, :count]
        _through_relu(units.hidden[layer, :count], d_layer)
        for row in range(count):
            _add_scaled(np.float32(1), d_layer[row], gradients.biases[layer])
        inputs = units.hidden[layer - 1, :count] if layer else units.inputs[:count]
        add_product(inputs.T, d_layer, gradients.later[layer - 1] if layer else gradients.first)
        d_inputs = d.hidden[layer - 1, :count] if layer else d.inputs[:count]
        d_inputs[:] = _ZERO
        add_product(d_layer, back.later[layer - 1] if layer else back.first, d_inputs)
    _through_relu(sums, d.inputs[:count])
    for row in range(count):
        _add_scaled(d.outputs[row], back.direct, d.inputs[row])


@inlined
def _add_scaled(factor: np.float32, terms: np.ndarray, totals: np.ndarray) -> None:
    for unit in range(len(totals)):
        totals[unit] += factor * terms[unit]


@inlined
def _through_relu(activations: np.ndarray, gradients: np.ndarray) -> None:
    activations, gradients = activations.reshape(-1), gradients.reshape(-1)
    for unit in range(len(gradients)):
        gradients[unit] = gradients[unit] if activations[unit] > _ZERO else _ZERO
