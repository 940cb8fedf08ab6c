"""Growing the graph by PUCT, on the network's policy and value.

A simulation walks down to a new position, has the network judge it, and backs up its value and
whatever it has proven.
"""

from typing import Any, NamedTuple

import numpy as np

from c4ppo.games.connect.bitboard import Board, play
from c4ppo.games.connect.rules import Rules
from c4ppo.games.connect.search.tree import (
    LEAVES_AT_ONCE,
    LEAVES_WAITING,
    NO_NODE,
    NODES_USED,
    SIMULATIONS,
    Tree,
    add_node,
    as_stored,
    board_of,
    is_open,
    is_proven,
    slot_for,
    update_bounds,
)
from c4ppo.support.kernels import inlined, kernel

_LOGIT_LIMIT = 1e9


class Tuning(NamedTuple):
    """The search's constants. `benchmarks/search_tuning.py` measures what each is worth."""

    exploration: float = 1.25
    temperature: float = 5.0
    """Of the prior. A PPO policy is sharper than a search wants."""
    caution: float = 1.5
    """The move played is the one with the best `value - caution / sqrt(visits)`."""
    solver_rate: int = 400
    """The exact solver's positions for each simulation. They take about as long as it does."""
    cost_slope: float = 0.65
    """The solver starts once it has earned `2 ** (cost_slope * empty cells - 2)` positions."""
    leaves_at_once: int = LEAVES_AT_ONCE
    """The network is several times faster on a batch than on one position."""


