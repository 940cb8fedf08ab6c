"""`Component`: something that takes part in a run, with a state of its own."""

from typing import TYPE_CHECKING

from c4ppo.collect.data import RolloutData
from c4ppo.ppo.objective import Objective
from c4ppo.support.storage import StateDict
from c4ppo.training.metrics import Metrics

if TYPE_CHECKING:
    from c4ppo.training.run import Run


class Component:
    """The loop makes these calls in this order. A subclass has only those that it needs.

    Under `torchrun`, each rank has its own components, and saves their state.
    """

    name: str
    """Its state is under this name in a checkpoint."""
    needs_moves = False
    """Whether rollouts must record how each position came about."""

    def before_update(self, run: "Run") -> None:
        """Before the games are played."""

    def after_rollout(self, run: "Run", data: RolloutData) -> RolloutData:
        """Returns the rollout to learn from."""
        return data

    def objectives(self, run: "Run", data: RolloutData) -> list[Objective]:
        """Those to add to this update's own."""
        return []

    def after_update(self, run: "Run") -> Metrics:
        """Once the clock has advanced."""
        return {}

    def after_rating(self, run: "Run") -> Metrics:
        """Only on rank 0, which then shares the league with the others."""
        return {}

    def wants_checkpoint(self, run: "Run") -> bool:
        """Whether to save the run before the next update, even if that is not due."""
        return False

    def state_dict(self) -> StateDict:
        return {}

    def load_state_dict(self, state: StateDict) -> None:
        """It gets what `state_dict` gave, unless that was empty."""
