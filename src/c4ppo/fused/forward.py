"""The forward pass of `agent.networks.LinesNetwork`, for a batch of features."""

import numpy as np

from c4ppo.fused.arrays import TILE, Layers, Tape, Workspace
from c4ppo.fused.product import add_product
from c4ppo.kernels import jitable, kernel

_EPSILON = 1e-5  # torch's, in layer_norm
_ZERO = np.float32(0)
_BY_BOARD = (TILE, -1)


def forward_pass(
    layers: Layers, tape: Tape, work: Workspace, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The logits and the values. If no backward pass follows, one tile of tape is enough."""
    logits = np.empty((len(features), tape.policy.shape[2]), np.float32)
    values = np.empty(len(features), np.float32)
    _run_tiles(layers, tape, work, features, logits, values)
    return logits, values


@kernel
def _run_tiles(
    layers: Layers,
    tape: Tape,
    work: Workspace,
    features: np.ndarray,
    logits: np.ndarray,
    values: np.ndarray,
) -> None:
    for start in range(0, len(features), TILE):
        tile, rows = start // TILE % len(tape.columns), slice(start, start + TILE)
        columns, in_context = tape.columns[tile], tape.in_context[tile]
        normalized, scales, hidden = tape.normalized[tile], tape.scales[tile], tape.hidden[tile]
        trunk, rectified = work.trunk[0], work.trunk[1]
        load_features(features[rows], work)

        _fill(columns, layers.column_bias)
        add_product(work.counts, layers.read_column, columns)
        rectify(columns, columns)
        _fill(trunk, layers.trunk_bias)
        add_product(work.board, layers.read_board, trunk)
        add_product(columns.reshape(_BY_BOARD), layers.gather_columns, trunk)
        for block in range(len(hidden)):
            _normalize(trunk, normalized[block], scales[block])
            _fill(hidden[block], layers.block_biases[2 * block])
            add_product(normalized[block], layers.blocks[2 * block], hidden[block])
            rectify(hidden[block], hidden[block])
            _add_bias(trunk, layers.block_biases[2 * block + 1])
            add_product(hidden[block], layers.blocks[2 * block + 1], trunk)
        _normalize(trunk, normalized[-1], scales[-1])

        _fill(in_context, layers.context_bias)
        add_product(normalized[-1], layers.column_context, in_context.reshape(_BY_BOARD))
        add_product(columns, layers.mix_column, in_context)
        rectify(in_context, in_context)
        _fill(work.column_outputs, layers.head_bias)
        add_product(in_context, layers.column_head, work.column_outputs)
        add_product(
            work.counts[:, : len(layers.flags_head)], layers.flags_head, work.column_outputs
        )
        rectify(normalized[-1], rectified)
        _fill(work.value_outputs, layers.value_bias)
        add_product(rectified, layers.value_head, work.value_outputs)
        _read_outputs(work, tape.policy[tile], logits[rows], values[rows])


@jitable
def load_features(features: np.ndarray, work: Workspace) -> None:
    """A tile's features as floats. Where the batch ends, its last row is repeated."""
    board, counts = work.board, work.counts.reshape(_BY_BOARD)
    for row in range(TILE):
        own = features[min(row, len(features) - 1)]
        of_columns = own[board.shape[1] :]
        for index in range(board.shape[1]):
            board[row, index] = own[index]
        for index in range(counts.shape[1]):
            counts[row, index] = of_columns[index]


@jitable
def rectify(units: np.ndarray, out: np.ndarray) -> None:
    """ReLU. As in torch, NaN stays NaN, so that a diverged network shows."""
    inputs, outputs = units.reshape(units.size), out.reshape(out.size)
    for index in range(len(inputs)):
        outputs[index] = _ZERO if inputs[index] < 0 else inputs[index]


@jitable
def _fill(out: np.ndarray, bias: np.ndarray) -> None:
    rows = out.reshape((out.size // len(bias), len(bias)))
    for row in range(len(rows)):
        for unit in range(len(bias)):
            rows[row, unit] = bias[unit]


@jitable
def _add_bias(out: np.ndarray, bias: np.ndarray) -> None:
    for row in range(len(out)):
        for unit in range(len(bias)):
            out[row, unit] += bias[unit]


@jitable
def _normalize(trunk: np.ndarray, out: np.ndarray, scales: np.ndarray) -> None:
    width = trunk.shape[1]
    for row in range(TILE):
        mean = variance = _ZERO
        for unit in range(width):
            mean += trunk[row, unit]
        mean /= np.float32(width)
        for unit in range(width):
            variance += (trunk[row, unit] - mean) * (trunk[row, unit] - mean)
        scales[row] = scale = np.float32(1 / np.sqrt(variance / width + _EPSILON))
        for unit in range(width):
            out[row, unit] = (trunk[row, unit] - mean) * scale


@jitable
def _read_outputs(
    work: Workspace, policy: np.ndarray, logits: np.ndarray, values: np.ndarray
) -> None:
    """The value adds the moves' values, weighted by the policy, to the trunk's own."""
    columns = logits.shape[1]
    for row in range(len(logits)):
        outputs, counts = work.column_outputs[row * columns :], work.counts[row * columns :]
        highest, total, expected = np.float32(-np.inf), _ZERO, _ZERO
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
