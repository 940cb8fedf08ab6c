"""A ConnectX agent, exported by c4ppo. It needs only NumPy.

The network is stored as the list of torch operations that it was traced to, and is run from that.
"""

import base64
import io
import json
import math
import operator
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

SECONDS = 1.0  # of search for each move, of the 2 that Kaggle allows; 0 plays the top move
MODEL = ""

ROWS, COLUMNS = 6, 7
EXPLORATION, TEMPERATURE = 1.5, 3.0
Array = np.ndarray


def _normalize(x: Array, epsilon: float) -> Array:
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon)


def _log_softmax(x: Array, axis: int) -> Array:
    x = x - x.max(axis, keepdims=True)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def _along(axis: int, x: Array, index: Any) -> Array:
    return x[(slice(None),) * (axis % x.ndim) + (index,)]


def _reshape_axes(x: Array, first: int, last: int, sizes: list[int]) -> Array:
    return x.reshape(*x.shape[: first % x.ndim], *sizes, *x.shape[last % x.ndim + 1 :])


def _pad(x: Array, widths: list[int]) -> Array:
    pairs = np.reshape(widths, (-1, 2)).tolist()
    return np.pad(x, [[0, 0]] * (x.ndim - len(pairs)) + pairs[::-1])


def _convolve(x: Array, weight: Array, bias: Array, stride: list[int], padding: list[int]) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), *((width, width) for width in padding)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[2:], (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1]]
    return np.einsum("bcyxij,ocij->boyx", windows, weight, optimize=True) + bias[:, None, None]


def _group_norm(x: Array, groups: int, scale: Array, bias: Array, epsilon: float, *_: Any) -> Array:
    normal = _normalize(x.reshape(len(x), groups, -1), epsilon).reshape(x.shape)
    return normal * scale[:, None, None] + bias[:, None, None]


_OPERATORS = "and_ or_ xor lshift rshift sub mul matmul eq ne gt ge getitem"
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name.strip("_"): getattr(operator, name) for name in _OPERATORS.split()},
    "add": lambda x, y, alpha=1: x + y if alpha == 1 else x + alpha * y,
    "amax": lambda x, axes, keep=False: x.max(tuple(axes), keepdims=keep),
    "any": np.any,
    "arange": np.arange,
    "bitwise_left_shift": operator.lshift,
    "bitwise_not": operator.invert,
    "cat": np.concatenate,
    "clamp": lambda x, low=None, high=None: x.clip(low, high),
    "conv2d": _convolve,
    "cumsum": np.cumsum,
    "detach": np.asarray,
    "expand": lambda x, sizes: np.broadcast_to(x, np.maximum(sizes, x.shape)),
    "flatten": lambda x, first=0, last=-1: _reshape_axes(x, first, last, [-1]),
    "group_norm": _group_norm,
    "index": lambda x, indices: x[tuple(indices)],
    "index_select": lambda x, axis, indices: x.take(indices, axis),
    "layer_norm": lambda x, shape, scale, bias, epsilon, *_: _normalize(x, epsilon),
    "lerp": lambda x, y, share: x + share * (y - x),
    "linear": lambda x, weight, bias=0: x @ weight.T + bias,
    "log_softmax": _log_softmax,
    "masked_fill": lambda x, mask, value: np.where(mask, value, x),
    "mT": lambda x: x.swapaxes(-1, -2),
    "nan_to_num": lambda x, nan: np.nan_to_num(x, nan=nan),
    "numpy_T": np.transpose,
    "pad": _pad,
    "relu": lambda x: np.maximum(x, 0),
    "remainder": operator.mod,
    "reshape": np.reshape,
    "rsub": lambda x, y: y - x,
    "select": lambda x, axis, index: _along(axis, x, index),
    "slice": lambda x, axis, start=None, stop=None: _along(axis, x, slice(start, stop)),
    "softmax": lambda x, axis: np.exp(_log_softmax(x, axis)),
    "stack": np.stack,
    "sum": lambda x, axes, keep=False: x.sum(tuple(axes), keepdims=keep),
    "tanh": np.tanh,
    "to": np.asarray,
    "unbind": lambda x, axis=0: np.moveaxis(x, axis, 0),
    "unflatten": lambda x, axis, sizes: _reshape_axes(x, axis, axis, sizes),
    "unsqueeze": np.expand_dims,
    "view": np.reshape,
    "view_as": lambda x, y: x.reshape(y.shape),
}


