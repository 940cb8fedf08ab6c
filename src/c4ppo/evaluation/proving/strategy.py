"""A network and its growing table of stored moves, as the prover asks them."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.choosers import NetworkOnWalk, in_parts
from c4ppo.agents.proof import NEAR_TIE, names_of
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.lookahead.graph import Graph, Level
from c4ppo.support.errors import InputError
from c4ppo.support.progress import Progress

_SOLVED_AT_ONCE = 256


class StoringNetwork:
    """The prover's `Strategy`.

    Attributes:
        table: The stored moves by their observations' bytes. A graph whose keys are observations
            needs none, since the prover then never asks about a position again.
    """

    def __init__(self, agent: Agent, game: Game, graph: Graph, target: int, progress: Progress):
        self._network, self._graph, self._target = NetworkOnWalk(agent, game), graph, target
        self._threads = 1 if game.own_rules else torch.get_num_threads()
        self._progress, self._kind = progress, np.min_scalar_type(-game.num_actions)
        self.table: dict[bytes, int] = {}

    def moves_in(self, keys: np.ndarray) -> Iterator[tuple[Level, np.ndarray]]:
        return in_parts(self._moves_in, keys, self._threads, self._progress)

    def store_moves(self, keys: np.ndarray) -> Iterator[Level]:
        for start in range(0, len(keys), _SOLVED_AT_ONCE):
            part = keys[start : start + _SOLVED_AT_ONCE]
            positions = self._graph.positions(part)
            logits = self._network.answers(positions).logits
            moves = self._graph.saving_moves(part, logits, self._target, self._progress)
            if not self._graph.keys_are_observations:
                self._enter(positions.observe(), moves)
            yield Level(part, moves.astype(self._kind))
            self._progress(0)

    def _moves_in(self, keys: np.ndarray) -> tuple[Level, np.ndarray]:
        positions = self._graph.positions(keys)
        logits, top_moves, _ = self._network.answers(positions)
        is_close = logits >= logits.max(1, keepdims=True) - NEAR_TIE
        stored = np.full(len(keys), NO_MOVE)
        if self.table:
            stored[:] = [self.table.get(name, NO_MOVE) for name in names_of(positions.observe())]
        is_stored = stored != NO_MOVE
        if not positions.legal().numpy()[is_stored, stored[is_stored]].all():
            raise _look_alikes()
        top_moves[is_stored], is_close[is_stored] = stored[is_stored], False
        is_close[np.arange(len(keys)), top_moves] = False
        rows, runners_up = is_close.nonzero()
        all_keys, all_moves = np.insert(keys, rows + 1, keys[rows]), top_moves.astype(self._kind)
        return Level(all_keys, np.insert(all_moves, rows + 1, runners_up)), keys[is_stored]

    def _enter(self, obs: Tensor, moves: np.ndarray) -> None:
        """Where positions of one batch look the same, the first one's move is stored."""
        new: dict[bytes, int] = {}
        for name, move in zip(names_of(obs), moves.tolist(), strict=True):
            if move != NO_MOVE and self.table.get(name, move) != move:
                raise _look_alikes()
            if move != NO_MOVE:
                new.setdefault(name, move)
        self.table |= new


class LookAlikesError(InputError):
    """A move that is stored under an observation is wrong in a position that looks the same."""


def _look_alikes() -> InputError:
    return LookAlikesError(
        "two positions that need different moves give the same observation, so no move can be "
        "stored for them: add what tells them apart to the game's observation"
    )
