"""A `BoardGame`'s rules on batches of boards: compiled if they can be, and else as plain Python."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from c4ppo.games.board import compiler
from c4ppo.games.board.board_game import BoardGame
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import running


class Stepped(NamedTuple):
    boards: np.ndarray
    seats: np.ndarray
    results: np.ndarray
    """Seat 0's payoffs, and NaN where a game goes on."""


def _find_moves(rules: Any, boards: np.ndarray, seats: np.ndarray, masks: np.ndarray) -> None:
    for row in range(len(boards)):
        for move in rules.moves(boards[row], int(seats[row])):
            if not 0 <= move < masks.shape[1]:
                raise ValueError("moves gave a move that is not from 0 to num_actions - 1")
            masks[row, move] = True


def _make_moves(
    rules: Any, boards: np.ndarray, seats: np.ndarray, moves: np.ndarray, results: np.ndarray
) -> None:
    for row in range(len(boards)):
        seat = rules.play(boards[row], int(seats[row]), int(moves[row]))
        if seat != 0 and seat != 1:
            raise ValueError("play must return who moves next, 0 or 1")
        seats[row] = seat
        result = rules.result(boards[row], int(seat))
        if result is not None:
            results[row] = result
            if np.isnan(results[row]):
                raise ValueError("result gave NaN")


class Rules:
    """Its boards are flat rows of int8. The user's methods get copies, shaped like their own."""

    def __init__(self, game: BoardGame, *, is_compiled: bool) -> None:
        self.game, self.title = game, f"the game {type(game).__name__}"
        self._stand_in = compiler.stand_in(game) if is_compiled else None
        with running(self.title):
            self._start = game.start()

    def start(self, count: int) -> np.ndarray:
        return np.tile(self._start.astype(np.int8).ravel(), (count, 1))

    def legal(self, boards: np.ndarray, seats: np.ndarray) -> np.ndarray:
        def arguments() -> tuple[np.ndarray, ...]:
            masks = np.zeros((len(boards), self.game.num_actions), bool)
            return self.shaped(boards), seats.astype(np.int64), masks

        return self._run(_find_moves, arguments)[-1]

    def step(self, boards: np.ndarray, seats: np.ndarray, moves: np.ndarray) -> Stepped:
        def arguments() -> tuple[np.ndarray, ...]:
            results = np.full(len(boards), np.nan)
            return self.shaped(boards), seats.astype(np.int64), moves.astype(np.int64), results

        after, seats, _, results = self._run(_make_moves, arguments)
        if after.dtype != np.int8 and after.size and not -128 <= after.min() <= after.max() <= 127:
            raise InputError(f"{self.title} put a value on its board that is not from -128 to 127")
        return Stepped(after.astype(np.int8, copy=False).reshape(boards.shape), seats, results)

    def shaped(self, boards: np.ndarray) -> np.ndarray:
        return boards.astype(self._start.dtype, order="C").reshape(-1, *self._start.shape)

    def _run(
        self, function: Callable[..., None], make_arguments: Callable[[], tuple[np.ndarray, ...]]
    ) -> tuple[np.ndarray, ...]:
        """It returns the arguments, which the function has filled in."""
        failure = None
        if self._stand_in:
            try:
                compiler.compiled(function)(self._stand_in, *(arguments := make_arguments()))
            except Exception as error:  # it knows no line, so Python is to meet it again
                failure = error
            else:
                return arguments
        with running(self.title):
            function(self.game, *(arguments := make_arguments()))
            if failure:
                raise failure
        return arguments


@lru_cache(maxsize=32)
def rules_of(factory: Callable[[], BoardGame], is_compiled: bool) -> Rules:
    """So that a process compiles each game once."""
    return Rules(factory(), is_compiled=is_compiled)
