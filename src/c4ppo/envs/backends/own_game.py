"""A user's `BatchedGame` as a backend. An error in their code is reported as theirs."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from c4ppo.games.batched import BatchedGame, State
from c4ppo.games.game import Game
from c4ppo.games.simulator import Simulator
from c4ppo.support.own_code import running


class OwnGame(Simulator):
    def __init__(self, game: Game, rules: BatchedGame, device: torch.device) -> None:
        self._rules, kind = rules, type(rules.init(1))
        self._named_tuple = kind if hasattr(kind, "_fields") else None
        super().__init__(game, device)

    def init(self, count: int) -> State:
        with running(self.title):
            return tuple(column.to(self.device) for column in self._rules.init(count))

    def seat(self, state: State) -> Tensor:
        return self._call("seat", state).long()

    def legal(self, state: State) -> Tensor:
        return self._call("legal", state)

    def chance(self, state: State) -> Tensor | None:
        return self._call("chance", state)

    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        after, payoffs, ended = self._call("step", state, actions)
        return tuple(after), payoffs.float(), ended

    def observe(self, state: State, seat: Tensor) -> Tensor:
        return self._call("observe", state, seat).flatten(1).float()

    def render(self, state: State) -> str | None:
        return self._call("render", state)

    def render_view(self, state: State, seat: int) -> str | None:
        return self._call("render_view", state, seat)

    def move_name(self, state: State, action: int) -> str:
        return str(self._call("move_name", state, action))

    def _call(self, method: str, state: State, *more: Any) -> Any:
        """The user's method, with the kind of tuple that their `init` gives."""
        state = self._named_tuple(*state) if self._named_tuple else state
        with nullcontext() if torch.compiler.is_compiling() else running(self.title):
            return getattr(self._rules, method)(state, *more)
