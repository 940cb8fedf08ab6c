"""The training loop: pick opponents, collect, update, rate, log.

It calls the same `rollout` and `update_model` as a notebook does. `state` holds the agent that is
being trained (the learner), its optimizer, its games and its league. `run` adds what a long run
needs around them, such as the clock, the checkpoints and the logs.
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
        with state.next_update():  # sets the learning rate and the seeds
            # Most games are self-play. The others are against earlier copies of the learner.
            opponents = state.league.lineup()

            # The actor calls `play`. It may start on the next rollout while this one is trained on.
            play = partial(_play, state, opponents)
            played, event_counts = state.actor.collect(state.agent, play)
            data = state.parts.with_reward_bonus(played)  # the same data, unless the user has one
            state.replay.remember(played)  # if replay is on, later games start from its positions

            stats = _update(state, data)
            metrics = loss_metrics(stats)
            metrics |= game_metrics(
                played, event_counts, state.env, is_first=not state.clock.updates
            )
            metrics |= bonus_metrics(played, data)
            metrics |= run.finish_update(data, stats)  # advances the clock

            if state.is_finished or state.league.is_due(state.clock.updates):
                metrics |= run.rate_learner()
        yield from run.log(metrics)


def _play(state: TrainingState, opponents: Lineup, agent: Agent) -> RolloutData:
    steps, game = state.config.num_steps, state.env.game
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


def _update(state: TrainingState, data: RolloutData) -> UpdateStats:
    with state.in_training_mode():
        return update_model(
            state.agent,
            state.optimizer,
            data,
            references=state.league.references(),
            extra_loss=state.extra_losses(),
            teacher=state.teacher,
            generator=state.shuffle_generator(),
            ranks=state.ranks,
            **state.ppo_settings(),
        )
