"""A `BoardGame` as a `BatchedGame`. Its state is the boards, who is to move, and which are over."""

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.batched import State
from c4ppo.games.board.looks import Piece, as_text, pieces_on
from c4ppo.games.board.rules import rules_of
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.simulator import Simulator
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import running


class BoardSimulator(Simulator):
    is_traceable = False

    def __init__(self, game: Game, device: torch.device) -> None:
        assert game.board and game.factory
        self._board, self.rules = game.board, rules_of(game.factory, game.is_compiled)
        self.holds_the_lock = not game.is_compiled
        self.moves_a_second = 400_000 if game.is_compiled else 10_000
        super().__init__(game, device)

    def init(self, count: int) -> State:
        return self._tensors(self.rules.start(count), np.zeros(count, int), np.zeros(count, bool))

    def from_observations(self, obs: Tensor) -> State:
        """Of running games, as their movers see them."""
        seats = obs[:, -1].long()
        return self._board.from_observations(obs[:, :-2]), seats, torch.zeros_like(seats).bool()

    def seat(self, state: State) -> Tensor:
        return state[1]

    def legal(self, state: State) -> Tensor:
        boards, seats, over = _arrays(state)
        masks = np.zeros((len(boards), self.num_actions), bool)
        masks[~over] = self.rules.legal(boards[~over], seats[~over])
        return self._tensors(masks)[0]

    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        boards, seats, over, moves = (array.copy() for array in _arrays((*state, actions)))
        rows, payoffs = np.flatnonzero(moves != NO_MOVE), np.zeros(len(moves), np.float32)
        after = self.rules.step(boards[rows], seats[rows], moves[rows])
        self._check(after.boards, after.results)
        payoffs[rows] = np.nan_to_num(after.results) * (1 - 2 * seats[rows])
        boards[rows], seats[rows], over[rows] = after.boards, after.seats, ~np.isnan(after.results)
        paid, ended = self._tensors(payoffs, over & (moves != NO_MOVE))
        return self._tensors(boards, seats, over), paid, ended

    step_some = step

    def observe(self, state: State, seat: Tensor) -> Tensor:
        return self._board.observe(state[0])

    def pieces(self, state: State) -> list[list[Piece]]:
        return pieces_on(_arrays(state)[0], self.rules.game, self._board)

    def render(self, state: State) -> str:
        return as_text(self.pieces(state), is_hexagonal=self.rules.game.hexagonal)

    def move_name(self, state: State, action: int) -> str:
        boards, seats, _ = _arrays(state)
        with running(self.title):
            board = self.rules.shaped(boards)[0]
            return str(self.rules.game.move_name(board, int(seats[0]), action))

    def _check(self, boards: np.ndarray, results: np.ndarray) -> None:
        if (value := self._board.first_stranger(boards)) is not None:
            raise InputError(
                f"a cell of {self.game.name} holds {value}, which no trial game has shown, so the "
                f"network can't see it: list all such values, as in cell_values = [{value}], and "
                "start a new run"
            )
        if len(too_much := results[abs(results) > self.max_payoff]):
            raise InputError(
                f"{self.game.name}.result gave {too_much[0]:g}: give 1, 0 or -1, or set max_payoff"
            )

    def _tensors(self, *arrays: np.ndarray) -> tuple[Tensor, ...]:
        return tuple(torch.from_numpy(array).to(self.device) for array in arrays)


def _arrays(state: State) -> list[np.ndarray]:
    return [column.cpu().numpy() for column in state]
