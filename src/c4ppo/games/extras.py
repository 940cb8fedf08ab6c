"""`Extras`: what a game may offer beyond its rules. Connect Four offers all of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Extras:
    """Each is optional. `games` are moves, padded with -1, and `moves` are those of one game."""

    # What follows from the board, whatever the rules are.
    wins_and_blocks: Callable[[Tensor], tuple[Tensor, Tensor]] | None = None
    """From games to masks of the moves that complete the mover's line, and the opponent's."""
    board_text: Callable[[Sequence[int], bool], str] | None = None
    """From moves, and whether colour may be used, to a board for the terminal."""
    picture_html: Callable[[Tensor], str] | None = None
    """A few games, for a notebook."""
    animation: Callable[[Sequence[int]], bytes] | None = None
    """From moves to a GIF."""

    # What has no general form.
    sensible_moves: Callable[[Tensor], Tensor] | None = None
    """From observations to a mask of the moves that a short look ahead does not refute."""

    undecided_openings: Callable[[Tensor, int, Any], Tensor] | None = None
    """From lengths, the longest and a generator to random moves that leave no quick win."""
    baselines: tuple[str, ...] = ()
    """The players that every run meets, in place of those that the game's size would allow."""
    ladder: tuple[str, ...] = ()
    """The same for `eval`."""

    # Accelerators. Each stands in for general code, and tests hold the two equal.
    solve: Callable[[Sequence[int], int | None], tuple[int, ...]] | None = None
    """From moves, and a budget, to each move's exact score. It may raise an `UnsolvedError`."""
    require_solver: Callable[[str], None] | None = None
    """Given a purpose, it refuses that if `solve` needs a package that is not installed."""
    first_seats_outcome: Callable[[], int | None] | None = None
    """With perfect play: 1, 0 or -1, if that can be found."""
    scored_positions: Callable[[], Any] | None = None
    """The `ScoredPositions` on which mistakes are counted."""
    blunders: Callable[..., tuple[Tensor, Tensor]] | None = None
    """As `evaluation.solving.blunders`, from unfinished games, a seat and its target outcome."""
    graph: Callable[[int, Sequence[int], int], Any] | None = None
    """From a seat, an opening and a limit of plies to the walk's `Graph`."""
    searcher: Callable[[int | None, float | None], Any] | None = None
    """From simulations or seconds to a function that searches games, given a network."""


NO_EXTRAS = Extras()
