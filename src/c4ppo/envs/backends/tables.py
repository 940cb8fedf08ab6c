"""A small game, such as Leduc poker, with all its histories in tables.

A state is then the number of a node, and a move is one lookup for the whole batch.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.games.batched import CHANCE, State
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions
from c4ppo.games.simulator import Simulator

_MOST_NODES, _MOST_MOVES, _MOST_VALUES_IN_A_ROW = 20_000, 16, 256


class Tables(NamedTuple):
    """Each has a row for each node. The root is the first."""

    seat: Tensor
    over: Tensor
    paid: Tensor
    """To seat 0, so far."""
    views: Tensor
    """(nodes, seats, values)."""
    children: Tensor
    """By action or by chance outcome. 0 where there is none."""
    outcomes: Tensor
    """Those of a chance event, in the game's own order."""
    probabilities: Tensor


def tabulate(simulator: Simulator) -> Tables | None:
    """`None` if the game is too large."""
    game, width = simulator.game, _MOST_VALUES_IN_A_ROW
    if game.max_moves > _MOST_MOVES or max(game.num_actions, game.observation_size) > width:
        return None
    positions, plies, nodes = Positions.start(simulator, 1), [], 1
    while len(positions):
        rows, actions, probabilities = positions.options()
        if nodes + len(rows) > _MOST_NODES or (actions >= width).any():
            return None
        children, outcomes = torch.zeros(2, len(positions), width, dtype=torch.long)
        chances = torch.zeros(len(positions), width, dtype=torch.float64)
        places = torch.arange(len(rows)) - torch.searchsorted(rows, rows)
        children[rows, actions] = nodes + torch.arange(len(rows))
        outcomes[rows, places], chances[rows, places] = actions, probabilities
        known = positions.seat, positions.over, positions.paid, _views(positions)
        plies.append(Tables(*known, children, outcomes, chances))
        positions, nodes = positions.children().positions, nodes + len(rows)
    tables = Tables(*map(torch.cat, zip(*plies, strict=True)))
    used = max(game.num_actions, int(tables.outcomes.max()) + 1)
    return Tables(*tables[:4], *(table[:, :used].contiguous() for table in tables[4:]))


def _views(positions: Positions) -> Tensor:
    """Nobody looks at a chance event, and some games can't show one."""
    views = torch.zeros(len(positions), 2, positions.simulator.game.observation_size - 2)
    if len(rows := (positions.seat != CHANCE).nonzero()[:, 0]):
        shown = positions.select(rows)
        for seat in (0, 1):
            views[rows, seat] = shown.simulator.observe(shown.state, torch.full_like(rows, seat))
    return views


class TabulatedGame(Simulator):
    def __init__(self, game: Game, tables: Tables, device: torch.device) -> None:
        self._tables = Tables(*(table.to(device) for table in tables))
        super().__init__(game, device)

    def init(self, count: int) -> State:
        return (torch.zeros(count, dtype=torch.long, device=self.device),)

    def decision_states(self) -> State:
        """All those in which a player is to move."""
        return (((self._tables.seat != CHANCE) & ~self._tables.over).nonzero()[:, 0],)

    def seat(self, state: State) -> Tensor:
        return self._tables.seat[state[0]]

    def legal(self, state: State) -> Tensor:
        return self._tables.children.index_select(0, state[0])[:, : self.num_actions] > 0

    def outcomes(self, state: State) -> tuple[Tensor, Tensor]:
        return self._tables.outcomes[state[0]], self._tables.probabilities[state[0]]

    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        tables, before = self._tables, state[0]
        after = tables.children[before, actions]
        payoffs = tables.paid[after] - tables.paid[before]
        return (after,), payoffs.where(tables.seat[before] != 1, -payoffs), tables.over[after]

    def observe(self, state: State, seat: Tensor) -> Tensor:
        return self._tables.views[state[0], seat]
