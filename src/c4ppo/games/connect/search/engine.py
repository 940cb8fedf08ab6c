"""`Engine`: one game's search, by a count of simulations or by the clock. It needs only NumPy."""

from collections.abc import Callable, Generator, Sequence
from time import perf_counter

import numpy as np

from c4ppo.games.answers import OUTCOMES, SearchResult
from c4ppo.games.connect.bitboard import Board, column_cells, is_full, legal, play, threats_of, wins
from c4ppo.games.connect.rules import Rules, unless_standard
from c4ppo.games.connect.search.proof import prove
from c4ppo.games.connect.search.simulation import Tuning, advance, room
from c4ppo.games.connect.search.tree import (
    LEAVES_WAITING,
    NO_NODE,
    NODES_USED,
    SIMULATIONS,
    as_stored,
    board_of,
    is_proven,
    keep_only,
    mirror_image,
    new_tree,
)
from c4ppo.games.connect.solver import ILLEGAL, new_solver

MAX_NODES, MAX_SOLVER_SLOTS = 2**19, 2**21
"""On the standard board, 100 MB and 32 MB."""
MOST_SIMULATIONS_A_SECOND = 100_000
"""Sizes the tree of a timed search. Clearing a larger one would take too much of its time."""
_ENOUGH_FOR_ONE_MOVE = 1000
"""Visits after which the only move that does not lose is played. They give it a value."""
_FIRST_PART, _LONGEST_PART = 16, 10_000
"""A part is the simulations between two looks at the clock, and at Ctrl-C."""

Evaluator = Callable[[np.ndarray], Sequence[np.ndarray]]
"""From boards, with the three parts of a `Board` in each row, to their logits and their values."""


Thinking = Generator[None, None, SearchResult]
"""A search under way. It yields whenever its tree has leaves that wait for the network."""


