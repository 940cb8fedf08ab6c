"""The search's memory: a graph of positions, as plain arrays.

A position and its mirror image are one node, however the game reached them. Scores are those of
the exact solver, and all on a node and its edges is from the side of its player to move.
"""

from typing import NamedTuple

import numpy as np

from c4ppo.games.connect.bitboard import (
    Board,
    column_cells,
    count_cells,
    legal,
    safe_moves,
    threats,
)
from c4ppo.games.connect.rules import Rules
from c4ppo.games.connect.solver import ILLEGAL, position_key, winning_score
from c4ppo.support.kernels import inlined, jitable

NODE = np.dtype(
    [
        ("mover", "i8"),
        ("opponent", "i8"),
        ("visits", "i4"),  # 0 while it waits for the network
        ("network_value", "f4"),
        ("value", "f4"),
        ("stones", "i1"),
        ("lower", "i1"),  # the proven bounds on its score
        ("upper", "i1"),
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("child", "i4"),
        ("visits", "i4"),
        ("prior", "f4"),
        ("value", "f4"),
        ("lower", "i1"),
        ("upper", "i1"),
    ],
    align=True,
)
NO_NODE = 0
"""Node 0 is never used, so memory that is all zeros is an empty graph."""
LEAVES_AT_ONCE = 32
NODES_USED, LEAVES_WAITING, SIMULATIONS = range(3)


class Tree(NamedTuple):
    nodes: np.ndarray
    edges: np.ndarray
    """(nodes, columns)."""
    lookup: np.ndarray
    """A hash table of the nodes. Its size is a power of 2."""
    counts: np.ndarray
    """`NODES_USED`, `LEAVES_WAITING` for the network, and `SIMULATIONS` so far."""
    paths: np.ndarray
    """For each waiting leaf, the nodes and the columns that lead to it, (leaves, depth, 2)."""
    leaves: np.ndarray
    """For each waiting leaf, its node and its depth."""
    boards: np.ndarray
    """Their positions, each a row of a `Board`."""
    logits: np.ndarray
    """The network's answers for those leaves."""
    values: np.ndarray


def new_tree(rules: Rules, capacity: int) -> Tree:
    return Tree(
        np.zeros(capacity, NODE),
        np.zeros((capacity, rules.columns), EDGE),
        np.zeros(2 << capacity.bit_length(), np.int32),
        np.array([1, 0, 0], np.int64),
        np.zeros((LEAVES_AT_ONCE, rules.cells + 1, 2), np.int64),
        np.zeros((LEAVES_AT_ONCE, 2), np.int64),
        np.zeros((LEAVES_AT_ONCE, 3), np.int64),
        np.zeros((LEAVES_AT_ONCE, rules.columns), np.float32),
        np.zeros(LEAVES_AT_ONCE, np.float32),
    )


def keep_only(tree: Tree, kept: np.ndarray) -> None:
    """Drop the nodes outside a mask. What they have proven stays on their parents' edges."""
    old = np.flatnonzero(kept)
    renumbered = np.zeros(len(tree.nodes), np.int32)
    renumbered[old] = np.arange(1, len(old) + 1)
    nodes, edges = tree.nodes[old], tree.edges[old]
    edges["child"] = renumbered[edges["child"]]
    tree.nodes[1 : len(old) + 1], tree.edges[1 : len(old) + 1] = nodes, edges
    tree.counts[NODES_USED] = len(old) + 1
    tree.lookup[:] = NO_NODE  # the search fills it again


@inlined
def board_of(tree: Tree, node: int) -> Board:
    stored = tree.nodes[node]
    return Board(stored["mover"], stored["opponent"], np.int64(stored["stones"]) & 1)


@jitable
def mirror_image(rules: Rules, board: Board) -> Board:
    mover, opponent = board.mover & 0, board.mover & 0
    for column in range(rules.columns):
        here, there = rules.stride * column, rules.stride * (rules.columns - 1 - column)
        mover |= (board.mover >> here & column_cells(rules, 0)) << there
        opponent |= (board.opponent >> here & column_cells(rules, 0)) << there
    return Board(mover, opponent, board.seat)


@jitable
def as_stored(rules: Rules, board: Board) -> Board:
    """The one of a position and its mirror image that stands for both."""
    image = mirror_image(rules, board)
    return image if (image.mover, image.opponent) < (board.mover, board.opponent) else board


@jitable
def slot_for(rules: Rules, tree: Tree, board: Board) -> int:
    """Where `lookup` has a stored position's node, or else would have it."""
    slot = position_key(rules, board.mover, board.mover | board.opponent) % 1_000_000_007
    while True:
        slot &= len(tree.lookup) - 1
        node = tree.nodes[tree.lookup[slot]]
        is_same = node["mover"] == board.mover and node["opponent"] == board.opponent
        if tree.lookup[slot] == NO_NODE or is_same:
            return slot
        slot += 1


@jitable
def add_node(rules: Rules, tree: Tree, board: Board) -> int:
    """A new node, with the bounds that the next two plies prove. `lookup` is not told of it."""
    number, taken = tree.counts[NODES_USED], board.mover | board.opponent
    tree.counts[NODES_USED] += 1
    node, stones, moves = tree.nodes[number], count_cells(taken), legal(rules, board)
    node["mover"], node["opponent"], node["stones"] = board.mover, board.opponent, stones
    node["visits"], node["network_value"], node["value"] = 0, 0, 0
    winning, safe = threats(rules, board), safe_moves(rules, board.opponent, taken)
    for column in range(rules.columns):
        stone, edge = moves & column_cells(rules, column), tree.edges[number, column]
        lower, upper = -max(0, winning_score(rules, stones + 3)), winning_score(rules, stones + 2)
        if not stone:
            lower = upper = ILLEGAL
        elif stone & winning:
            lower = upper = winning_score(rules, stones)
        elif not stone & safe:
            lower = upper = -winning_score(rules, stones + 1)
        edge["child"], edge["visits"], edge["prior"], edge["value"] = NO_NODE, 0, 0, 0
        edge["lower"], edge["upper"] = lower, upper
    update_bounds(tree, number)
    return number


@jitable
def update_bounds(tree: Tree, number: int) -> None:
    lower = upper = ILLEGAL
    for edge in tree.edges[number]:
        lower, upper = max(lower, edge["lower"]), max(upper, edge["upper"])
    node = tree.nodes[number]
    node["lower"], node["upper"] = lower, upper
    node["value"] = min(max(node["value"], np.sign(lower)), np.sign(upper))


@inlined
def is_proven(node: np.void) -> bool:
    """Whether the outcome of a node or an edge is known, if not how soon it comes."""
    return np.sign(node["lower"]) == np.sign(node["upper"])


@inlined
def is_open(node: np.void, edge: np.void) -> bool:
    """Whether a move may yet prove to have a better outcome than its node is sure of."""
    return np.sign(edge["upper"]) > np.sign(node["lower"])
