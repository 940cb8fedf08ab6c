"""`BatchedGame`: the rules of a game, as functions of a batch of states."""

from abc import ABC, abstractmethod
from typing import Any, Self

from torch import Tensor

from c4ppo.games.grid import SymmetryName

State = Any
"""A tuple of tensors, each with one row for each game. It may be a named tuple."""
CHANCE = -1
"""What `seat` gives where a chance event comes next."""


class BatchedGame(ABC):
    """A zero-sum game for two. Subclass it, and pass the class or an instance as an `env_id`.

    Each method gets a state that holds many games, and answers for all of them at once. None may
    change its state or draw random numbers. Two positions are the same if their states are equal.
    """

    num_actions: int
    """How many different moves there are."""
    max_moves: int
    """A game that reaches this many moves is a draw. Chance events do not count."""
    hidden_information: bool = False
    """Whether `observe` keeps something from a player. Nobody may then look ahead."""
    max_payoff: float = 1.0
    """The most that a player can win in one game."""
    symmetries: SymmetryName | None = None
    """`square`, `mirror` (left and right) or `half-turn`, if those change nothing in the rules."""

    @abstractmethod
    def init(self, count: int) -> State:
        """So many new games, all alike: a tuple of tensors, each with one row for each game."""

    @abstractmethod
    def seat(self, state: State) -> Tensor:
        """Who is to move, (games,): 0 or 1, or -1 where a chance event comes next."""

    @abstractmethod
    def legal(self, state: State) -> Tensor:
        """A mask of the legal moves, (games, actions). A running game needs at least one."""

    @abstractmethod
    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        """Make one legal move in each game. No game of the batch is over.

        Returns:
            The new state, what the move wins for the mover and takes from the other player, and
            whether the game is over. A chance event's payoff is that of seat 0.
        """

    @abstractmethod
    def observe(self, state: State, seat: Tensor) -> Tensor:
        """What this seat sees of each game, (games, ...), with the planes first if it has any."""

    def chance(self, state: State) -> Tensor | None:
        """Optional: the probability of each outcome of the next chance event, (games, outcomes).

        `step` then gets the outcome that was drawn as its action.
        """
        return None

    def render(self, state: State) -> str | None:
        """Optional: the text of a batch of one game."""
        return None

    def render_view(self, state: State, seat: int) -> str | None:
        """Optional, in a game with hidden information: the same with only what `seat` may know."""
        return None

    def move_name(self, state: State, action: int) -> str:
        """Optional: what people call a move or an outcome, in a batch of one; by default 1, 2..."""
        return str(action + 1)

    def __call__(self) -> Self:
        """An instance stands wherever a class or a function that makes a game does."""
        return self
