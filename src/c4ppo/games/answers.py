"""What solvers and searches answer. The Kaggle file includes this, so it imports no torch."""

from typing import NamedTuple

ILLEGAL = -99
"""Stands for the score of a move that is not legal."""
UNSOLVED = 99
"""Stands for a score that was not found within the budget."""
OUTCOMES = {1: "win", 0: "draw", -1: "loss"}


class SearchResult(NamedTuple):
    """What a search has found, for the player to move. Moves count from 0."""

    move: int
    weights: list[float]
    """Each move's share of the visits. A proven result puts all on `move`."""
    value: float
    line: list[int]
    """The main line: the moves that the search expects of both sides."""
    proven: str | None
    """`win`, `draw` or `loss`, if the outcome is certain."""
    simulations: int
