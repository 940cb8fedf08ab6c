"""`Objective`: what an update minimizes. `clipped.py` has the one that is PPO."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Prediction

Columns = dict[str, Tensor]
"""Tensors by name, each with one row for each move."""
Terms = dict[str, Tensor]
"""A minibatch's loss, its parts and its diagnostics, by name."""


class Objective:
    """A rule for learning. Subclass it, and pass it as `objective` or as `extra_loss`.

    All rewards and values that it is given are in shares of the game's largest payoff.
    """

    needs_moves: bool = False
    """Set it, and a run's rollouts have `moves`: how each position came about."""
    is_traceable = False
    """Whether `loss` is only tensor operations on its arguments, and reads no `obs`."""

    def prepare(self, data: RolloutData, agent: Any) -> Mapping[str, Tensor] | None:
        """Optional: more columns for `loss`. It is called once an update, with no gradients.

        `data` is the rollout, with its `advantages` and `returns`. A mask called `trainable`
        chooses the rows to train on, and one called `policy_rows` says that `loss` needs the
        policy's gradient only in those. In a run, a third parameter `archive` gets the league's.
        """
        return None

    def loss(self, batch: Columns, prediction: Prediction) -> Tensor | Mapping[str, Tensor]:
        """A number to minimize for one minibatch, or a dict of numbers, which are logged and added.

        If the dict has the key `loss`, that alone is minimized. `batch` has the minibatch's rows of
        what `prepare` gave, and of `obs`, `actions`, `action_masks`, `logprobs`, `values`,
        `advantages` and `returns`. `prediction` is the agent's for those rows, with gradients.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method loss(batch, prediction)")
