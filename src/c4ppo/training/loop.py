"""The training loop: pick opponents, collect, update, rate, log.

It calls the same `rollout` and `update_model` as a notebook does. What a long run needs around
them, such as its clock, its checkpoints and its other processes, is in `open_run.py`.
"""

from collections.abc import Generator
from functools import partial

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.lineup import Lineup
from c4ppo.collect.data import RolloutData
from c4ppo.collect.rollout import rollout
from c4ppo.ppo.stats import UpdateStats
from c4ppo.ppo.update import update_model
from c4ppo.training.metrics import Metrics, bonus_metrics, game_metrics, loss_metrics
from c4ppo.training.open_run import Run
from c4ppo.training.state import TrainingState


def training_loop(run: Run) -> Generator[Metrics, None, None]:
    """Train to the end, and yield each update's metrics."""
    state = run.state
    while not state.is_finished:
        with state.next_update():
            opponents = state.league.lineup()

            played, counts = state.actor.collect(state.agent, partial(_play, state, opponents))
            data = state.parts.with_bonus(played)
            state.replay.remember(played)

            stats = _update(state, data)
            metrics = loss_metrics(stats) | game_metrics(played, counts, state.agent.game)
            metrics |= bonus_metrics(played, data) | run.finish_update(data, stats)

            if state.is_finished or state.league.is_due(state.clock.updates):
                metrics |= run.rate_learner()
        yield from run.log(metrics)


def _play(state: TrainingState, opponents: Lineup, agent: Agent) -> RolloutData:
    steps, game = state.config.num_steps, state.env.game
    # With hidden information a rollout can't bootstrap well, so short games are played whole.
    plays_whole_games = game.has_hidden_information and game.max_moves <= steps
    return rollout(
        state.env,
        agent,
        opponents,
        num_steps=None if plays_whole_games else steps,
        with_moves=state.needs_moves,
    )


def _update(state: TrainingState, data: RolloutData) -> UpdateStats:
    with state.training():
        return update_model(
            state.agent,
            state.optimizer,
            data,
            references=state.league.references(),
            extra_loss=state.extra_losses(),
            teacher=state.teacher,
            generator=state.shuffler(),
            ranks=state.ranks,
            **state.ppo_settings(),
        )
