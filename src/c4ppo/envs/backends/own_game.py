"""A user's `BatchedGame` as a backend. An error in their code is reported as theirs."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from c4ppo.games.batched import BatchedGame, State
from c4ppo.games.game import Game
from c4ppo.games.simulator import Simulator
from c4ppo.support.own_code import running


class OwnGame(Simulator):
    def __init__(self, game: Game, rules: BatchedGame, device: torch.device) -> None:
        self._rules = rules
        self._named_tuple: Any = getattr(type(rules.init(1)), "_make", None) and type(rules.init(1))
        super().__init__(game, device)

    def init(self, count: int) -> State:
        with self._running():
            return tuple(column.to(self.device) for column in self._rules.init(count))

    def seat(self, state: State) -> Tensor:
        with self._running():
            return self._rules.seat(self._as_given(state)).long()

    def legal(self, state: State) -> Tensor:
        with self._running():
            return self._rules.legal(self._as_given(state))

    def chance(self, state: State) -> Tensor | None:
        with self._running():
            return self._rules.chance(self._as_given(state))

    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        with self._running():
            after, payoffs, ended = self._rules.step(self._as_given(state), actions)
        return tuple(after), payoffs.float(), ended

    def observe(self, state: State, seat: Tensor) -> Tensor:
        with self._running():
            return self._rules.observe(self._as_given(state), seat).reshape(len(seat), -1).float()

    def render(self, state: State) -> str | None:
        with self._running():
            return self._rules.render(self._as_given(state))

    def render_view(self, state: State, seat: int) -> str | None:
        with self._running():
            return self._rules.render_view(self._as_given(state), seat)

    def move_name(self, state: State, action: int) -> str:
        with self._running():
            return str(self._rules.move_name(self._as_given(state), action))

    def _as_given(self, state: State) -> State:
        return self._named_tuple(*state) if self._named_tuple else state

    def _running(self) -> AbstractContextManager[None]:
        return nullcontext() if torch.compiler.is_compiling() else running(self.title)
