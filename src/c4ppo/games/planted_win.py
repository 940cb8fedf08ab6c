"""A planted win: a thin layer over a game's rules, to see whether training finds a rare win."""

from collections.abc import Sequence

import torch
from torch import Tensor

from c4ppo.games.batched import State
from c4ppo.games.game import NO_MOVE
from c4ppo.games.simulator import Simulator


class PlantedWin(Simulator):
    """The first player also wins by making the moves of a sequence one after the other.

    The state is that of the plain game, and then the first player's latest moves.
    """

    def __init__(self, plain: Simulator, sequence: Sequence[int]) -> None:
        self._plain, self._sequence = plain, torch.tensor(sequence, device=plain.device)
        self.is_vectorized, self.moves_a_second = plain.is_vectorized, plain.moves_a_second
        self.state_after = self._state_after if plain.state_after else None
        super().__init__(plain.game, plain.device)

    def init(self, count: int) -> State:
        return *self._plain.init(count), self._no_moves(count)

    def seat(self, state: State) -> Tensor:
        return self._plain.seat(state[:-1])

    def legal(self, state: State) -> Tensor:
        return self._plain.legal(state[:-1])

    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        is_first = (self.seat(state) == 0) & (actions != NO_MOVE)
        shifted = torch.cat([state[-1][:, 1:], actions[:, None]], 1)
        latest = shifted.where(is_first[:, None], state[-1])
        after, payoffs, ended = self._plain.step_some(state[:-1], actions)
        completes = is_first & (latest == self._sequence).all(1)
        return (*after, latest), payoffs.masked_fill(completes, 1), ended | completes

    step_some = step

    def observe(self, state: State, seat: Tensor) -> Tensor:
        return self._plain.observe(state[:-1], seat)

    def restart(self, state: State, which: Tensor, seeds: Tensor) -> State:
        latest = state[-1].masked_fill(which[:, None], NO_MOVE)
        return *self._plain.restart(state[:-1], which, seeds), latest

    def copy(self, state: State) -> State:
        return *self._plain.copy(state[:-1]), state[-1]

    def events(self, state: State) -> dict[str, Tensor]:
        return {"dominant": (state[-1] == self._sequence).all(1)}

    def _state_after(self, games: Tensor) -> State:
        assert self._plain.state_after
        own = torch.cat([self._no_moves(len(games)), games[:, 0::2]], 1)
        made = (own != NO_MOVE).sum(1, keepdim=True)
        latest = own.gather(1, made + torch.arange(len(self._sequence), device=self.device))
        return *self._plain.state_after(games), latest

    def _no_moves(self, count: int) -> Tensor:
        return self._sequence.new_full((count, len(self._sequence)), NO_MOVE)
