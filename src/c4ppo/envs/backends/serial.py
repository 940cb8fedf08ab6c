"""A backend for libraries that play one game at a time. Its state is an array of their objects."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from c4ppo.games.batched import State
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.simulator import Simulator
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import running


class SerialGame(Simulator):
    """A subclass says what to do with one game, which is called a board."""

    is_vectorized, holds_the_lock = False, True

    def __init__(self, game: Game, device: torch.device) -> None:
        self.play_through = self._play_all_through
        super().__init__(game, device)

    @abstractmethod
    def new_board(self) -> Any: ...

    @abstractmethod
    def restarted_board(self, board: Any, seed: int) -> Any: ...

    @abstractmethod
    def copied_board(self, board: Any) -> Any: ...

    @abstractmethod
    def seat_on(self, board: Any) -> int: ...

    @abstractmethod
    def masks_of(self, boards: Sequence[Any]) -> np.ndarray:
        """The legal moves, (boards, actions)."""

    @abstractmethod
    def play_on(self, board: Any, action: int) -> tuple[float, bool]:
        """What the move pays to the mover, and whether it ends the game."""

    @abstractmethod
    def view_of(self, board: Any, seat: int) -> ArrayLike: ...

    def init(self, count: int) -> State:
        with running(self.title):
            return as_state(self.new_board() for _ in range(count))

    def restart(self, state: State, which: Tensor, seeds: Tensor) -> State:
        boards, rows = state[0].copy(), which.nonzero()[:, 0].tolist()
        with running(self.title):
            for row, seed in zip(rows, seeds[which].tolist(), strict=True):
                boards[row] = self.restarted_board(boards[row], seed)
        return (boards,)

    def copy(self, state: State) -> State:
        with running(self.title):
            return as_state(map(self.copied_board, state[0]))

    def seat(self, state: State) -> Tensor:
        return self._tensor(np.fromiter(map(self.seat_on, state[0]), np.int64))

    def legal(self, state: State) -> Tensor:
        with running(self.title):
            return self._tensor(self.masks_of(state[0]))

    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        chosen = actions.cpu().numpy()
        rows, results = np.flatnonzero(chosen != NO_MOVE), np.zeros((len(chosen), 2))
        if len(rows):
            with running(self.title):
                results[rows] = list(map(self.play_on, state[0][rows], chosen[rows].tolist()))
        return state, self._finite(results[:, 0], "a reward"), self._tensor(results[:, 1] > 0)

    step_some = step

    def _play_all_through(self, state: State, histories: Tensor) -> tuple[Tensor, ...]:
        """Make each board's moves, padded with -1, in a game with no chance.

        Returns:
            For each: who is to move, the moves made, seat 0's payoff, and whether it is over.
        """
        with running(self.title):
            stories = list(map(self._play_through, state[0], histories.tolist()))
        seats, lengths, paid, over = np.array(stories, np.float64).T
        paid = self._finite(paid, "a reward")
        return (
            self._tensor(seats).long(),
            self._tensor(lengths).long(),
            paid,
            self._tensor(over > 0),
        )

    def _play_through(self, board: Any, moves: list[int]) -> tuple[int, int, float, bool]:
        seat, length, paid, is_over = self.seat_on(board), 0, 0.0, False
        for move in moves:
            if move == NO_MOVE or is_over:
                break
            payoff, is_over = self.play_on(board, move)
            paid, length = paid + (-payoff if seat else payoff), length + 1
            is_over = is_over or length >= self.max_moves
            seat = 1 - seat if is_over else self.seat_on(board)
        return seat, length, paid, is_over

    def observe(self, state: State, seat: Tensor) -> Tensor:
        with running(self.title):
            return self._finite(self.views_of(state[0], seat.tolist()), "an observation").flatten(1)

    def views_of(self, boards: Sequence[Any], seats: list[int]) -> np.ndarray:
        return np.array(list(map(self.view_of, boards, seats)), np.float32)

    def _finite(self, numbers: np.ndarray, kind: str) -> Tensor:
        if np.isnan(numbers).any():
            raise InputError(f"{self.title} gave {kind} that is NaN")
        return self._tensor(numbers)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def as_state(boards: Iterable[Any]) -> State:
    return (np.fromiter(boards, object),)
