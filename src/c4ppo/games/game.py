"""`Game`: which game is played, and what it can offer to training beside its rules."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

from torch import Tensor

from c4ppo.support.errors import InputError
from c4ppo.support.progress import Progress
from c4ppo.support.storage import Tree

NO_MOVE = -1
"""Pads a sequence of moves, and passes on a board whose game is over."""
SEATS = ("first", "second")
_FEW_PLANES = 4
_NOT_STORED = ("factory", "pays_in_last", "summary")
"""These belong to a user's code, and are found again when it is passed again."""


@dataclass(frozen=True)
class Game:
    """A zero-sum game for two, who move one at a time. Seat 0 moves first, unless chance decides.

    As it stands, it offers nothing. `connect/game.py` shows what a subclass can add.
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
    action_parts: tuple[int, ...] = field(default=(), repr=False)
    """The sizes of a `MultiDiscrete` action. An action is then one index into their product."""
    source: str | None = field(default=None, repr=False, compare=False)
    """Where `factory` is defined, as `FILE.py:NAME`. It serves messages, and is never loaded."""
    has_chance: bool = field(default=False, repr=False, compare=False)
    repeats: bool = field(default=True, repr=False, compare=False)
    """Whether a seed and the moves decide a game."""
    hides: bool = field(default=False, repr=False, compare=False)
    """Whether it has hidden information."""
    payoff_scale: float = field(default=1.0, repr=False, compare=False)
    """The most that a player can win. The learner works in shares of that."""
    names_winner: bool = field(default=False, repr=False, compare=False)
    """Whether a user's last rewards, where they do not sum to 0, only say who has won."""
    pays_in_last: bool = field(default=False, repr=False, compare=False)
    """Whether a user's rewards are read from PettingZoo's `last()`, and not from `rewards`."""
    summary: str = field(default="", repr=False, compare=False)
    """What was inferred about a user's game, and how to overrule it."""

    @property
    def observation_size(self) -> int:
        return prod(self.board_shape) + 2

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
    def planes_axis(self) -> int:
        """Which axis of a board of planes counts the planes: 0, or 2 as in PettingZoo's games."""
        if len(self.board_shape) != 3:
            raise InputError(f"{self.name} has no planes: its board's shape is {self.board_shape}")
        first, middle, last = self.board_shape
        if self.openspiel_name or first != middle == last:
            return 0
        if first == middle:  # the two equal sides are a square board's
            return 2
        if min(first, last) <= _FEW_PLANES:
            return 0 if first < last else 2
        raise InputError(
            f"the board of {self.name} has the shape {self.board_shape}, so its planes may come "
            "first or last: use mlp, or a network of your own"
        )

    def shares_board(self, other: "Game") -> bool:
        """Whether a network for one game can read the other: `c4` and `c4-dominant` do."""
        sizes = (self.board_shape, self.num_actions) == (other.board_shape, other.num_actions)
        return sizes and self.openspiel_name == other.openspiel_name

    def covering(self, payoff: float) -> "Game":
        """A user's game with a `payoff_scale` of at least this: trials may have missed the most."""
        is_larger = payoff > self.payoff_scale * (1 + 1e-4)  # more than rounding
        return replace(self, payoff_scale=payoff) if self.own_rules and is_larger else self

    def write_moves(self, moves: Iterable[int]) -> str:
        return write_moves(moves, self.num_actions)

    def to_tree(self) -> Tree:
        return {name: value for name, value in vars(self).items() if name not in _NOT_STORED}

    def __deepcopy__(self, _memo: object) -> "Game":
        return self

    def __getstate__(self) -> Tree:
        """Pickled without its factory, which may be a lambda."""
        return vars(self) | {"factory": None}

    # What a game can offer.

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that choose this game."""
        return {"env_id": self.name}

    @property
    def allows_openings(self) -> bool:
        """Whether its games may start with random moves, or from any position that moves name."""
        return not (self.has_chance or self.hides)

    @property
    def has_columns(self) -> bool:
        """Whether it is played on a board of Connect Four that c4ppo can read and draw."""
        return False

    @property
    def has_plain_rules(self) -> bool:
        """Whether c4ppo can look ahead in it, as `sensible_moves` and `new_walk` do."""
        return False

    def require_plain_rules(self, who: str) -> None:
        if not self.has_plain_rules:
            raise InputError(
                f"{who} knows the ordinary rules of Connect Four only, not {self.name}"
            )

    @property
    def yardsticks(self) -> tuple[str, ...]:
        """Cheap fixed players that every run meets, from the weakest up, so that runs compare."""
        return ("random",)

    def legal_moves_in(self, obs: Tensor) -> Tensor:
        """What the observations themselves show of the legal moves."""
        return obs.new_ones(obs.shape[0], self.num_actions).bool()

    def solved_positions(self) -> Any:
        """Positions with their exact scores, on which to count a player's mistakes; or `None`."""
        return None

    def sensible_moves(self, obs: Tensor) -> Tensor:
        """A mask of the moves that a short look ahead does not refute."""
        raise NotImplementedError

    def new_walk(self, seat: int) -> Any:
        """One through every game that a deterministic player can meet from this seat."""
        raise NotImplementedError

    def seats_that_need_not_lose(self) -> tuple[int, ...]:
        """All but one that is known to lose against perfect play."""
        return 0, 1

    def blunders(
        self, lost_games: Tensor, nodes: int, progress: Progress | None = None
    ) -> tuple[Tensor, Tensor]:
        """The positions in which these games were thrown away, and a mask of their best moves."""
        raise NotImplementedError

    def picture_html(self, moves: Tensor) -> str | None:
        """A few of a batch's games, for a notebook."""
        return None

    def animation(self, moves: Iterable[int]) -> bytes:
        """One game as a GIF, if it `has_columns`."""
        raise NotImplementedError


def write_moves(moves: Iterable[int], num_actions: int) -> str:
    """Counted from 1, and with spaces only in games where a move can have two digits."""
    return ("" if num_actions < 10 else " ").join(str(m + 1) for m in moves if m != NO_MOVE)
