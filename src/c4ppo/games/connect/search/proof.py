"""Proving the root's result with the exact solver, in the order of moves that the search likes."""

from c4ppo.games.connect.bitboard import play
from c4ppo.games.connect.rules import Rules, or_standard
from c4ppo.games.connect.search.tree import Tree, board_of, update_bounds
from c4ppo.games.connect.solver import UNSOLVED, Solver, score_exceeds
from c4ppo.support.kernels import kernel


@kernel
def prove(given: Rules | None, tree: Tree, solver: Solver, number: int) -> None:
    """Narrow a node's bounds while the solver's budget lasts: its outcome first, then its score.

    Each round asks of the most promising move whether its score is above a `threshold`.
    """
    rules = or_standard(given)
    node, edges = tree.nodes[number], tree.edges[number]
    while node["lower"] < node["upper"]:
        lower, upper = int(node["lower"]), int(node["upper"])
        if lower > 0 or upper < 0:  # the quickest endings are the cheapest to settle
            threshold = upper - 1 if lower > 0 else lower
        else:
            threshold = 0 if lower == 0 or (upper > 0 and node["value"] > 0) else -1
        column, most = 0, -1.0
        for other in range(len(edges)):
            promise = edges[other]["visits"] + edges[other]["prior"]
            if edges[other]["upper"] > threshold and promise > most:
                column, most = other, promise
        after = play(rules, board_of(tree, number), column)
        answer = score_exceeds(rules, solver, after, -threshold - 1)
        if answer == UNSOLVED:
            return
        if answer:
            edges[column]["upper"] = threshold
        else:
            edges[column]["lower"] = threshold + 1
        update_bounds(tree, number)
