"""A run's mistake rate, in a game that offers solved positions. Nothing trains on those."""

from typing import TYPE_CHECKING

from c4ppo.agents.agent import Agent, require_agent
from c4ppo.evaluation.mistakes import MistakeMeter
from c4ppo.evaluation.solving import scored_positions
from c4ppo.games.game import Game
from c4ppo.support.compile_time import compile_time
from c4ppo.training.components.component import Component
from c4ppo.training.metrics import Metrics

if TYPE_CHECKING:
    from c4ppo.training.run import Run


class Mistakes(Component):
    name = "mistakes"

    def __init__(self, game: Game, agent: Agent) -> None:
        with compile_time.also():  # like kernels, the positions are solved once and kept on disk
            positions = scored_positions(game)
        self._rate_of = MistakeMeter(positions, agent)

    def after_rating(self, run: "Run") -> Metrics:
        league, of_learner = run.state.league, self._rate_of(run.state.agent)
        if not (league.result_is_mixture and (meta_game := league.archive.meta_game)):
            return {"eval/mistake_rate": of_learner}
        # The run's name stands for its mixture, so that is what `c4ppo eval` would measure.
        of_mixture = sum(
            weight * self._rate_of(require_agent(league.archive[name]))
            for name, weight in zip(meta_game.names, meta_game.weights, strict=True)
            if weight
        )
        return {"eval/mistake_rate": of_mixture, "eval/network_mistake_rate": of_learner}
