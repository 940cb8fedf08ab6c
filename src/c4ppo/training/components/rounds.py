"""PSRO's rounds. `league/psro.py` has the rest of it."""

from typing import TYPE_CHECKING

from c4ppo.agents.agent import require_agent
from c4ppo.league.league import snapshot_name
from c4ppo.league.psro import PsroLeague
from c4ppo.support.seeding import derive_seed, globally_seeded
from c4ppo.training.components.component import Component
from c4ppo.training.new_agent import new_agent

if TYPE_CHECKING:
    from c4ppo.training.run import Run


class Rounds(Component):
    """A round starts from new weights, since the last one's policy is too certain to learn more."""

    name = "rounds"

    def before_update(self, run: "Run") -> None:
        state, league = run.state, run.state.league
        assert isinstance(league, PsroLeague)
        if not league.needs_new_learner(state.clock.updates):
            return
        if state.config.initial_weights:  # the archive has them, and their file may have changed
            first = require_agent(league.archive[snapshot_name(0)])
        else:
            with globally_seeded(derive_seed(state.config.seed, "weights", league.reviews)):
                first = new_agent(state.config, state.env)
        state.agent.network.load_state_dict(first.network.state_dict())
        state.optimizer.forget()
