"""The compiled search, for a batch of games and any network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.answers import SearchResult
from c4ppo.games.connect import batches
from c4ppo.games.connect.bitboard import Board
from c4ppo.games.connect.search.engine import (
    MAX_NODES,
    MOST_SIMULATIONS_A_SECOND,
    Engine,
    Evaluator,
    think_together,
)
from c4ppo.games.connect.simulator import ConnectFour
from c4ppo.games.lookahead.tree_search import Network
from c4ppo.games.positions import Positions

_TREES_AT_ONCE = 64


class Searcher:
    """By a count of simulations, or else by the clock. A timed one keeps its tree between moves."""

    def __init__(self, game: ConnectFour, simulations: int | None, seconds: float | None) -> None:
        self._game, self._simulations, self._seconds = game, simulations, seconds
        self._timed: Engine | None = None

    def __call__(
        self, games: Tensor, network: Network, in_kernels: Evaluator | None
    ) -> list[SearchResult]:
        """`in_kernels` is the same network without torch, if it has that form."""
        columns = batches.from_moves(self._game.rules, games)
        boards = [Board(*row) for row in torch.stack(columns, 1).tolist()]

        def in_torch(rows: np.ndarray) -> Sequence[np.ndarray]:
            positions = Positions.at(self._game, torch.from_numpy(rows).unbind(1))
            return [output.cpu().numpy() for output in network(positions)]

        if self._simulations is None:
            return self._by_time(boards, in_kernels or in_torch)
        return self._by_count(boards, in_kernels or in_torch, self._simulations)

    def _by_count(self, boards: list[Board], network: Evaluator, count: int) -> list[SearchResult]:
        trees = max(1, min(_TREES_AT_ONCE, MAX_NODES // count))
        engines, results = [Engine(self._game.rules, count) for _ in boards[:trees]], []
        for start in range(0, len(boards), trees):
            pairs = list(zip(engines, boards[start : start + trees], strict=False))
            for engine, _ in pairs:
                engine.forget()
            searches = [engine.think(board, count, None) for engine, board in pairs]
            results += think_together(engines[: len(pairs)], searches, network)
        return results

    def _by_time(self, boards: list[Board], network: Evaluator) -> list[SearchResult]:
        if (engine := self._timed) is None:
            size = int((self._seconds or 0) * MOST_SIMULATIONS_A_SECOND)
            engine = self._timed = Engine(self._game.rules, size)
            engine.compile(network)  # which must not count as thinking
        return [
            think_together([engine], [engine.think(board, None, self._seconds)], network)[0]
            for board in boards
        ]
