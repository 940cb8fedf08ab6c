"""The training loop."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.update import update_model
from c4ppo.run.config import Config
from c4ppo.run.health import Health
from c4ppo.run.interrupts import Interrupted
from c4ppo.run.metrics import Metrics, game_metrics, loss_metrics, strength_metrics
from c4ppo.run.open_run import Run, open_run
from c4ppo.seeding import derive_seed, seeded


def train(config: Config) -> Path:
    """Train a whole run, and return its folder."""
    with open_run(config) as run:
        for _ in training_loop(run):
            pass
    return run.folder


def training_loop(run: Run) -> Iterator[Metrics]:
    """Train to the end, and yield each update's metrics once they are logged."""
    state, health = run.state, Health()
    config, ranks, agent, clock = state.config, state.ranks, state.agent, state.clock
    ppo: dict[str, Any] = {name: getattr(config, name) for name in PpoSettings.model_fields}
    ppo["ranks"] = ranks

    while clock.progress(config) < 1:
        league, rate = state.league, clock.learning_rate(config)
        state.optimizer.set_learning_rate(rate)
        ppo["generator"] = seeded(derive_seed(config.seed, "shuffle", clock.updates), agent.device)

        lineup = league.lineup()
        data, counts = state.actor.collect(agent, lineup)
        state.actor.start_next(agent, lineup)  # it runs during the update
        stats = update_model(agent, state.optimizer, data, references=league.references(), **ppo)
        metrics = loss_metrics(stats) | game_metrics(data, counts, agent.game)
        state.actor.wait()
        clock.advance(len(data) * ranks.count, run.seconds())
        last = clock.progress(config) == 1
        health.check(agent, stats, len(data), last=last)

        if last or league.is_due(clock.updates):
            metrics |= league.review(agent, clock.global_step) if ranks.leads else {}
            state.share_league()
            clock.league_seconds += run.seconds() - clock.seconds
            metrics |= strength_metrics(agent)
        metrics = clock.metrics() | {"charts/learning_rate": rate} | metrics
        run.log(metrics)

        signal = run.stop_signal()
        if (last or signal or run.checkpoint_is_due()) and not health.bad_updates:
            run.checkpoint(final=bool(last or signal))
        yield metrics
        if signal and not last:
            raise Interrupted(signal)
