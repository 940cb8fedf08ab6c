"""All that the collector and the update know of an environment, a policy and its opponents.

`Env`, `Agent` and `Lineup` are c4ppo's own ones. Tensors have one row for each board.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

if TYPE_CHECKING:
    from c4ppo.collect.seating import Seating

Function = TypeVar("Function", bound=Callable[..., Any])

LOOKAHEAD_VALUE = "lookahead_value"
"""An output of a network that looks a move ahead: the policy's mean of its moves' values. It is a
better estimate than the position's own value, so rollouts record it in that one's place."""


class Prediction(NamedTuple):
    """What a policy makes of a batch of positions."""

    log_probs: Tensor
    """(batch, actions), with all the probability on legal moves."""
    values: Tensor
    """The mover's expected payoff from here on, (batch,)."""
    raw_logits: Tensor
    """As the network gave them."""
    outputs: dict[str, Tensor]
    """Whatever else the network returns, by name."""

    @property
    def best_values(self) -> Tensor:
        return self.outputs.get(LOOKAHEAD_VALUE, self.values)

    def select(self, rows: Tensor) -> "Prediction":
        outputs = {name: output[rows] for name, output in self.outputs.items()}
        return Prediction(self.log_probs[rows], self.values[rows], self.raw_logits[rows], outputs)


class Policy(Protocol):
    """The learner: a torch module from features and a mask of legal moves to a `Prediction`."""

    payoff_scale: float
    """The largest payoff that it knows of. Its values are in the game's own units."""

    @property
    def temperature(self) -> float | None:
        """If its logits are its own values of the moves, what it divides those by."""

    @property
    def features(self) -> object:
        """Equal for two policies if `compute_features` gives them the same.

        If it has a method `to_observations`, which is its inverse, rollouts need not store those.
        """

    def compute_features(self, obs: Tensor) -> Tensor: ...

    def __call__(
        self, features: Tensor, action_mask: Tensor, policy_rows: Tensor | None = None
    ) -> Prediction:
        """Given a mask of `policy_rows`, the other rows need only their values."""

    def infer(self, features: Tensor, action_mask: Tensor) -> Prediction:
        """The same with no gradient."""

    def values_to_train(self, values: Tensor, opponent_id: Tensor) -> Tensor:
        """Its values as the update sees them: in shares of the largest payoff."""

    def in_eval_mode(self) -> AbstractContextManager[None]: ...

    def maybe_compiled(self, function: Function) -> Function: ...

    def parameters(self) -> Iterator[torch.nn.Parameter]: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any], /) -> Any: ...


class Turn(Protocol):
    """The positions of a batch of games, each from the side of its player to move."""

    action_mask: Tensor
    moves: Tensor

    @property
    def obs(self) -> Tensor: ...

    def features(self, agent: Any) -> Tensor: ...


class Step(NamedTuple):
    """What came of one move on each board."""

    results: Tensor
    """The mover's payoff, which the other player loses."""
    ended: Tensor
    """Whether the game ends here."""
    rates: dict[str, Tensor]
    """Ways to end that a run logs the rate of: 1 or 0 where a game counts, and else NaN."""


class Environment(Protocol):
    """A batch of games that step together. A finished one stays on its board until it restarts."""

    num_envs: int
    device: torch.device
    generator: torch.Generator
    seating: "Seating"
    resets: Tensor
    """How many games each board has started."""
    totals: Tensor
    """What each game has paid to seat 0."""

    @property
    def seat(self) -> Tensor: ...

    @property
    def over(self) -> Tensor: ...

    @property
    def hides_something(self) -> bool: ...

    @property
    def is_traceable(self) -> bool:
        """Whether `restart` and `play` may be compiled."""

    def reset(self) -> None: ...

    def prepare_restart(self) -> None:
        """The part of `restart` that can't be compiled. It comes first."""

    def restart(self) -> None:
        """Start new games in place of those that are over."""

    def turn(self) -> Turn: ...

    def choices(self, legal: Tensor) -> Tensor:
        """The moves that the learner may choose from, given the legal ones."""

    def play(self, actions: Tensor, resigns: Tensor) -> Step: ...

    def count(self, name: str, events: Tensor) -> None:
        """Add a mask's events to a running total."""


class Opponents(Protocol):
    """Players, of whom each new game draws one. `None` among them stands for self-play."""

    @property
    def players(self) -> Sequence[Any]: ...

    @property
    def weights(self) -> Sequence[float]: ...

    def ask(self, players: Mapping[int, Any], mover_ids: Tensor, turn: Any) -> Tensor:
        """On each board, the probabilities of the player with its id. All 0 means resigning."""
