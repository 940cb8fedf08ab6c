"""PettingZoo environments as a backend. To look ahead, they are copied or else replayed."""

import random
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from pettingzoo import AECEnv

from c4ppo.envs.backends.parallel import in_turns
from c4ppo.envs.backends.pettingzoo import AecBoard
from c4ppo.envs.backends.serial import SerialGame
from c4ppo.games.batched import State
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError

_TRIAL_GAMES, _MOST_TRIAL_MOVES = 3, 60


class AecGame(SerialGame):
    moves_a_second = 5_000
    shows_chance = False

    def __init__(self, game: Game, new_env: Callable[[], AECEnv], device: torch.device) -> None:
        self._new_env, self._last_env = new_env, None
        super().__init__(game, device)

    def new_board(self) -> AecBoard:
        env = in_turns(self._new_env())
        if env.unwrapped is self._last_env:
            raise InputError("the function that makes your game must return a new one each time")
        self._last_env = env.unwrapped
        return AecBoard(env, self.game, seed=0)

    def restarted_board(self, board: AecBoard, seed: int) -> AecBoard:
        board.restart(seed)
        return board

    def copied_board(self, board: AecBoard) -> AecBoard:
        return board.deep_copy() if self.can_copy else self._replayed(board)

    def seat_on(self, board: AecBoard) -> int:
        return board.seat

    def masks_of(self, boards: Sequence[AecBoard]) -> np.ndarray:
        return np.array([board.legal() for board in boards], bool).reshape(-1, self.num_actions)

    def play_on(self, board: AecBoard, action: int) -> tuple[float, bool]:
        return board.play(action)

    def view_of(self, board: AecBoard, seat: int) -> np.ndarray:
        return board.observe(seat)

    def render(self, state: State) -> Any:
        return state[0][0].render()

    @cached_property
    def can_copy(self) -> bool:
        """Whether a deep copy goes on as the environment would, and leaves that alone.

        Not all do. With gymnasium's `EzPickle`, as in PettingZoo's own games, a copy starts anew.
        """
        choose = random.Random(0).choice
        for _ in range(_TRIAL_GAMES):
            board, is_over = self.new_board(), False
            while not is_over and len(board.moves) < _MOST_TRIAL_MOVES:
                action, before = int(choose(np.flatnonzero(board.legal()))), _seen_on(board)
                try:
                    twin = board.deep_copy()
                    twins_story = twin.play(action), _seen_on(twin)
                except Exception:  # it may hold a window, a file or a socket
                    return False
                if _seen_on(board) != before:
                    return False
                result = board.play(action)
                if twins_story != (result, _seen_on(board)):
                    return False
                is_over = result[1]
        return True

    def _replayed(self, board: AecBoard) -> AecBoard:
        twin = self.restarted_board(self.new_board(), board.seed)
        for action in board.moves:
            twin.play(action)
        return twin


def _seen_on(board: AecBoard) -> tuple[Any, ...]:
    return board.seat, board.legal().tobytes(), *(board.observe(s).tobytes() for s in (0, 1))
