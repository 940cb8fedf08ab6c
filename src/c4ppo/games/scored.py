"""Positions with the exact score of each move, on which players' mistakes are counted."""

from dataclasses import dataclass, field

from torch import Tensor

from c4ppo.games.game import Game
from c4ppo.support.errors import InputError


class UnsolvedError(InputError):
    """A position is too early for the solver's budget, or the solver is not installed."""


@dataclass(frozen=True)
class ScoredPositions:
    game: Game
    moves: Tensor
    """Unfinished games, padded with -1."""
    sets: list[str]
    scores: list[tuple[int, ...] | None]
    """Each move's exact score, where they are known: above 0 wins. Or `ILLEGAL`, or `UNSOLVED`."""
    claims: dict[int, tuple[int, str]] = field(default_factory=dict)
    """Where a file gives only a position's own score: that, and the file and line."""
    outcomes_only: bool = False
    """The scores are 1, 0 and -1, and do not tell how soon a game ends."""

    def __len__(self) -> int:
        return len(self.moves)
