"""What happens to a tile between the products. `arrays.py` explains folding."""

import numpy as np

from c4ppo.agents.lines.kernels.arrays import Workspace
from c4ppo.support.kernels import inlined
from c4ppo.support.vectors import add_product

ZERO, HALF = np.float32(0), np.float32(0.5)


@inlined
def load_features(features: np.ndarray, work: Workspace) -> None:
    """A tile's features as floats. Where the batch ends, its last row is repeated."""
    board, counts = work.board, work.counts.reshape((work.board.shape[1], -1))
    pairs, paired = work.board_pairs, work.paired_features
    for row in range(len(counts)):
        own = features[min(row, len(features) - 1)]
        for index in range(len(pairs)):  # apart from the arithmetic, which can then use vectors
            paired[index] = own[pairs[index]]
        firsts, seconds = paired[: board.shape[2]], paired[board.shape[2] :]
        for index in range(board.shape[2]):
            first, second = np.float32(firsts[index]), np.float32(seconds[index])
            board[0, row, index], board[1, row, index] = first + second, first - second
        of_columns = own[len(own) - counts.shape[1] :]
        for index in range(counts.shape[1]):
            counts[row, index] = of_columns[index]


@inlined
def add_folded_product(inputs: np.ndarray, layer: np.ndarray, out: np.ndarray) -> None:
    for part in range(2):
        add_product(inputs[part], layer[part], out[part])


@inlined
def fold_columns(columns: np.ndarray, out: np.ndarray) -> None:
    """The sum and the difference of each column and its mirror image, from the edges inwards."""
    count, width = len(columns) // out.shape[1], columns.shape[1]
    for row in range(out.shape[1]):
        for left in range((count + 1) // 2):
            first, second = columns[row * count + left], columns[(row + 1) * count - 1 - left]
            even, odd = out[0, row, left * width :], out[1, row, left * width :]
            for unit in range(width):
                even[unit], odd[unit] = first[unit] + second[unit], first[unit] - second[unit]


@inlined
def add_unfolded_columns(folded: np.ndarray, out: np.ndarray) -> None:
    """The transpose of `fold_columns`."""
    count, width = len(out) // folded.shape[1], out.shape[1]
    for row in range(folded.shape[1]):
        for left in range((count + 1) // 2):
            first, second = out[row * count + left], out[(row + 1) * count - 1 - left]
            even, odd = folded[0, row, left * width :], folded[1, row, left * width :]
            for unit in range(width):
                first[unit] += even[unit] + odd[unit]
            for unit in range(width):
                second[unit] += even[unit] - odd[unit]


@inlined
def rectify(units: np.ndarray) -> None:
    flat = units.reshape(units.size)
    for index in range(len(flat)):
        flat[index] = _relu(flat[index])


@inlined
def rectify_folded(units: np.ndarray, out: np.ndarray) -> None:
    """The trunk's two halves are its even part plus and minus its odd part."""
    inputs, outputs = units.reshape((2, -1)), out.reshape((2, -1))
    for index in range(inputs.shape[1]):
        even, odd = inputs[0, index], inputs[1, index]
        first, second = HALF * _relu(even + odd), HALF * _relu(even - odd)
        outputs[0, index], outputs[1, index] = first + second, first - second


@inlined
def _relu(unit: np.float32) -> np.float32:
    """As in torch, NaN stays NaN, so that a diverged network shows."""
    return ZERO if unit < 0 else unit


@inlined
def clear(array: np.ndarray) -> None:
    flat = array.reshape(array.size)
    for index in range(len(flat)):
        flat[index] = 0


@inlined
def add_bias(bias: np.ndarray, out: np.ndarray) -> None:
    rows = out.reshape((-1, len(bias)))
    for row in range(len(rows)):
        for unit in range(len(bias)):
            rows[row, unit] += bias[unit]
