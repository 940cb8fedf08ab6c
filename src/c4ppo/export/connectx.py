"""A ConnectX agent, exported by c4ppo. It needs only NumPy.

The network is stored as the list of torch operations that it was traced to, and is run from that.
"""

import base64
import io
import json
import math
import time
from functools import cache
from typing import Any

import numpy as np

from c4ppo.export.numpy_graph import Array, _log_softmax, run_graph
from c4ppo.rules.bitboard import line_starts
from c4ppo.rules.rules import Rules

SECONDS = 1.0  # of search for each move, of the 2 that Kaggle allows; 0 plays the top move
MODEL = ""

RULES = Rules(rows=6, columns=7, connect=4)
ROWS, COLUMNS = RULES.rows, RULES.columns
EXPLORATION, TEMPERATURE = 1.5, 3.0


@cache
def _model() -> tuple[dict[str, Array], dict[str, Any]]:
    arrays = dict(np.load(io.BytesIO(base64.b64decode(MODEL))))
    return arrays, json.loads(arrays.pop("graph").tobytes())


def predict(boards: Array, seat: int) -> list[Array]:
    """Log-probabilities and values for one board a column, in marks 0 to 2, bottom up."""
    arrays, graph = _model()
    planes = [(boards == mark).reshape(COLUMNS, -1) for mark in (1, 2, 0)]
    obs = np.hstack([*planes, np.eye(2)[[seat] * COLUMNS]]).astype(np.float32)
    return run_graph(graph, arrays | {"obs": obs})


def _has_line(stones: Array) -> bool:
    cells = sum(1 << RULES.stride * int(column) + int(row) for row, column in np.argwhere(stones))
    return line_starts(RULES, cells) != 0


class Node:
    """A position in PUCT's tree. Results are for its player to move."""

    def __init__(self, board: Array, seat: int, log_probs: Array, value: float) -> None:
        self.board, self.seat, self.visits, self.total = board, seat, 1, value
        self.prior = np.exp(_log_softmax(log_probs / TEMPERATURE, 0))
        self.children: dict[int, Node] = {}
        self.proven = -1 if _has_line(board == 2 - seat) else 0 if board.all() else None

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
        """All moves are judged at once, since NumPy takes about as long for one."""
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
    if [configuration[key] for key in ("rows", "columns", "inarow")] != [
        ROWS,
        COLUMNS,
        RULES.connect,
    ]:
        raise ValueError(
            f"this agent plays {RULES.connect} in a row, on {ROWS} rows and {COLUMNS} columns"
        )
    board, seat = np.reshape(observation["board"], (ROWS, COLUMNS))[::-1], observation["mark"] - 1
    log_probs, values = predict(np.stack([board] * COLUMNS), seat)
    root = Node(board, seat, log_probs[0], float(values[0]))
    while root.proven is None and time.monotonic() < deadline:
        root.simulate()
    return root.best_move() if root.children else int(log_probs[0].argmax())
