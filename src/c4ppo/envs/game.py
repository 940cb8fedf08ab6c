"""Which game is played, and what every backend must provide to play it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Protocol

from torch import Tensor

from c4ppo.envs.bitboard import CELLS, COLUMNS, ROWS
from c4ppo.errors import InputError
from c4ppo.storage import Tree

NO_MOVE = -1


@dataclass(frozen=True)
class Game:
    """A game for two players who take turns. Seat 0 moves first."""

    name: str
    openspiel_name: str | None
    """The OpenSpiel game with this board and these moves. A user's own game has none."""
    board_shape: tuple[int, ...]
    num_actions: int
    max_moves: int
    dominant_sequence: tuple[int, ...] = ()
    own_rules: bool = field(default=False, repr=False)
    """Whether a user's code decides the games: a game of their own, or ours in their wrapper."""
    factory: Callable[[], Any] | None = field(default=None, repr=False, compare=False)
    """Makes that user's environment. Files hold no code, so a game that was loaded has none."""

    @property
    def observation_size(self) -> int:
        return prod(self.board_shape) + 2

    def shares_board(self, other: "Game") -> bool:
        """Whether a network for one game can read the other: `c4` and `c4-dominant` do."""
        sizes = (self.board_shape, self.num_actions) == (other.board_shape, other.num_actions)
        return sizes and self.openspiel_name == other.openspiel_name

    def to_tree(self) -> Tree:
        return {name: value for name, value in vars(self).items() if name != "factory"}

    @classmethod
    def from_tree(cls, tree: Tree) -> "Game":
        return cls(
            tree["name"],
            tree["openspiel_name"],
            tuple(tree["board_shape"]),
            tree["num_actions"],
            tree["max_moves"],
            tuple(tree["dominant_sequence"]),
            tree.get("own_rules", tree["openspiel_name"] is None),
        )

    def __deepcopy__(self, _memo: object) -> "Game":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled without its factory, which may be a lambda."""
        return Game.from_tree, (self.to_tree(),)


CONNECT_FOUR = Game("c4", "connect_four", (3, ROWS, COLUMNS), COLUMNS, CELLS)
DOMINANT = replace(CONNECT_FOUR, name="c4-dominant", dominant_sequence=(1, 2, 6))


def require_connect_four(game: Game, who: str) -> None:
    if game != CONNECT_FOUR:
        raise InputError(f"{who} knows the rules of c4 only, not those of {game.name}")


class Boards(Protocol):
    """A backend: the bare rules for a batch of boards. `Env` adds everything else."""

    def restart(self, which: Tensor, moves: Tensor) -> None:
        """Put each board of the mask `which` where its row of `moves`, padded with -1, leads."""

    def play(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Make a legal move, or `NO_MOVE`, on each board.

        Returns:
            The mover's result (+1, 0 or -1), and whether this move ended the game.
        """

    def legal(self) -> Tensor:
        """The legal moves, (boards, actions). Meaningless once a game is over."""

    def observe(self, seat: Tensor) -> Tensor:
        """Each board as the given seat sees it, flat and in float32."""
