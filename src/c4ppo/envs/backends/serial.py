"""A backend for libraries that play one game at a time. Its state is an array of their objects."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from c4ppo.games.batched import State
from c4ppo.games.game import NO_MOVE
from c4ppo.games.simulator import Simulator
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import running


class SerialGame(Simulator):
    """A subclass says what to do with one game, which is called a board."""

    is_vectorized = False

    @abstractmethod
    def new_board(self) -> Any: ...

    @abstractmethod
    def restarted_board(self, board: Any, seed: int) -> Any: ...

    @abstractmethod
    def copied_board(self, board: Any) -> Any: ...

    @abstractmethod
    def seat_on(self, board: Any) -> int: ...

    @abstractmethod
    def legal_on(self, board: Any) -> np.ndarray | list[int]:
        """A mask, or the numbers of the legal moves."""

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
        masks = np.zeros((len(state[0]), self.num_actions), bool)
        with running(self.title):
            for mask, board in zip(masks, state[0], strict=True):
                mask[self.legal_on(board)] = True
        return self._tensor(masks)

    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        chosen = actions.cpu().numpy()
        rows, results = np.flatnonzero(chosen != NO_MOVE), np.zeros((len(chosen), 2))
        if len(rows):
            with running(self.title):
                results[rows] = list(map(self.play_on, state[0][rows], chosen[rows].tolist()))
        return state, self._finite(results[:, 0], "a reward"), self._tensor(results[:, 1] > 0)

    step_some = step

    def observe(self, state: State, seat: Tensor) -> Tensor:
        with running(self.title):
            views: Sequence[Any] = list(map(self.view_of, state[0], seat.tolist()))
            return self._finite(np.array(views, np.float32), "an observation").flatten(1)

    def _finite(self, numbers: np.ndarray, kind: str) -> Tensor:
        if np.isnan(numbers).any():
            raise InputError(f"{self.title} gave {kind} that is NaN")
        return self._tensor(numbers)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def as_state(boards: Iterable[Any]) -> State:
    return (np.fromiter(boards, object),)
