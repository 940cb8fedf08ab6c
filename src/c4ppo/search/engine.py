"""`Engine`: one game's search, by a count of simulations or by the clock. It needs only NumPy."""

from collections.abc import Callable, Generator, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from c4ppo.rules.bitboard import Board, column_cells, is_full, legal, play, threats_of, wins
from c4ppo.rules.rules import Rules
from c4ppo.rules.solver import FULL_COLUMN, new_solver
from c4ppo.search.evaluator import Evaluator, no_evaluator
from c4ppo.search.simulation import Tuning, advance, room
from c4ppo.search.tree import (
    LEAVES_AT_ONCE,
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

MAX_NODES, MAX_SOLVER_SLOTS = 2**19, 2**21
"""On the standard board, 100 MB and 32 MB."""
_ENOUGH_FOR_ONE_MOVE = 1000
_OUTCOMES = {1: "win", 0: "draw", -1: "loss"}

Network = Callable[[np.ndarray], Sequence[np.ndarray]]
"""From boards, with the three parts of a `Board` in each row, to their logits and their values."""


class SearchResult(NamedTuple):
    """What a search has found, for the player to move. Columns count from 0."""

    move: int
    weights: list[float]
    """Each column's share of the visits. A proven result puts all on `move`."""
    value: float
    line: list[int]
    """The main line: the moves that the search expects of both sides."""
    proven: str | None
    """`win`, `draw` or `loss`, if the outcome is certain."""
    simulations: int


Thinking = Generator[None, None, SearchResult]
"""A search under way. It yields whenever its tree has leaves that wait for the network."""


class Engine:
    """A tree and a solver's table. They are kept from one move to the next.

    Args:
        rules: The game's.
        evaluator: The compiled network. Without one, `think_together` must be given a network.
        simulations: How many one search will make, if that is known. It saves memory.
        tuning: The search's constants.
    """

    def __init__(
        self,
        rules: Rules,
        evaluator: Evaluator | None = None,
        simulations: int = MAX_NODES,
        tuning: Tuning | None = None,
    ) -> None:
        self.rules, self.tuning = rules, tuning or Tuning()
        self.evaluator = no_evaluator(rules) if evaluator is None else evaluator
        spare = 2 * LEAVES_AT_ONCE * rules.cells
        self.tree = new_tree(rules, min(MAX_NODES, 2 * simulations) + spare)
        self.solver = new_solver(rules, _prime_from(min(MAX_SOLVER_SLOTS, 16 * simulations + 500)))
        self.advance = advance
        """Where there is no Numba, its plain Python can be put here."""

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
        while True:
            # The work comes in parts, which double, and which shrink as the time runs out.
            if simulations is None:
                elapsed = perf_counter() - start
                affordable = done * min(1.0, ((seconds or 0) - elapsed) / max(elapsed, 1e-9) / 3)
                part = max(2, int(affordable))
            else:
                part = simulations - done
            root = yield from self._run(stored, int(counts[SIMULATIONS]) + part, part)
            done = done + part if simulations is None else int(counts[SIMULATIONS])
            is_over = (
                done >= simulations if simulations else perf_counter() - start >= (seconds or 0)
            )
            if is_over or self._is_settled(root, by_count=simulations is not None):
                return self._result(board, root)
            if counts[NODES_USED] > room(self.rules, self.tree):
                visits = self.tree.nodes["visits"][: counts[NODES_USED]]
                keep_only(self.tree, visits > np.median(visits))

    def _run(self, stored: Board, simulations: int, part: int) -> Generator[None, None, int]:
        solver_nodes = part * self.tuning.most_solver_nodes
        state = self.rules, self.tree, self.solver, self.evaluator, self.tuning, stored
        while True:
            root = self.advance(*state, simulations, solver_nodes)
            if not self.tree.counts[LEAVES_WAITING]:
                return root
            solver_nodes = int(self.solver.budget[0])
            yield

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

    def _is_settled(self, root: int, *, by_count: bool) -> bool:
        """Whether more thought could not change the move."""
        node, edges = self.tree.nodes[root], self.tree.edges[root]
        if is_proven(node):
            has_rival = (np.sort(edges["upper"])[-2] > node["lower"]) or edges[
                "upper"
            ].argmax() != edges["lower"].argmax()
            return by_count or node["lower"] == node["upper"] or not has_rival
        return (edges["upper"] >= 0).sum() == 1 and node["visits"] >= _ENOUGH_FOR_ONE_MOVE

    def _result(self, board: Board, root: int) -> SearchResult:
        node, line = self.tree.nodes[root], self._main_line(board, root)
        visits = self._edges(board, root)["visits"]
        if is_proven(node) or not visits.any():
            visits = np.arange(self.rules.columns) == line[0]
        proven = _OUTCOMES[np.sign(node["lower"])] if is_proven(node) else None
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
            cautious = max(
                value - self.tuning.caution * (visits + 0.1) ** -0.5, -9 if lower < 0 else 0
            )
            if lower > 0 or upper < 0:
                is_block = bool(blocks & column_cells(rules, column))
                return 2 * np.sign(lower), lower, is_block, upper, visits + prior
            return 0, min(cautious, np.sign(upper)) + 1e-3 * prior, upper

        return max(np.flatnonzero(edges["lower"] != FULL_COLUMN).tolist(), key=merit)


def think_together(
    engines: Sequence[Engine], searches: Sequence[Thinking], network: Network | None
) -> list[SearchResult]:
    """Run each engine's search to its end. The leaves of all go through `network` as one batch."""
    results: dict[int, SearchResult] = {}
    while True:
        for index in sorted({*range(len(searches))} - results.keys()):
            try:
                next(searches[index])
            except StopIteration as end:
                results[index] = end.value
        trees = [engine.tree for index, engine in enumerate(engines) if index not in results]
        if not trees or network is None:
            return [results[index] for index in range(len(searches))]
        waiting = [tree.nodes[tree.leaves[: tree.counts[LEAVES_WAITING], 0]] for tree in trees]
        nodes = np.concatenate(waiting)
        logits, values = network(
            np.stack([nodes["mover"], nodes["opponent"], nodes["stones"] & 1], 1)
        )
        values, start = np.nan_to_num(values).clip(-1, 1), 0
        for tree, leaves in zip(trees, waiting, strict=True):
            rows, start = slice(start, start + len(leaves)), start + len(leaves)
            tree.logits[: len(leaves)], tree.values[: len(leaves)] = logits[rows], values[rows]


def _prime_from(number: int) -> int:
    while any(number % divisor == 0 for divisor in range(2, int(number**0.5) + 1)):
        number += 1
    return number
