"""Monte Carlo tree search in any game with nothing hidden: with a network, or by random playouts.

Many games are searched side by side, and each tree offers several leaves at a time. So one round
steps the rules, and asks the network, for a whole batch.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.answers import OUTCOMES, SearchResult
from c4ppo.games.batched import CHANCE
from c4ppo.games.chance import after_chance, next_draws, random_results
from c4ppo.games.game import NO_MOVE
from c4ppo.games.lookahead.forest import NO_NODE, NODE, back_up, descend
from c4ppo.games.positions import Positions

Network = Callable[[Positions], tuple[Tensor, Tensor]]
"""From running games to the movers' log-probabilities, and their values in the game's units."""

_MOST_NODES = 2**23
"""400 MB. A search that has filled them goes on, but its trees grow no more."""
_MOST_LEAVES_A_ROUND, _MOST_TREES = 32, 256
_DRAWS_A_SIMULATION, _ROUNDING = 16, 1e-6


class Judge(NamedTuple):
    """How a search values its leaves, and chooses among the moves."""

    evaluate: Callable[[Positions], tuple[Tensor, Tensor]]
    """From running games to their moves' priors, and seat 0's results. It may use them up."""
    exploration: float
    uses_priors: bool
    checked_plies: int
    """So near the root, every move is tried for whether it ends the game, whatever its prior."""


def by_network(network: Network, exploration: float = 1.25, temperature: float = 3.0) -> Judge:
    """AlphaZero's PUCT. The temperature softens the prior, since a PPO policy is very sharp."""

    def evaluate(positions: Positions) -> tuple[Tensor, Tensor]:
        log_probs, values = (output.to(positions.paid.device) for output in network(positions))
        results = positions.paid + positions.sign * values.nan_to_num()
        return (log_probs / temperature).softmax(1), results

    return Judge(evaluate, exploration, uses_priors=True, checked_plies=2)


def by_playouts(generator: torch.Generator, exploration: float = 2.0) -> Judge:
    """UCT, with one random game from each leaf."""

    def evaluate(positions: Positions) -> tuple[Tensor, Tensor]:
        shape, device = positions.legal().shape, generator.device
        order = torch.rand(shape, generator=generator, device=device)
        return order, random_results(positions, generator)

    return Judge(evaluate, exploration, uses_priors=False, checked_plies=0)


