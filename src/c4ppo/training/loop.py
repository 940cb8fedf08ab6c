"""The training loop: pick opponents, collect, update, rate, log.

It calls the same `rollout` and `update_model` as a notebook does. `state` holds the agent that is
being trained (the learner), its optimizer, its games and its league. `run` adds what a long run
needs around them, such as the clock, the checkpoints and the logs. Everything optional, such as
replay or a measure, is one of the `components`.
"""

from collections.abc import Generator
from functools import partial

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.lineup import Lineup
from c4ppo.collect.data import RolloutData
from c4ppo.learning.public import rollout, update_model
from c4ppo.ppo.stats import UpdateStats
from c4ppo.training.even_openings import most_even
from c4ppo.training.metrics import Metrics, game_metrics, loss_metrics
from c4ppo.training.run import Run
from c4ppo.training.state import TrainingState


def training_loop(run: Run) -> Generator[Metrics, None, None]:
    """Train to the end, and yield each update's metrics."""
    state, components = run.state, run.state.components
    while not state.is_finished:
        with run.next_update():  # sets the learning rate and the seeds
            for component in components:
                component.before_update(run)

            # Most games are self-play. The others are against earlier copies of the learner.
            # The actor calls `play`, and may start on the next rollout during this update.
            play_games = partial(play, state, state.league.lineup())
            data, counts = state.actor.collect(state.agent, play_games)
            metrics = game_metrics(data, counts, state.env, is_first=not state.clock.updates)
            for component in components:
                data = component.after_rollout(run, data)

            stats = _update(run, data)

            run.finish_update(data, stats)  # advances the clock
            metrics = loss_metrics(stats, is_ppo=state.config.objective is None) | metrics
            for component in components:
                metrics |= component.after_update(run)
            if run.is_rating_due():
                metrics |= run.rate_learner()
        yield from run.log(metrics)


def play(state: TrainingState, opponents: Lineup, agent: Agent) -> RolloutData:
    steps, game = state.config.num_steps, state.env.game
    if (candidates := state.config.opening_candidates) > 1:
        state.env.openings.refine = partial(most_even, candidates, agent)
    # With hidden information, one player's value can't stand in for the other's where a rollout
    # stops in mid-game. So a game that is short enough is always played to its end.
    plays_whole_games = game.has_hidden_information and game.max_moves <= steps
    return rollout(
        state.env,
        agent,
        opponents,
        num_steps=None if plays_whole_games else steps,
        with_moves=state.needs_moves,
    )


def _update(run: Run, data: RolloutData) -> UpdateStats:
    state = run.state
    with state.in_training_mode():
        return update_model(
            state.agent,
            state.optimizer,
            data,
            objective=state.parts.main_objective(state.optimizer),
            extra_loss=[each for part in state.components for each in part.objectives(run, data)],
            references=state.league.references(),
            teacher=state.teacher,
            generator=state.shuffle_generator(),
            ranks=state.ranks,
            **state.loss_settings(),
        )
