"""Telling a run that has diverged from one that has had a bad step."""

from dataclasses import dataclass, field

from c4ppo.agents.agent import Agent
from c4ppo.ppo.stats import UpdateStats
from c4ppo.support.errors import DivergedError

PATIENCE = 3


@dataclass
class Health:
    suspects: list[str] = field(default_factory=list)
    """The names of the user's own parts, which an error suggests checking."""
    bad_updates: int = 0
    """How many in a row. While there are any, no checkpoint replaces the last good one."""

    def check(self, agent: Agent, stats: UpdateStats, moves: int, *, last: bool) -> None:
        # A sum is finite only if all its terms are, and it is far quicker than a test of each.
        finite, cause = all(weight.sum().isfinite() for weight in agent.parameters()), None
        if not finite:
            cause = "the weights are not finite"
        elif stats.skipped_steps > stats.steps:
            cause = "most gradients are not finite"
        elif stats.repaired_logits > moves:
            cause = "the logits are huge or not finite"
        self.bad_updates = self.bad_updates + 1 if cause else 0
        if cause and (last or not finite or self.bad_updates >= PATIENCE):
            check = f"check your {' and '.join(self.suspects)}, or " if self.suspects else ""
            raise DivergedError(
                f"training diverged: {cause}. The last good checkpoint is kept; "
                f"{check}start again with a lower learning_rate"
            )
