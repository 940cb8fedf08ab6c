"""`Simulator`: a `BatchedGame` with the little more that c4ppo's own algorithms need.

Every backend is one. A state's columns are tensors, or else NumPy arrays of a library's own
objects, one for each game.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.batched import CHANCE, BatchedGame, State
from c4ppo.games.game import NO_MOVE, Game


def select_rows(state: State, rows: Tensor) -> State:
    return tuple(
        column.index_select(0, rows) if isinstance(column, Tensor) else column[rows.cpu().numpy()]
        for column in state
    )


def where_rows(mask: Tensor, state: State, other: State) -> State:
    """The rows of `state` where the mask holds, and else those of `other`. Both must be tensors."""
    return tuple(
        torch.where(mask.view(-1, *[1] * (column.ndim - 1)), column, alternative)
        for column, alternative in zip(state, other, strict=True)
    )


class Simulator(BatchedGame):
    """Runs a game's rules on one device. The defaults suit a state that is all tensors.

    `observe` gives flat rows of float32. A subclass sets what `init` needs before it calls this
    constructor.
    """

    is_vectorized = True
    """Whether the state is all tensors. If not, a step changes the state that it is given."""
    is_traceable = True
    """Whether `torch.compile` can follow its steps, given that it is vectorized."""
    holds_the_lock = False
    """Whether its time goes to Python's interpreter, which threads can't share."""
    moves_a_second = 1_000_000
    """Roughly, when it looks ahead. Budgets are counted in moves, so that they repeat exactly."""
    has_bitboards = False
    """Whether its state is what a built-in network's `evaluator` reads."""
    shows_chance = True
    """Whether chance events, if there are any, come as turns of their own."""

    # Shortcuts. Each gives what the general code would work out by stepping, but far sooner.
    state_after: Callable[[Tensor], State] | None = None
    """From the moves of unfinished games, padded with -1, where players alternate and are paid only
    at the end."""
    winning_moves: Callable[[State], Tensor] | None = None
    """A mask of the moves that win at once, where no other move wins or loses anything."""
    random_playouts: Callable[[State, int], Tensor] | None = None
    """Seat 0's results if the games go on at random, from this seed."""
    play_through: Callable[[State, Tensor], tuple[Tensor, ...]] | None = None
    """As `SerialGame._play_all_through`."""

    def __init__(self, game: Game, device: torch.device) -> None:
        self.game, self.device, self.title = game, device, f"the game {game.name}"
        self.num_actions, self.max_moves = game.num_actions, game.max_moves
        self.hidden_information, self.max_payoff = game.has_hidden_information, game.payoff_scale
        if self.is_vectorized:
            self._start = self.init(1)
            self._first_move = self._a_first_move()

    def outcomes(self, state: State) -> tuple[Tensor, Tensor]:
        """The outcomes of the next chance events, and their probabilities, (games, any) each."""
        probabilities = self.chance(state)
        assert probabilities is not None
        numbers = torch.arange(probabilities.shape[1], device=self.device)
        return numbers.expand_as(probabilities), probabilities.double()

    def step_some(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        """`step`, but a game whose action is `NO_MOVE` stays as it is.

        A new game makes a move in its place, so that the batch keeps its size.
        """
        moving = actions != NO_MOVE
        running = where_rows(moving, state, self._start)
        after, payoffs, ended = self.step(running, actions.where(moving, self._first_move))
        return where_rows(moving, after, state), payoffs * moving, ended & moving

    def restart(self, state: State, which: Tensor, seeds: Tensor) -> State:
        """The games of a mask start anew. The seeds are for chance that a game does not show."""
        return where_rows(which, self._start, state)

    def copy(self, state: State) -> State:
        """A state that can be stepped without changing this one."""
        return state

    def keys(self, state: State) -> np.ndarray | None:
        """Bytes that are equal only for equal states, (games, any). `None` if that is unknown."""
        return np.concatenate(list(map(as_bytes, state)), 1) if self.is_vectorized else None

    def events(self, state: State) -> dict[str, Tensor]:
        """Masks of the finished games that ended in some way whose rate a run should log."""
        return {}

    def close(self) -> None:
        """End any processes that hold its boards."""

    def _a_first_move(self) -> Tensor:
        if self.game.has_chance and self.seat(self._start) == CHANCE:
            outcomes, probabilities = self.outcomes(self._start)
            return outcomes[:, probabilities.argmax()]
        return self.legal(self._start).long().argmax(1)


def as_bytes(column: Any) -> np.ndarray:
    rows = column.cpu().reshape(len(column), column[:1].numel()).contiguous()
    return rows.view(torch.uint8).numpy()
