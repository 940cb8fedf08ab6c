"""Playing a few random games of a user's `BatchedGame`, to name a mistake before any training."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import torch
from pydantic import BaseModel, Field, StrictBool, ValidationError
from torch import Tensor

from c4ppo.games.batched import CHANCE, BatchedGame, State
from c4ppo.games.game import Game, write_moves
from c4ppo.games.grid import SymmetryName
from c4ppo.games.multi_discrete import MAX_COMBINATIONS
from c4ppo.games.rule_checks import final_payoffs
from c4ppo.games.simulator import select_rows
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded

_GAMES, _MOST_STEPS = 61, 150
"""An odd number of games, so that no side of a board is likely to pass for it."""
_INTEGERS = torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8


class Declared(BaseModel):
    num_actions: Annotated[int, Field(ge=1, le=MAX_COMBINATIONS)]
    max_moves: Annotated[int, Field(ge=1, le=30_000)]
    hidden_information: StrictBool
    max_payoff: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    symmetries: SymmetryName | None


Facts = TypeVar("Facts", bound=Declared)


def declared_by(rules: object, kind: type[Facts]) -> Facts:
    try:
        return kind.model_validate(rules, from_attributes=True)
    except ValidationError as error:
        name, first = type(rules).__name__, error.errors()[0]
        raise InputError(f"{name}.{first['loc'][0]}: {first['msg'].lower()}") from None


def describe(rules: BatchedGame) -> Game:
    """The `Game` that these rules declare, if they keep to it."""
    declared = declared_by(rules, Declared)
    return Game(
        type(rules).__name__,
        None,
        _Trial(rules, declared).play(),
        declared.num_actions,
        declared.max_moves,
        own_rules=True,
        is_batched=True,
        has_chance=_has_chance(rules),
        has_hidden_information=declared.hidden_information,
        payoff_scale=declared.max_payoff,
        symmetries=declared.symmetries,
    )


def _has_chance(rules: BatchedGame) -> bool:
    return type(rules).chance is not BatchedGame.chance


class _Trial:
    def __init__(self, rules: BatchedGame, declared: Declared) -> None:
        self._rules, self._declared, self._generator = rules, declared, seeded(0)
        self._kind: Any = tuple
        self._shape: tuple[int, ...] | None = None
        self._histories = torch.zeros(_GAMES, 0, dtype=torch.long)

    def play(self) -> tuple[int, ...]:
        """Returns the shape of an observation."""
        state = self._start()
        paid, lengths = torch.zeros(_GAMES), torch.zeros(_GAMES)
        while len(paid) and self._histories.shape[1] < _MOST_STEPS:
            seat = self._seat(state)
            self._observe(state, seat != CHANCE)
            actions = self._choose(state, seat)
            after, payoffs, over = self._step(state, actions)
            self._histories = torch.cat([self._histories, actions[:, None]], 1)
            paid, lengths = paid + payoffs * (1 - 2 * (seat == 1)), lengths + (seat != CHANCE)
            too_much = ~(paid.abs() <= self._declared.max_payoff * (1 + 1e-6))
            self._refuse_if(too_much, "step", "pays more than max_payoff, or NaN,")
            final_payoffs(paid[over], self._declared.max_payoff, type(self._rules).__name__)
            self._call("legal", after)  # these three are also asked about finished games
            self._call("seat", after)
            self._observe(after, over)
            rows = (~over & (lengths < self._declared.max_moves)).nonzero()[:, 0]
            state = self._kind(select_rows(after, rows))
            paid, lengths, self._histories = paid[rows], lengths[rows], self._histories[rows]
        if self._shape is None:
            raise self._fault("seat", "never gives a player a move")
        return self._shape

    def _start(self) -> State:
        state, single = self._rules.init(_GAMES), self._rules.init(1)
        is_tuple = isinstance(state, tuple) and all(isinstance(part, Tensor) for part in state)
        if not (is_tuple and state and all(part.shape[:1] == (_GAMES,) for part in state)):
            raise self._fault("init", "must return a tuple of tensors, each with `count` rows")
        self._kind = getattr(type(state), "_make", tuple)
        if not all((part == one).all() for part, one in zip(state, single, strict=True)):
            raise self._fault("init", "must give games that are all alike: deal through chance()")
        if (self._seat(state) == 1).any():
            raise self._fault("seat", "must be 0 in a new game, or -1 if chance comes first")
        return state

    def _seat(self, state: State) -> Tensor:
        seat = self._checked("seat", self._call("seat", state), (len(state[0]),), _INTEGERS).long()
        wrong = (seat > 1) | (seat < (CHANCE if _has_chance(self._rules) else 0))
        self._refuse_if(wrong, "seat", "must be 0 or 1, or -1 in a game with chance(), but is not")
        return seat

    def _observe(self, state: State, which: Tensor) -> None:
        if not which.any():
            return
        state = self._kind(select_rows(state, which.nonzero()[:, 0]))
        for seat in (0, 1):
            view = self._call("observe", state, torch.full((len(state[0]),), seat))
            self._shape = self._shape or tuple(getattr(view, "shape", ())[1:]) or (1,)
            self._checked("observe", view, (len(state[0]), *self._shape))
            if not view.isfinite().all():
                raise self._fault("observe", "gives a value that is not finite")

    def _choose(self, state: State, seat: Tensor) -> Tensor:
        shape = len(seat), self._declared.num_actions
        legal = self._checked("legal", self._call("legal", state), shape, [torch.bool])
        stuck = ~legal.any(1) & (seat != CHANCE)
        self._refuse_if(stuck, "legal", "has no move, though step has not ended the game,")
        actions = (legal + torch.rand(shape, generator=self._generator)).argmax(1)
        if len(drawn := (seat == CHANCE).nonzero()[:, 0]):
            chances = self._call("chance", self._kind(select_rows(state, drawn)))
            self._checked("chance", chances, (len(drawn), getattr(chances, "shape", [1])[-1]))
            if not ((chances >= 0).all() and ((chances.sum(1) - 1).abs() < 1e-4).all()):
                raise self._fault("chance", "must give probabilities that sum to 1 in each row")
            actions[drawn] = chances.float().multinomial(1, generator=self._generator)[:, 0]
        return actions

    def _step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        results = self._call("step", state, actions)
        is_whole = isinstance(results, tuple) and len(results) == 3
        if not (is_whole and isinstance(results[0], tuple) and len(results[0]) == len(state)):
            raise self._fault("step", "must return a state like init's, the payoffs and a mask")
        for index, (new, old) in enumerate(zip(results[0], state, strict=True)):
            self._checked(f"step, in part {index} of its state,", new, old.shape, [old.dtype])
        payoffs = self._checked("step, as its payoffs,", results[1], actions.shape)
        over = self._checked("step, as its third result,", results[2], actions.shape, [torch.bool])
        return self._kind(results[0]), payoffs, over

    def _call(self, method: str, state: State, *more: Tensor) -> Any:
        """Its result, if it leaves its arguments alone, and gives the last game the same alone."""
        function, before = getattr(self._rules, method), [part.clone() for part in (*state, *more)]
        result = function(state, *more)
        if not all(map(torch.equal, before, (*state, *more))):
            raise self._fault(method, "changes its arguments in place: clone a tensor first")
        alone = function(self._kind(part[-1:] for part in state), *(part[-1:] for part in more))
        for together, single in zip(_tensors_in(result), _tensors_in(alone), strict=False):
            if together.shape[:1] == (len(state[0]),) and not _are_close(together[-1:], single):
                raise self._fault(
                    method,
                    "gives a game another result when it is alone: it may not draw random "
                    "numbers, mix the rows of a batch, or squeeze a batch of one",
                )
        return result

    def _checked(
        self, method: str, result: Any, shape: Sequence[int], dtypes: Sequence[torch.dtype] = ()
    ) -> Tensor:
        wanted = f"a tensor {tuple(shape)}" + (f" of {dtypes[0]}" if dtypes else "")
        if not isinstance(result, Tensor):
            found = type(result).__name__
        elif result.shape != tuple(shape) or (dtypes and result.dtype not in dtypes):
            found = f"{tuple(result.shape)} of {result.dtype}"
        else:
            return result
        raise self._fault(method, f"must return {wanted} for {shape[0]} games, not {found}")

    def _refuse_if(self, games: Tensor, method: str, fault: str) -> None:
        if games.any():
            moves = write_moves(self._histories[games][0].tolist(), MAX_COMBINATIONS)
            where = f"after the moves {moves}" if moves else "at first"
            raise self._fault(method, f"{fault} {where}")

    def _fault(self, method: str, fault: str) -> InputError:
        return InputError(f"{type(self._rules).__name__}.{method} {fault}")


def _tensors_in(result: Any) -> list[Tensor]:
    if isinstance(result, tuple):
        return [tensor for part in result for tensor in _tensors_in(part)]
    return [result] if isinstance(result, Tensor) else []


def _are_close(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and one.double().allclose(other.double(), equal_nan=True)
