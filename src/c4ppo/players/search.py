"""PUCT over a network's policy and value, one tree for each game, all grown in step."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from c4ppo.agent.agent import Agent
from c4ppo.envs.game import require_rules
from c4ppo.envs.wrappers import add_agent_indicator
from c4ppo.players.player import Turn, top_move
from c4ppo.rules import batches, bitboard
from c4ppo.rules.bitboard import Board
from c4ppo.rules.rules import Rules

MAX_SIMULATIONS = 100_000
# PUCT's exploration weight, and the prior's temperature. A PPO policy is sharper than a search
# wants, most of all at the root, where every move should get a fair trial.
ROOT, INTERIOR = (2.5, 5.0), (1.5, 2.0)
_NODES_AT_ONCE = 2**20  # about 150 MB of trees
_ILLEGAL = -2

Path = list[tuple[np.ndarray, np.ndarray, np.ndarray]]
"""For each depth from the roots down: the trees that got so far, their nodes and their moves."""


class Forest:
    """The trees, as arrays over (node, move). Node `i` is the root of tree `i`.

    Besides PUCT's statistics, each move has proven bounds, `low` and `high`, on its result for
    its mover. A move is solved when they meet, and then the exact result replaces the estimate.
    """

    def __init__(self, rules: Rules, agent: Agent, roots: Board, simulations: int) -> None:
        self.rules, self.agent, self.trees, self.size = rules, agent, len(roots.seat), 0
        nodes = self.trees * (simulations + 1)
        self.boards = np.zeros((3, nodes), np.int64)
        self.value = np.zeros(nodes, np.float32)
        self.prior, self.visits, self.total = np.zeros((3, nodes, rules.columns), np.float32)
        self.low, self.high = np.zeros((2, nodes, rules.columns), np.int8)
        self.child = np.zeros((nodes, rules.columns), np.int32)  # 0 is a root, so it can mean none
        self._add_nodes(roots, *ROOT)

    def open_trees(self) -> np.ndarray:
        """The trees whose best move is still in doubt."""
        low, high = self.low[: self.trees], self.high[: self.trees]
        hopes = (high > -1).sum(1)
        return np.flatnonzero((low.max(1) < high.max(1)) & (hopes > 1))

    def simulate(self, trees: np.ndarray) -> None:
        path: Path = []
        values = np.zeros(self.trees, np.float32)  # each leaf's, for the mover at its root
        leaves, tree, node = [], trees, trees
        while len(tree):
            move = self._choose(node)
            path.append((tree, node, move))
            low, child = self.low[node, move], self.child[node, move]
            solved = low == self.high[node, move]
            values[tree[solved]] = (-1) ** (len(path) - 1) * low[solved]
            new, deeper = ~solved & (child == 0), ~solved & (child > 0)
            leaves.append((tree[new], node[new], move[new], np.full(new.sum(), len(path))))
            tree, node = tree[deeper], child[deeper]
        tree, parent, move, depth = (np.concatenate(part) for part in zip(*leaves, strict=True))
        if len(tree):
            values[tree] = (-1) ** depth * self.value[self._expand(parent, move)]
        self._back_up(path, values)

    def preferences(self) -> Tensor:
        """Scores at the roots: first what is proven, and then a cautious estimate of the result."""
        roots = slice(self.trees)
        low, high, visits = self.low[roots], self.high[roots], self.visits[roots] + 0.1
        cautious = (self.total[roots] / visits - visits**-0.5).clip(
            np.where(low < 0, -4, low), high
        )
        return torch.from_numpy(cautious + 1e-3 * self.prior[roots] - 10.0 * _dominated(low, high))

    def _choose(self, node: np.ndarray) -> np.ndarray:
        visits, total = self.visits[node], self.total[node]
        low, high = self.low[node], self.high[node]
        seen = visits.sum(1, keepdims=True) + 1
        # An untried move is assumed to be as good as its node has looked so far.
        overall = (total.sum(1, keepdims=True) + self.value[node, None]) / seen
        means = np.where(visits > 0, total / np.maximum(visits, 1), overall).clip(low, high)
        scores = means + self.prior[node] * np.sqrt(seen) / (1 + visits)
        return np.where(_dominated(low, high), -np.inf, scores).argmax(1)

    def _expand(self, parent: np.ndarray, move: np.ndarray) -> np.ndarray:
        before = Board(*torch.from_numpy(self.boards[:, parent]))
        after = bitboard.play(self.rules, before, torch.from_numpy(move))
        self.child[parent, move] = self._add_nodes(after, *INTERIOR)
        return self.child[parent, move]

    def _add_nodes(self, board: Board, exploration: float, temperature: float) -> np.ndarray:
        new = np.arange(self.size, self.size + len(board.seat))
        self.size += len(new)
        self.boards[:, new] = torch.stack(board)
        obs = add_agent_indicator(batches.to_observations(self.rules, board), board.seat)
        log_probs, values, _ = (
            part.cpu() for part in self.agent.predict(obs.to(self.agent.device))
        )
        self.prior[new] = exploration * (log_probs / temperature).softmax(1)
        low, high = _immediate_bounds(self.rules, board)
        self.low[new], self.high[new] = low, high
        self.value[new] = values.nan_to_num().clamp(low.amax(1), high.amax(1))
        return new

    def _back_up(self, path: Path, values: np.ndarray) -> None:
        for depth, (tree, node, move) in reversed(list(enumerate(path))):
            self.visits[node, move] += 1
            self.total[node, move] += (-1) ** depth * values[tree]
            grown = self.child[node, move] > 0
            node, move = node[grown], move[grown]
            child = self.child[node, move]
            self.low[node, move] = -self.high[child].max(1)
            self.high[node, move] = -self.low[child].max(1)


def _dominated(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The moves that are proven to be no better than another, which may yet prove better."""
    assured = low.max(1, keepdims=True)
    hoped = high.max(1, keepdims=True)
    return (high < assured) | ((high == assured) & (low < high)) | ((high == -1) & (hoped > -1))


def _immediate_bounds(rules: Rules, board: Board) -> tuple[Tensor, Tensor]:
    """What the next two plies prove about each move: its lowest and highest result."""
    after, illegal = batches.children(rules, board), ~batches.legal_moves(rules, board)
    wins, fills = bitboard.wins(rules, after), bitboard.is_full(rules, after)
    loses = batches.winning_moves(rules, after).any(-1)
    low = torch.where(wins, 1, torch.where(fills, 0, -1))
    high = torch.where(wins | fills | loses, low, 1)
    return low.masked_fill(illegal, _ILLEGAL), high.masked_fill(illegal, _ILLEGAL)


@torch.no_grad()
def search(rules: Rules, agent: Agent, roots: Board, simulations: int) -> Forest:
    forest = Forest(rules, agent, roots, simulations)
    for _ in range(simulations):
        if not len(trees := forest.open_trees()):
            break
        forest.simulate(trees)
    return forest


@dataclass(frozen=True)
class SearchPlayer:
    agent: Agent
    simulations: int

    def __call__(self, turn: Turn) -> Tensor:
        rules = require_rules(turn.game, "search")
        require_rules(self.agent.game, "search")
        self.agent.check_plays(turn.game)
        choices = []
        for moves in turn.moves.cpu().split(_NODES_AT_ONCE // (self.simulations + 1)):
            roots = batches.from_moves(rules, moves)
            choices.append(search(rules, self.agent, roots, self.simulations).preferences())
        return top_move(torch.cat(choices))

    def __str__(self) -> str:
        return f"search:{self.simulations}:network"