@cache
def _model() -> tuple[dict[str, Array], dict[str, Any]]:
    arrays = dict(np.load(io.BytesIO(base64.b64decode(MODEL))))
    return arrays, json.loads(arrays.pop("graph").tobytes())


def predict(boards: Array, seat: int) -> list[Array]:
    """Log-probabilities and values for seven boards, each of the marks 0, 1 and 2, bottom up."""
    arrays, graph = _model()
    planes = [(boards == mark).reshape(COLUMNS, -1) for mark in (1, 2, 0)]
    known = arrays | {"obs": np.hstack([*planes, np.eye(2)[[seat] * COLUMNS]]).astype(np.float32)}

    def look_up(arguments: list[Any]) -> list[Any]:
        return [
            known[a] if type(a) is str else look_up(a) if type(a) is list else a for a in arguments
        ]

    for name, operation, arguments, dtype in graph["steps"]:
        known[name] = np.asarray(OPERATIONS[operation](*look_up(arguments)), dtype)
    return look_up(graph["outputs"])


def _has_four(stones: Array) -> bool:
    bits = sum(1 << int(cell) for cell in np.flatnonzero(np.pad(stones, ((0, 0), (0, 1)))))
    pairs = {step: bits & bits >> step for step in (1, COLUMNS, COLUMNS + 1, COLUMNS + 2)}
    return any(pair & pair >> 2 * step for step, pair in pairs.items())


class Node:
    """A position in PUCT's tree. Results are for its player to move."""

    def __init__(self, board: Array, seat: int, log_probs: Array, value: float) -> None:
        self.board, self.seat, self.visits, self.total = board, seat, 1, value
        self.prior = np.exp(_log_softmax(log_probs / TEMPERATURE, 0))
        self.children: dict[int, Node] = {}
        self.proven = -1 if _has_four(board == 2 - seat) else 0 if board.all() else None

    @property
    def mean(self) -> float:
        return self.total / self.visits if self.proven is None else self.proven

    def simulate(self) -> float:
        if self.proven is not None:
            result = float(self.proven)
        elif self.children:
            result = -self.children[max(self.children, key=self._promise)].simulate()
        else:
            self._expand()
            result = max(-child.mean for child in self.children.values())
        proofs = [child.proven for child in self.children.values()]
        if -1 in proofs or (proofs and None not in proofs):
            result = self.proven = -min(proof for proof in proofs if proof is not None)
        self.visits, self.total = self.visits + 1, self.total + result
        return result

    def best_move(self) -> int:
        def merit(move: int) -> float:
            child = self.children[move]
            sure = child.proven is not None
            return (
                -3 * child.mean if sure else -child.mean - child.visits**-0.5
            ) + 1e-3 * self.prior[move]

        return max(self.children, key=merit)

    def _promise(self, move: int) -> float:
        child = self.children[move]
        if child.proven == 1:
            return -math.inf
        return -child.mean + EXPLORATION * self.prior[move] * self.visits**0.5 / child.visits

    def _expand(self) -> None:
        """All seven moves are judged at once, since NumPy takes about as long for one."""
        boards, heights = np.stack([self.board] * COLUMNS), (self.board > 0).sum(0)
        legal = np.flatnonzero(heights < ROWS)
        boards[legal, heights[legal], legal] = self.seat + 1
        log_probs, values = predict(boards, 1 - self.seat)
        for move in legal.tolist():
            self.children[move] = Node(
                boards[move], 1 - self.seat, log_probs[move], float(values[move])
            )


def agent(observation: Any, configuration: Any) -> int:
    """Kaggle calls the last function in the file."""
    deadline = time.monotonic() + min(SECONDS, 0.75 * configuration.get("actTimeout", 2))
    if [configuration[key] for key in ("rows", "columns", "inarow")] != [ROWS, COLUMNS, 4]:
        raise ValueError("this agent plays four in a row, on 6 rows and 7 columns")
    board, seat = np.reshape(observation["board"], (ROWS, COLUMNS))[::-1], observation["mark"] - 1
    log_probs, values = predict(np.stack([board] * COLUMNS), seat)
    root = Node(board, seat, log_probs[0], float(values[0]))
    while root.proven is None and time.monotonic() < deadline:
        root.simulate()
    return root.best_move() if root.children else int(log_probs[0].argmax())
