"""Muon's iteration as one kernel. On small matrices, torch spends most of its time between calls."""

import numpy as np

from c4ppo.fused.product import LANES, add_product
from c4ppo.kernels import jitable, kernel
from c4ppo.search.multiply import aligned_empty

COEFFICIENTS = (3.4445, -4.775, 2.0315)


def iterate(tall: np.ndarray, steps: int) -> np.ndarray:
    """`optimizer.orthogonalize`, for a matrix of norm 1 with no more columns than rows."""
    rows, columns = tall.shape
    padded = -(-columns // LANES) * LANES
    matrices, squares = aligned_empty(2, rows, padded), aligned_empty(2, columns, padded)
    matrices[0, :, :columns], matrices[0, :, columns:] = tall, 0
    _run_steps(matrices, squares[0], squares[1], steps)
    return matrices[steps % 2, :, :columns]


@kernel
def _run_steps(matrices: np.ndarray, gram: np.ndarray, polynomial: np.ndarray, steps: int) -> None:
    linear, cubic, quintic = COEFFICIENTS
    for step in range(steps):
        matrix, following = matrices[step % 2], matrices[1 - step % 2]
        gram.fill(0)
        add_product(matrix.T, matrix, gram)
        _scale(gram, cubic / quintic, polynomial)
        add_product(gram, gram, polynomial)
        _scale(polynomial, quintic, polynomial)
        _scale(matrix, linear, following)
        add_product(matrix, polynomial, following)


@jitable
def _scale(matrix: np.ndarray, factor: float, out: np.ndarray) -> None:
    inputs, outputs = matrix.reshape(matrix.size), out.reshape(out.size)
    for index in range(len(inputs)):
        outputs[index] = np.float32(factor) * inputs[index]
