"""A small OpenSpiel game, such as Leduc poker, with all its histories in tables.

A move is then one lookup for the whole batch. It plays the same games as `OpenSpielBoard` does.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c4ppo.envs.backends.openspiel import OpenSpielBoard, next_draw
from c4ppo.envs.backends.openspiel_names import load_rules
from c4ppo.games.game import NO_MOVE, Game

_MOST_NODES, _MOST_MOVES, _MOST_VALUES_IN_A_ROW = 20_000, 16, 256
_CHANCE = -1


class GameTree(NamedTuple):
    """Each has a row for each node. The root is the first."""

    seat: np.ndarray
    """Who is to move, or `_CHANCE`. At the end of a game, whoever did not move last."""
    children: np.ndarray
    """By action, or by the place of a chance outcome in its list. 0 where there is none."""
    thresholds: np.ndarray
    """A chance node's cumulative probabilities, but for the last."""
    paid: np.ndarray
    """To seat 0, so far."""
    views: np.ndarray
    """(nodes, seats, values)."""


@lru_cache(maxsize=2)
def tree_of(game: Game) -> GameTree | None:
    """None if the game is too large."""
    board = OpenSpielBoard(rules := load_rules(game.openspiel_name))
    width, size = max(game.num_actions, rules.max_chance_outcomes()), prod(game.board_shape)
    if game.max_moves > _MOST_MOVES or max(width, size) > _MOST_VALUES_IN_A_ROW:
        return None
    nodes, rows = [(rules.new_initial_state(), 0)], []
    for state, last_mover in nodes:  # the list grows meanwhile
        if len(nodes) > _MOST_NODES:
            return None
        children, thresholds = np.zeros(width, np.int64), np.ones(width)
        if state.is_chance_node():
            actions, chances = zip(*state.chance_outcomes(), strict=True)
            children[: len(actions)] = len(nodes) + np.arange(len(actions))
            thresholds[: len(actions) - 1] = np.cumsum(chances[:-1])
            nodes += [(state.child(action), last_mover) for action in actions]
            rows.append((_CHANCE, children, thresholds, 0.0, np.zeros((2, size), np.float32)))
            continue
        actions = state.legal_actions()
        seat = state.current_player() ^ board.first_player if actions else 1 - last_mover
        children[actions] = len(nodes) + np.arange(len(actions))
        nodes += [(state.child(action), seat) for action in actions]
        views = np.array([board.view_of(state, viewer) for viewer in (0, 1)], np.float32)
        rows.append((seat, children, thresholds, state.player_return(board.first_player), views))
    return GameTree(*map(np.array, zip(*rows, strict=True)))


class TreeBoards:
    def __init__(self, tree: GameTree, actions: int, count: int, device: torch.device) -> None:
        self._tree, self._actions, self._device = tree, actions, device
        self._nodes, self._chance = np.zeros(count, np.int64), np.zeros(count, np.uint64)

    def restart(self, which: Tensor, moves: Tensor, seeds: Tensor) -> None:
        fresh = which.cpu().numpy()
        self._nodes[fresh], self._chance[fresh] = 0, seeds.cpu().numpy()[fresh]
        self._draw_chance()
        for actions in moves.masked_fill(~which[:, None], NO_MOVE).T:
            self.play(actions)

    def play(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        tree, before, chosen = self._tree, self._nodes, actions.cpu().numpy()
        moved = chosen != NO_MOVE
        self._nodes = np.where(moved, tree.children[before, chosen], before)
        self._draw_chance()
        payoffs = (tree.paid[self._nodes] - tree.paid[before]) * (1 - 2 * tree.seat[before]) + 0.0
        ended = moved & ~tree.children[self._nodes].any(1)
        return self._tensor(payoffs).float(), self._tensor(ended)

    def seat(self) -> Tensor:
        return self._tensor(self._tree.seat[self._nodes])

    def legal(self) -> Tensor:
        return self._tensor(self._tree.children[self._nodes, : self._actions] > 0)

    def observe(self, seat: Tensor) -> Tensor:
        return self._tensor(self._tree.views[self._nodes, seat.cpu().numpy()])

    def _draw_chance(self) -> None:
        while len(rows := np.flatnonzero(self._tree.seat[self._nodes] == _CHANCE)):
            self._chance[rows], shares = next_draw(self._chance[rows])
            outcomes = (self._tree.thresholds[self._nodes[rows]] <= shares[:, None]).sum(1)
            self._nodes[rows] = self._tree.children[self._nodes[rows], outcomes]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
