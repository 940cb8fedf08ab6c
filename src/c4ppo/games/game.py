"""`Game`: which game is played, and what it can offer to training beside its rules."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import isqrt, prod
from typing import Any

from torch import Tensor

from c4ppo.games.board.board import Board
from c4ppo.games.extras import NO_EXTRAS, Extras
from c4ppo.support.errors import InputError
from c4ppo.support.storage import StateDict

NO_MOVE = -1
"""Pads a sequence of moves, and passes on a board whose game is over."""
SEATS = ("first", "second")
UNDECLARED_CHANCE = (
    'trial games can\'t show that it has no chance. If it has none, set metadata["has_chance"] = '
    "False"
)
_FEW_PLANES = 4
_NOT_STORED = (
    *("factory", "may_have_chance", "pays_in_last", "summary"),
    *("symmetries", "board", "is_compiled"),
)
"""These belong to a user's code, and are found again when it is passed again."""


@dataclass(frozen=True)
class Game:
    """A zero-sum game for two, who move one at a time. Seat 0 moves first, unless chance decides.

    This describes a game, and is stored with weights. A `Simulator` runs its rules.
    """

    name: str
    openspiel_name: str | None
    """The OpenSpiel game with this board and these moves. A user's own game has none."""
    board_shape: tuple[int, ...]
    num_actions: int
    max_moves: int = field(compare=False)
    """A game that reaches this length ends there, as a draw."""
    own_rules: bool = field(default=False, repr=False)
    """Whether a user's code decides the games: a game of their own, or ours in their wrapper."""
    factory: Callable[[], Any] | None = field(default=None, repr=False, compare=False)
    """Makes that user's environment. Files hold no code, so a game that was loaded has none."""
    is_batched: bool = field(default=False, repr=False, compare=False)
    """Whether that code is a `BatchedGame`, which declares its facts, and not PettingZoo's."""
    is_openspiel_class: bool = field(default=False, repr=False, compare=False)
    """Whether that code is a subclass of OpenSpiel's `Game`."""
    action_parts: tuple[int, ...] = field(default=(), repr=False)
    """The sizes of a `MultiDiscrete` action. An action is then one index into their product."""
    source: str | None = field(default=None, repr=False, compare=False)
    """Where `factory` is defined, as `FILE.py:NAME`. It serves messages, and is never loaded."""
    has_chance: bool = field(default=False, repr=False, compare=False)
    may_have_chance: bool = field(default=False, repr=False, compare=False)
    """Whether only trial games say that it has none. They can miss a rare event."""
    repeats: bool = field(default=True, repr=False, compare=False)
    """Whether a seed and the moves decide a game."""
    has_hidden_information: bool = field(default=False, repr=False, compare=False)
    payoff_scale: float = field(default=1.0, repr=False, compare=False)
    """The most that a player can win. In a user's PettingZoo game, as far as trial games show."""
    names_winner: bool = field(default=False, repr=False, compare=False)
    """Whether a user's last rewards, where they do not sum to 0, only say who has won."""
    pays_in_last: bool = field(default=False, repr=False, compare=False)
    """Whether a user's rewards are read from PettingZoo's `last()`, and not from `rewards`."""
    summary: str = field(default="", repr=False, compare=False)
    """What was inferred about a user's game, and how to overrule it."""
    symmetries: str | None = field(default=None, repr=False, compare=False)
    """Those that a user's game declares."""
    board: Board | None = field(default=None, repr=False, compare=False)
    """If `factory` makes a `BoardGame`, what its board can hold."""
    is_compiled: bool = field(default=False, repr=False, compare=False)
    """Whether Numba runs that game's rules."""

    @property
    def observation_size(self) -> int:
        return prod(self.board_shape) + 2

    @property
    def logits_of_a_network(self) -> int:
        """With a `MultiDiscrete` action, those of its parts end to end."""
        return sum(self.action_parts) or self.num_actions

    @property
    def single_observation_space(self) -> Any:
        from gymnasium.spaces import Box

        low, high = (0, 1) if self.has_columns else (-math.inf, math.inf)
        return Box(low, high, (self.observation_size,))

    @property
    def single_action_space(self) -> Any:
        from gymnasium.spaces import Discrete, MultiDiscrete

        return (
            MultiDiscrete(list(self.action_parts))
            if self.action_parts
            else Discrete(self.num_actions)
        )

    @property
    def is_pettingzoo(self) -> bool:
        """Whether its rules are a user's PettingZoo environment, which declares little."""
        return self.own_rules and not (self.is_batched or self.is_openspiel_class)

    @property
    def has_planes(self) -> bool:
        """Whether the board is a stack of planes, along an axis that can be told."""
        return self._planes_axis() is not None

    @property
    def planes_axis(self) -> int:
        """Which axis of a board of planes counts the planes: 0, or 2 as in PettingZoo's games."""
        if len(self.board_shape) != 3:
            raise InputError(f"{self.name} has no planes: its board's shape is {self.board_shape}")
        if (axis := self._planes_axis()) is None:
            raise InputError(
                f"the board of {self.name} has the shape {self.board_shape}, so its planes may "
                "come first or last: use mlp, or a network of your own"
            )
        return axis

    @property
    def has_grid(self) -> bool:
        """Whether its observation is planes of rows and columns, or one such of a user's."""
        return (
            self.has_planes or self._is_gomoku or (self.is_batched and len(self.board_shape) == 2)
        )

    @property
    def _is_gomoku(self) -> bool:
        """OpenSpiel's has its square planes flat."""
        is_square = isqrt(self.num_actions) ** 2 == self.num_actions
        return (
            str(self.openspiel_name).startswith("gomoku") and is_square and "dims" not in self.name
        )

    @property
    def grid_shape(self) -> tuple[int, int, int]:
        """Its planes, rows and columns."""
        if self._is_gomoku:
            return self.board_shape[0], isqrt(self.num_actions), isqrt(self.num_actions)
        sides = list(self.board_shape)
        planes = 1 if len(sides) == 2 else sides.pop(self.planes_axis)
        return planes, sides[0], sides[1]

    def planes_in(self, obs: Tensor) -> Tensor:
        """The boards of these observations, (batch, planes, cells)."""
        planes, boards = self.grid_shape[0], obs[:, :-2]
        if len(self.board_shape) == 3 and self.planes_axis:
            return boards.unflatten(1, (-1, planes)).transpose(1, 2)
        return boards.unflatten(1, (planes, -1))

    def _planes_axis(self) -> int | None:
        if len(self.board_shape) != 3:
            return None
        first, middle, last = self.board_shape
        if not self.is_pettingzoo or self.openspiel_name or first != middle == last:
            return 0
        if first == middle:  # the two equal sides are a square board's
            return 2
        if min(first, last) <= _FEW_PLANES:
            return 0 if first < last else 2
        return None

    def shares_board(self, other: "Game") -> bool:
        """Whether a network for one game can read the other: `c4` and `c4-dominant` do."""
        sizes = (self.board_shape, self.num_actions) == (other.board_shape, other.num_actions)
        return sizes and self.openspiel_name == other.openspiel_name

    def write_moves(self, moves: Iterable[int]) -> str:
        return write_moves(moves, self.num_actions)

    def to_tree(self) -> StateDict:
        stored = {name: value for name, value in vars(self).items() if name not in _NOT_STORED}
        stored["hides"] = stored.pop("has_hidden_information")  # its name in files
        return stored

    def __deepcopy__(self, _memo: object) -> "Game":
        return self

    def __getstate__(self) -> StateDict:
        """Pickled without its factory, which may be a lambda."""
        return vars(self) | {"factory": None}

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that choose this game."""
        return {"env_id": self.name}

    @property
    def allows_openings(self) -> bool:
        """Whether its games may start with random moves, or from any position that moves name."""
        return not (self.has_chance or self.has_hidden_information)

    @property
    def has_columns(self) -> bool:
        """Whether it is played on a board of Connect Four that c4ppo can read and draw."""
        return False

    @property
    def is_in_openspiel(self) -> bool:
        """Whether OpenSpiel's game of `openspiel_name` has exactly these rules."""
        return not self.own_rules

    @property
    def extras(self) -> Extras:
        """What it offers beyond its rules."""
        return NO_EXTRAS

    def legal_moves_in(self, obs: Tensor) -> Tensor:
        """What the observations themselves show of the legal moves."""
        return obs.new_ones(obs.shape[0], self.num_actions).bool()

    def require_foresight(self, who: str, *, weighs_chance: bool = False) -> None:
        """Refuse to look ahead where that would show a secret, or would meet chance unprepared."""
        if self.has_hidden_information:
            raise InputError(f"{who} would see what {self.name} hides from a player")
        if self.has_chance and not weighs_chance:
            raise InputError(f"{who} can't weigh the chance events of {self.name}, unlike mcts")

    def require_provable(self) -> None:
        self.require_foresight("a proof")
        if self.may_have_chance:
            raise InputError(f"{self.name} can't be proven, since {UNDECLARED_CHANCE}")


def write_moves(moves: Iterable[int], num_actions: int) -> str:
    """Counted from 1, and with spaces only in games where a move can have two digits."""
    return ("" if num_actions < 10 else " ").join(str(m + 1) for m in moves if m != NO_MOVE)


def check_seat(seat: object) -> None:
    if seat not in SEATS:
        raise InputError(f"seat must be first or second, not {seat!r}")