def search(
    roots: Positions, judge: Judge, simulations: int | None, seconds: float | None = None
) -> list[SearchResult]:
    """Search each game for so many simulations, or else each for so many seconds."""
    size = (simulations or 0) * int(roots.legal().sum(1).max())
    trees = max(1, min(_MOST_TREES, _MOST_NODES // (2 * size))) if simulations else 1
    results = []
    for rows in torch.arange(len(roots), device=roots.seat.device).split(trees):
        forest, deadline = _Forest(roots.select(rows), judge), time.monotonic() + (seconds or 0)
        forest.grow(1)  # which only expands the roots
        done = 0
        while not forest.is_settled():
            # Early leaves go one at a time, since each changes where the next should be.
            count = min(_MOST_LEAVES_A_ROUND, 1 + done // 8)
            count = min(count, simulations - done) if simulations else count
            forest.grow(count)
            done += count
            if done == simulations or (not simulations and time.monotonic() > deadline):
                break
        results += [forest.result(root) for root in range(len(rows))]
    return results


class _Forest:
    """A tree for each root. The first nodes are the roots."""

    def __init__(self, roots: Positions, judge: Judge) -> None:
        self._roots, self._judge, self._scale = roots, judge, roots.simulator.max_payoff
        self._nodes, self._used, self._simulations = np.zeros(len(roots), NODE), len(roots), 0
        self._nodes["parent"], self._nodes["action"] = NO_NODE, NO_MOVE

    def is_settled(self) -> bool:
        return bool(self._nodes["is_proven"][: len(self._roots)].all())

    def grow(self, count: int) -> None:
        """One round, of so many simulations in each tree that is not proven."""
        open_roots = np.flatnonzero(~self._nodes["is_proven"][: len(self._roots)])
        roots, leaves = open_roots.repeat(count), open_roots.repeat(count)
        # A simulation's luck follows from its number, so that no tree depends on the others.
        numbers = np.tile(self._simulations + np.arange(count, dtype=np.uint64), len(open_roots))
        self._simulations += count
        events = _DRAWS_A_SIMULATION if self._roots.simulator.game.has_chance else 1
        _, draws = next_draws(numbers[:, None] << np.uint64(8) | np.arange(events, dtype=np.uint64))
        descend(self._nodes, leaves, self._judge.exploration, self._judge.uses_priors, draws)
        results = np.zeros(len(leaves))
        if (is_new := ~self._nodes["is_proven"][leaves]).any():
            results[is_new] = self._evaluate(roots[is_new], leaves[is_new], ~numbers[is_new])
        back_up(self._nodes, leaves, results)

    def _evaluate(self, roots: np.ndarray, leaves: np.ndarray, luck: np.ndarray) -> np.ndarray:
        """Seat 0's results at these leaves, which also get their children."""
        paths = self._paths_to(leaves)
        positions = self._roots.select(self._tensor(roots)).copy()
        for actions in paths:
            positions = positions.after(self._tensor(actions))
        self._mark_endings(leaves, positions)
        rows, actions, priors = (column.cpu().numpy() for column in positions.options())
        signs = positions.sign.masked_fill(positions.seat == CHANCE, 0).cpu().numpy()
        self._nodes["sign"][leaves] = signs
        children = self._add_children(leaves, rows, actions)
        if (is_near := (paths != NO_MOVE).sum(0) < self._judge.checked_plies).any():
            after = positions.select(self._tensor(np.flatnonzero(is_near))).children().positions
            self._mark_endings(children[is_near[rows]], after)

        positions = after_chance(positions, luck)
        results = positions.paid.cpu().numpy().copy()
        if len(running := np.flatnonzero(~positions.over.cpu().numpy())):
            policy, found = self._judge.evaluate(positions.select(self._tensor(running)))
            results[running], is_move = found.cpu().numpy(), signs[rows] != 0
            places = np.searchsorted(running, rows[is_move]), actions[is_move]
            priors[is_move] = policy.cpu().numpy()[places]
        self._nodes["prior"][children[children != NO_NODE]] = priors[children != NO_NODE]
        return results / self._scale

    def _paths_to(self, leaves: np.ndarray) -> np.ndarray:
        """The actions from the roots, (plies, leaves). A shorter path starts with `NO_MOVE`."""
        steps = []
        while (leaves >= len(self._roots)).any():
            steps.append(self._nodes["action"][leaves])
            leaves = np.where(leaves >= len(self._roots), self._nodes["parent"][leaves], leaves)
        return np.array(steps[::-1], np.int64).reshape(len(steps), len(leaves))

    def _mark_endings(self, numbers: np.ndarray, positions: Positions) -> None:
        ended = positions.over.cpu().numpy() & (numbers != NO_NODE)
        self._nodes["is_proven"][numbers[ended]] = True
        self._nodes["value"][numbers[ended]] = positions.paid.cpu().numpy()[ended] / self._scale

    def _add_children(
        self, leaves: np.ndarray, rows: np.ndarray, actions: np.ndarray
    ) -> np.ndarray:
        """A node for each of the `actions` of `leaves[rows]`, or `NO_NODE` for a repeated leaf."""
        children = np.full(len(rows), NO_NODE)
        if self._used + len(rows) > _MOST_NODES:
            return children
        is_first = np.isin(rows, np.unique(leaves, return_index=True)[1])
        parents = leaves[rows[is_first]]
        children[is_first] = new = self._used + np.arange(len(parents))
        self._used += len(new)
        if self._used > len(self._nodes):
            self._nodes = np.concatenate([self._nodes, np.zeros(self._used, NODE)])
        self._nodes["parent"][new], self._nodes["action"][new] = parents, actions[is_first]
        expanded, starts, counts = np.unique(parents, return_index=True, return_counts=True)
        self._nodes["first_child"][expanded] = new[starts]
        self._nodes["children"][expanded] = counts
        return children

    def result(self, root: int) -> SearchResult:
        line: list[int] = []
        node = self._nodes[root]
        while node["children"] and node["sign"] and (not line or node["visits"] > 1):
            node = self._best_child(node)
            line.append(int(node["action"]))
        node, weights = self._nodes[root], np.zeros(self._roots.simulator.num_actions)
        children = self._children(node)
        weights[children["action"]] = 0 if node["is_proven"] else children["visits"]
        weights[line[0]] += not weights.any()
        share = node["sign"] * node["value"]
        # With chance, an exact mean result makes the outcome certain only if it is the extreme.
        game = self._roots.simulator.game
        is_certain = abs(share) > 1 - _ROUNDING if game.has_chance else not game.may_have_chance
        proven = OUTCOMES[int(np.sign(share))] if node["is_proven"] and is_certain else None
        value = float(share * self._scale - node["sign"] * float(self._roots.paid[root]))
        shares = (weights / weights.sum()).tolist()
        return SearchResult(line[0], shares, value, line, proven, int(node["visits"]) - 1)

    def _best_child(self, node: np.void) -> np.void:
        """The most visited of the open moves, unless a proven move is worth more than that."""
        children = self._children(node)
        values, visits = node["sign"] * children["value"], children["visits"]
        is_proven = children["is_proven"]
        exact = np.where(is_proven, values, -np.inf)
        if not node["is_proven"]:
            favourite = np.lexsort([children["prior"], values, visits, ~is_proven])[-1]
            estimate = values[favourite] if visits[favourite] else node["sign"] * node["value"]
            if exact.max() <= max(estimate, -1):
                return children[favourite]
        # The smaller a win's proof, the sooner it tends to come. For a loss, later is better.
        haste = -visits if exact.max() > 0 else visits
        return children[np.lexsort([children["prior"], haste, exact])[-1]]

    def _children(self, node: np.void) -> np.ndarray:
        return self._nodes[node["first_child"] : node["first_child"] + node["children"]]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._roots.seat.device)
