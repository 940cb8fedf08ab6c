"""The features of a `tables` network that looks ahead in a `BoardGame`: its board and the seat."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.tables.grid import Grid
from c4ppo.agents.tables.lookups import FORBIDDEN, Families, board_bytes
from c4ppo.games.board.board import Board
from c4ppo.games.board.rules import Rules, rules_of
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions
from c4ppo.support.errors import InputError
from c4ppo.support.kernels import kernel
from c4ppo.support.shell import pasteable


@dataclass(unsafe_hash=True)
class Boards:
    board: Board
    grid: Grid
    game: Game = field(compare=False)
    """Whose rules it looks ahead by. A file holds no code, so they come with a game to play."""

    def __call__(self, obs: Tensor) -> Tensor:
        return torch.cat([self.board.from_observations(obs[:, :-2]), obs[:, -1:].char()], 1)

    def of_positions(self, positions: Positions) -> Tensor | None:
        is_at_hand = positions.simulator.game.board and positions.simulator.is_vectorized
        seats = positions.seat[:, None].char()
        return torch.cat([positions.state[0], seats], 1) if is_at_hand else None

    def to_observations(self, features: Tensor) -> Tensor:
        seats = F.one_hot(features[:, -1].long(), 2)
        return torch.cat([self.board.observe(features[:, :-1]), seats], 1)

    def play_by(self, game: Game) -> None:
        if game.board and game.factory:
            if game.board != self.board:
                raise InputError(f"these weights are for a board of {game.name} with other values")
            self.game = game

    def families(self, features: np.ndarray, wanted: np.ndarray) -> Families:
        boards, seats = features[:, :-1], features[:, -1]
        payoffs = np.zeros((len(boards), self.game.num_actions), np.float32)
        if not wanted.any():  # values alone need no rules
            starts = np.zeros(len(boards) + 1, np.int64)
            return Families(own := self._states(boards, seats), payoffs, own[:0], starts)
        rules, parents = self._rules(), np.flatnonzero(wanted)
        rows, moves = rules.legal(boards[parents], seats[parents]).nonzero()
        children, movers, results = rules.step(boards[rows := parents[rows]], seats[rows], moves)
        payoffs[parents] = FORBIDDEN
        payoffs[rows, moves] = results * (1 - 2 * seats[rows]) / self.game.payoff_scale
        goes_on = np.isnan(results)
        starts = np.searchsorted(rows[goes_on], np.arange(len(boards) + 1))
        children = self._states(children[goes_on], movers[goes_on])
        return Families(self._states(boards, seats), payoffs, children, starts)

    def winning_moves(self, features: np.ndarray) -> np.ndarray:
        """A mask of those that win all that there is to win."""
        rules, boards, seats = self._rules(), features[:, :-1], features[:, -1]
        rows, moves = (wins := rules.legal(boards, seats)).nonzero()
        results = rules.step(boards[rows], seats[rows], moves).results
        wins[rows, moves] = results * (1 - 2 * seats[rows]) >= self.game.payoff_scale
        return wins

    def families_in_torch(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Here each move has a child, which is blank where none is needed."""
        found = self.families(features.cpu().numpy(), np.ones(len(features), bool))
        children = np.zeros((*found.payoffs.shape, found.boards.shape[1]), np.uint8)
        children[np.isnan(found.payoffs)] = found.children
        arrays = found.boards.astype(int), found.payoffs, children.astype(int)
        boards, payoffs, padded = (torch.from_numpy(array).to(features.device) for array in arrays)
        return boards, payoffs, padded

    def _rules(self) -> Rules:
        if not (self.game.board and self.game.factory):
            raise InputError(
                f"this network looks ahead by the rules of {self.game.name}, and files hold no "
                f"code: add --env-id {pasteable(self.game.source or 'FILE.py:NAME')} or, from "
                "Python, pass the class as env_id"
            )
        return rules_of(self.game.factory, self.game.is_compiled)

    def _states(self, boards: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """As `Grid.boards` gives them, without making the observations."""
        out = np.zeros((len(boards), board_bytes(self.grid.cells)), np.uint8)
        boards = np.ascontiguousarray(boards).view(np.uint8)
        _find_states(boards, self._worths, np.array(self.grid.layers), out)
        out[:, -1] = seats
        return out

    @cached_property
    def _worths(self) -> np.ndarray:
        """What each byte adds to a cell's state, (layers, the board's planes, 256)."""
        planes, every = len(self.board.values), torch.arange(256).char()
        one_cell = Board((planes, 1, 1), self.board.values)
        boards = (torch.eye(planes, dtype=torch.int8)[:, None] * every[:, None]).flatten(0, 1)
        worths = self.grid.worths() @ one_cell.observe(boards).T
        return worths.view(-1, planes, 256).int().numpy()


@kernel
def _find_states(
    boards: np.ndarray, worths: np.ndarray, layers: np.ndarray, out: np.ndarray
) -> None:
    planes = worths.shape[1]
    cells = boards.shape[1] // planes
    for layer in range(len(layers)):
        lowest, highest = layers[layer, 1], layers[layer, 2] - 1
        for row in range(len(boards)):
            for cell in range(cells):
                state = worths[layer, 0, boards[row, cell]] - lowest
                for plane in range(1, planes):
                    state += worths[layer, plane, boards[row, np.uint32(plane * cells + cell)]]
                out[row, np.uint32(layer * cells + cell)] = min(max(state, 0), highest)
