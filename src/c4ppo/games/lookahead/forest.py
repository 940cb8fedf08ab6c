"""The trees of `tree_search.py`, as one array of nodes, and the two loops that run over it.

A node holds no state: the moves that lead to it are made again when it is needed. All values are
seat 0's, from the start of the game to its end, as shares of the largest payoff.
"""

import numpy as np

from c4ppo.support.kernels import jitable, kernel

NODE = np.dtype(
    [
        ("parent", "i4"),
        ("first_child", "i4"),
        ("children", "i4"),  # how many; 0 until the node is expanded
        ("action", "i4"),  # the move or the chance outcome that leads here
        ("sign", "i4"),  # of the player to move here: +1 for seat 0, -1 for seat 1, 0 for chance
        ("visits", "i4"),
        ("waiting", "i4"),  # simulations that have passed through, and have no result yet
        ("is_proven", "?"),
        ("prior", "f4"),
        ("value", "f8"),  # the mean result, or the exact one once it is proven
    ],
    align=True,
)
NO_NODE = -1


@kernel
def descend(
    nodes: np.ndarray,
    leaves: np.ndarray,
    exploration: float,
    uses_priors: bool,
    draws: np.ndarray,
) -> None:
    """Replace each root in `leaves` with the leaf that a simulation reaches from it.

    Args:
        nodes: The forest.
        leaves: A root comes once for each of its simulations.
        exploration: The weight of the bonus for moves with few visits.
        uses_priors: Choose moves by PUCT. If not, by UCT, and the priors only order the new moves.
        draws: Numbers in 0..1 for the chance events, (simulations, any).
    """
    for simulation in range(len(leaves)):
        number, events = leaves[simulation], 0
        nodes[number]["waiting"] += 1
        while nodes[number]["children"] and not nodes[number]["is_proven"]:
            if nodes[number]["sign"]:
                number = _most_promising(nodes, number, exploration, uses_priors)
            else:
                number = _drawn(nodes, number, draws[simulation, events % draws.shape[1]])
                events += 1
            nodes[number]["waiting"] += 1
        leaves[simulation] = number


@jitable
def _most_promising(nodes: np.ndarray, number: int, exploration: float, uses_priors: bool) -> int:
    node = nodes[number]
    tries, chosen, best = node["visits"] + node["waiting"] - 1, node["first_child"], -np.inf
    for index in range(node["first_child"], node["first_child"] + node["children"]):
        child = nodes[index]
        count = child["visits"] + child["waiting"]
        value = node["sign"] * node["value"]  # until a move has been tried, its position's
        if count:  # a waiting simulation counts as a loss, so that the next goes elsewhere
            value = (node["sign"] * child["value"] * child["visits"] - child["waiting"]) / count
        if child["is_proven"]:
            score = node["sign"] * child["value"]
        elif uses_priors:
            score = value + exploration * child["prior"] * np.sqrt(tries) / (1 + count)
        elif count:
            score = value + exploration * np.sqrt(np.log(tries) / count)
        else:
            score = 1e6 * (1 + child["prior"])
        if score > best:
            chosen, best = index, score
    return chosen


@jitable
def _drawn(nodes: np.ndarray, number: int, draw: float) -> int:
    index = nodes[number]["first_child"]
    for _ in range(nodes[number]["children"] - 1):
        draw -= nodes[index]["prior"]
        if draw < 0:
            break
        index += 1
    return index


@kernel
def back_up(nodes: np.ndarray, leaves: np.ndarray, results: np.ndarray) -> None:
    """Add each leaf's result to all the nodes above it, and pass on what is proven."""
    for simulation in range(len(leaves)):
        number, result = leaves[simulation], results[simulation]
        while number != NO_NODE:
            node = nodes[number]
            node["visits"] += 1
            node["waiting"] -= 1
            if node["children"] and not node["is_proven"]:
                _prove_by_children(nodes, number)
            if node["is_proven"]:
                result = node["value"]
            else:
                node["value"] += (result - node["value"]) / node["visits"]
            number = node["parent"]


@jitable
def _prove_by_children(nodes: np.ndarray, number: int) -> None:
    """A node is proven once all its children are, or once its player has a move that wins all."""
    node = nodes[number]
    best, expected, are_all_proven = -np.inf, 0.0, True
    for index in range(node["first_child"], node["first_child"] + node["children"]):
        child = nodes[index]
        are_all_proven &= child["is_proven"]
        if child["is_proven"]:
            best = max(best, node["sign"] * child["value"])
            expected += child["prior"] * child["value"]
    if are_all_proven or best >= 1:
        node["is_proven"] = True
        node["value"] = node["sign"] * best if node["sign"] else expected
