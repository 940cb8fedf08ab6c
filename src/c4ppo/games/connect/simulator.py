"""Connect Four as a `BatchedGame`, on bitboards."""

from functools import partial

import torch
from torch import Tensor

from c4ppo.games.batched import State
from c4ppo.games.connect import batches, bitboard
from c4ppo.games.connect.bitboard import Board
from c4ppo.games.connect.playouts import boards_after, random_playouts
from c4ppo.games.connect.rules import Rules
from c4ppo.games.game import Game
from c4ppo.games.simulator import Simulator
from c4ppo.support import devices
from c4ppo.support.kernels import can_compile

_MANY_GAMES = 1024
"""Fewer are not worth loading a kernel for."""


def _state_after(rules: Rules, games: Tensor) -> Board:
    is_worth_it = len(games) >= _MANY_GAMES and not devices.on_accelerator(games) and can_compile()
    return boards_after(rules, games) if is_worth_it else batches.from_moves(rules, games)


class ConnectFour(Simulator):
    """Its state is a `Board`."""

    has_bitboards = True

    def __init__(self, game: Game, rules: Rules, device: torch.device) -> None:
        self.rules = rules
        # Bound methods here would make a cycle, and leave tensors to the garbage collector.
        self.state_after = partial(_state_after, rules)
        self.winning_moves = lambda state: batches.winning_moves(rules, Board(*state))
        self.random_playouts = lambda state, seed: random_playouts(rules, Board(*state), seed)
        super().__init__(game, device)

    def init(self, count: int) -> State:
        return torch.zeros(3, count, dtype=torch.long, device=self.device).unbind()

    def seat(self, state: State) -> Tensor:
        return Board(*state).seat

    def legal(self, state: State) -> Tensor:
        return batches.legal_moves(self.rules, Board(*state))

    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        after = bitboard.play(self.rules, Board(*state), actions)
        won = bitboard.wins(self.rules, after)
        return after, won.float(), won | bitboard.is_full(self.rules, after)

    def observe(self, state: State, seat: Tensor) -> Tensor:
        return batches.to_observations(self.rules, Board(*state))  # the same for both seats