class Engine:
    """A tree and a solver's table. They are kept from one move to the next.

    Args:
        rules: The game's.
        simulations: How many one search will make, if that is known. It saves memory.
        tuning: The search's constants.
    """

    def __init__(
        self,
        rules: Rules,
        simulations: int = MAX_NODES,
        tuning: Tuning | None = None,
    ) -> None:
        self.rules, self.tuning = rules, tuning or Tuning()
        spare = 16 * rules.cells  # a simulation may add a node for each forced move
        self.tree = new_tree(rules, min(MAX_NODES, 2 * simulations) + spare)
        self.solver = new_solver(rules, _prime_from(min(MAX_SOLVER_SLOTS, 16 * simulations + 500)))

    def compile(self, evaluator: Evaluator) -> None:
        """Load or compile the kernels now, so that no search has to wait for them."""
        self.solver.budget[0], empty = 0, Board(*np.zeros(3, np.int64))
        root = advance(self.rules, self.tree, self.tuning, empty, 0)
        prove(unless_standard(self.rules), self.tree, self.solver, root)
        evaluator(self.tree.boards[:1])

    def forget(self) -> None:
        """Become as new, so that the next result does not depend on the earlier ones."""
        self.tree.lookup[:], self.tree.counts[:], self.solver.table[:] = NO_NODE, (1, 0, 0), 0

    def think(self, board: Board, simulations: int | None, seconds: float | None) -> Thinking:
        """Search an unfinished game for so many simulations, or else for so many seconds."""
        start, counts = perf_counter(), self.tree.counts
        board = Board(*map(np.int64, board))
        stored = as_stored(self.rules, board)
        self._drop_the_past(stored)
        counts[SIMULATIONS], counts[LEAVES_WAITING], done = 0, 0, 0
        part = min(_FIRST_PART, simulations or 2)
        # The tree and the solver take turns, in parts that double.
        while True:
            root = yield from self._grow(stored, done + part)
            done += part
            self._solve(root, done, part)
            left = simulations - done if simulations else _affordable(done, start, seconds or 0)
            if not left or self._is_settled(root):
                return self._result(board, root)
            part = min(left, done, _LONGEST_PART)

    def _grow(self, stored: Board, simulations: int) -> Generator[None, None, int]:
        """Simulate until there have been so many, or the root is proven. Returns the root."""
        rules, tree, counts = self.rules, self.tree, self.tree.counts
        while True:
            root = advance(rules, tree, self.tuning, stored, simulations)
            if counts[LEAVES_WAITING]:
                yield
            elif counts[NODES_USED] > room(rules, tree):
                visits = tree.nodes["visits"][: counts[NODES_USED]]
                keep_only(tree, visits > np.median(visits))
            else:
                return root

    def _solve(self, root: int, done: int, part: int) -> None:
        """Give the solver its share of a part, unless the position is too early for it."""
        node, tuning = self.tree.nodes[root], self.tuning
        cost = 2 ** (tuning.cost_slope * (self.rules.cells - int(node["stones"])) - 2)
        if is_proven(node) or tuning.solver_rate * done >= cost:
            self.solver.budget[0] = tuning.solver_rate * part
            prove(unless_standard(self.rules), self.tree, self.solver, root)

    def _drop_the_past(self, stored: Board) -> None:
        """Once the tree is half full, keep only the positions that can follow this one."""
        nodes = self.tree.nodes[: self.tree.counts[NODES_USED]]
        if 2 * len(nodes) > len(self.tree.nodes):
            taken = nodes["mover"] | nodes["opponent"]
            same_seat = (nodes["stones"] & 1) == stored.seat
            own = np.where(same_seat, nodes["mover"], nodes["opponent"])
            follows = np.zeros(len(nodes), bool)
            for board in (stored, mirror_image(self.rules, stored)):
                follows |= ((board.mover & ~own) | (board.opponent & ~(taken ^ own))) == 0
            keep_only(self.tree, follows & (nodes["visits"] > 0))

    def _is_settled(self, root: int) -> bool:
        """Whether more thought could not change the move."""
        node, edges = self.tree.nodes[root], self.tree.edges[root]
        if is_proven(node):
            rivals = np.delete(edges["upper"], edges["lower"].argmax())
            return rivals.max() <= node["lower"]
        return (edges["upper"] >= 0).sum() == 1 and node["visits"] >= _ENOUGH_FOR_ONE_MOVE

    def _result(self, board: Board, root: int) -> SearchResult:
        node, line = self.tree.nodes[root], self._main_line(board, root)
        visits = self._edges(board, root)["visits"]
        if is_proven(node) or not visits.any():
            visits = np.arange(self.rules.columns) == line[0]
        proven = OUTCOMES[np.sign(node["lower"])] if is_proven(node) else None
        weights, simulations = (visits / visits.sum()).tolist(), int(self.tree.counts[SIMULATIONS])
        return SearchResult(line[0], weights, float(node["value"]), line, proven, simulations)

    def _edges(self, board: Board, node: int) -> np.ndarray:
        """A node's edges, by the columns of `board`, of which it may be the mirror image."""
        return self.tree.edges[node, :: 1 if board_of(self.tree, node) == board else -1]

    def _main_line(self, board: Board, node: int) -> list[int]:
        line: list[int] = []
        while node != NO_NODE and not (wins(self.rules, board) or is_full(self.rules, board)):
            edges = self._edges(board, node)
            if line and not (edges["visits"].any() or is_proven(self.tree.nodes[node])):
                break
            line.append(self._best_move(board, edges))
            board, node = play(self.rules, board, line[-1]), edges["child"][line[-1]]
        return line

    def _best_move(self, board: Board, edges: np.ndarray) -> int:
        """The quickest proven win, or else the best cautious value, or else the slowest loss."""
        rules, taken = self.rules, board.mover | board.opponent
        blocks = threats_of(rules, board.opponent, taken) & legal(rules, board)

        def merit(column: int) -> tuple[float, ...]:
            _, visits, prior, value, lower, upper = edges[column].item()
            if lower > 0:
                return 1, lower, upper, visits + prior
            if upper < 0:
                return -1, lower, bool(blocks & column_cells(rules, column)), upper, visits + prior
            cautious = min(value, np.sign(upper)) - self.tuning.caution / max(visits, 0.1) ** 0.5
            # A move that is sure of a draw is worth at least that.
            return 0, max(cautious, 0) if lower == 0 else cautious, upper, prior

        return max(np.flatnonzero(edges["lower"] != ILLEGAL).tolist(), key=merit)


def think_together(
    engines: Sequence[Engine], searches: Sequence[Thinking], evaluator: Evaluator
) -> list[SearchResult]:
    """Run each engine's search to its end. The leaves of all are evaluated as one batch."""
    results: dict[int, SearchResult] = {}
    while True:
        waiting = []
        for index, search in enumerate(searches):
            try:
                if index not in results:
                    next(search)
                    waiting.append((tree := engines[index].tree, int(tree.counts[LEAVES_WAITING])))
            except StopIteration as end:
                results[index] = end.value
        if not waiting:
            return [results[index] for index in range(len(searches))]
        logits, values = evaluator(np.concatenate([tree.boards[:n] for tree, n in waiting]))
        start = 0
        for tree, count in waiting:
            rows, start = slice(start, start + count), start + count
            tree.logits[:count], tree.values[:count] = logits[rows], values[rows]


def _affordable(done: int, start: float, seconds: float) -> int:
    """How many more simulations surely fit in the time, even if the solver joins in."""
    elapsed = max(perf_counter() - start, 1e-9)
    return max(2, int(done * (seconds / elapsed - 1) / 4)) if elapsed < seconds else 0


def _prime_from(number: int) -> int:
    while any(number % divisor == 0 for divisor in range(2, int(number**0.5) + 1)):
        number += 1
    return number