@kernel
def advance(rules: Rules, tree: Tree, tuning: Tuning, board: Board, simulations: int) -> int:
    """Search from a position, and return its node. It must be `as_stored`.

    It stops when leaves wait for the network: then fill in their logits and values, and call it
    again. It also stops once it has made so many `simulations`, the root is proven, or the tree is
    full.
    """
    counts, root = tree.counts, _find_root(rules, tree, board)
    for leaf in range(counts[LEAVES_WAITING]):
        _take_answer(tree, tuning, leaf)
        _back_up(tree, leaf)
    counts[LEAVES_WAITING] = 0
    # Early leaves go one at a time, since each changes where the next should be.
    batch = min(tuning.leaves_at_once, 1 + counts[SIMULATIONS] // 16)
    while counts[LEAVES_WAITING] < batch and counts[SIMULATIONS] < simulations:
        is_full = counts[NODES_USED] > room(rules, tree)
        if is_full or is_proven(tree.nodes[root]) or not _descend(rules, tree, tuning, root):
            break
        counts[SIMULATIONS] += 1
    return root


@inlined
def room(rules: Rules, tree: Tree) -> int:
    """How many nodes may be in use before a simulation, so that it is sure to fit."""
    return len(tree.nodes) - rules.cells - 1


@inlined
def _find_root(rules: Rules, tree: Tree, board: Board) -> Any:
    """The position's node, which may be new. After `keep_only`, `lookup` is filled again."""
    if tree.counts[NODES_USED] > 1 and tree.lookup[slot_for(rules, tree, board_of(tree, 1))] != 1:
        for node in range(1, tree.counts[NODES_USED]):
            tree.lookup[slot_for(rules, tree, board_of(tree, node))] = node
    slot = slot_for(rules, tree, board)
    if tree.lookup[slot] == NO_NODE:
        tree.lookup[slot] = add_node(rules, tree, board)
    return np.int64(tree.lookup[slot])


@inlined
def _descend(rules: Rules, tree: Tree, tuning: Tuning, root: Any) -> bool:
    """Walk down to a leaf, and leave it waiting or back it up. False if it was waiting already."""
    leaf, number, depth, is_new = tree.counts[LEAVES_WAITING], root, 0, False
    path = tree.paths[leaf]
    while True:
        node = tree.nodes[number]
        if is_proven(node) or (is_new and node["visits"]):  # the latter is a transposition
            break
        if not node["visits"]:
            if _is_waiting(tree, number):
                return False
            if not depth or _open_moves(tree, number) > 1:
                break
            node["visits"] = 1  # its one move is forced, so the network is not asked
        column = _choose(tree, tuning, number)
        path[depth, 0], path[depth, 1], edge = number, column, tree.edges[number, column]
        depth, is_new = depth + 1, edge["child"] == NO_NODE
        if is_new:
            child = as_stored(rules, play(rules, board_of(tree, number), column))
            slot = slot_for(rules, tree, child)
            if tree.lookup[slot] == NO_NODE:
                tree.lookup[slot] = add_node(rules, tree, child)
            edge["child"] = tree.lookup[slot]
        number = np.int64(edge["child"])

    for step in range(depth):
        tree.edges[path[step, 0], path[step, 1]]["visits"] += 1
    tree.leaves[leaf, 0], tree.leaves[leaf, 1] = number, depth
    if tree.nodes[number]["visits"] or is_proven(tree.nodes[number]):
        _back_up(tree, leaf)
    else:
        tree.boards[leaf, 0], tree.boards[leaf, 1], tree.boards[leaf, 2] = board_of(tree, number)
        tree.counts[LEAVES_WAITING] += 1
        if depth:  # a virtual loss, so that the batch's next simulation goes elsewhere
            tree.edges[path[depth - 1, 0], path[depth - 1, 1]]["value"] = -1
    return True


@inlined
def _is_waiting(tree: Tree, number: int) -> bool:
    found = False
    for leaf in range(tree.counts[LEAVES_WAITING]):
        found |= tree.leaves[leaf, 0] == number
    return found


@inlined
def _open_moves(tree: Tree, number: int) -> int:
    count = 0
    for edge in tree.edges[number]:
        count += is_open(tree.nodes[number], edge)
    return count


@inlined
def _choose(tree: Tree, tuning: Tuning, number: int) -> int:
    """PUCT, among the moves that may still matter."""
    node, edges = tree.nodes[number], tree.edges[number]
    weight = tuning.exploration * np.sqrt(node["visits"])
    chosen, best = 0, -np.inf
    for column in range(len(edges)):
        edge = edges[column]
        if is_open(node, edge):
            value = edge["value"] if edge["visits"] else node["value"]
            score = value + weight * edge["prior"] / (1 + edge["visits"])
            if score > best:
                chosen, best = column, score
    return chosen


@inlined
def _take_answer(tree: Tree, tuning: Tuning, leaf: int) -> None:
    number, logits = tree.leaves[leaf, 0], tree.logits[leaf]
    node, edges = tree.nodes[number], tree.edges[number]
    highest, total = -np.inf, 0.0
    for column in range(len(edges)):
        logits[column] = sanitized(logits[column], _LOGIT_LIMIT)
        highest = max(highest, logits[column] if is_open(node, edges[column]) else -np.inf)
    for column in range(len(edges)):
        if is_open(node, edges[column]):
            edges[column]["prior"] = np.exp((logits[column] - highest) / tuning.temperature)
            total += edges[column]["prior"]
    for edge in edges:
        edge["prior"] /= total
    node["network_value"] = node["value"] = sanitized(tree.values[leaf], 1.0)


@inlined
def sanitized(output: float, limit: float) -> float:
    """A diverged network gives NaN, with which no move would ever compare as the best."""
    return 0.0 if np.isnan(output) else min(max(output, -limit), limit)


@inlined
def _back_up(tree: Tree, leaf: int) -> None:
    below, depth = tree.leaves[leaf, 0], tree.leaves[leaf, 1]
    tree.nodes[below]["visits"] = max(1, tree.nodes[below]["visits"])
    update_bounds(tree, below)
    for step in range(depth - 1, -1, -1):
        number, child = tree.paths[leaf, step, 0], tree.nodes[below]
        node, edge = tree.nodes[number], tree.edges[number, tree.paths[leaf, step, 1]]
        edge["lower"] = max(edge["lower"], -child["upper"])
        edge["upper"] = min(edge["upper"], -child["lower"])
        edge["value"] = min(max(-child["value"], np.sign(edge["lower"])), np.sign(edge["upper"]))
        node["visits"] += 1
        update_bounds(tree, number)
        _update_value(tree, number)
        below = number


@inlined
def _update_value(tree: Tree, number: int) -> None:
    """A weighted mean of the open moves' values. Unlike a running mean, it drops refuted ones."""
    node, edges = tree.nodes[number], tree.edges[number]
    weights = 1e-9
    for edge in edges:  # the priors sum to 1, or to 0 if the network was not asked
        weights += edge["prior"]
    total = weights * node["network_value"]
    for edge in edges:
        if edge["visits"] and is_open(node, edge):
            total, weights = total + edge["visits"] * edge["value"], weights + edge["visits"]
    node["value"] = min(max(total / weights, np.sign(node["lower"])), np.sign(node["upper"]))
