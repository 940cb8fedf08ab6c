"""The training loop."""

from collections.abc import Generator
from typing import Any

from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.update import update_model
from c4ppo.support.seeding import derive_seed, globally_seeded, seeded
from c4ppo.training.health import Health
from c4ppo.training.interrupts import Interrupted
from c4ppo.training.metrics import Metrics, bonus_metrics, game_metrics, loss_metrics
from c4ppo.training.open_run import Run


def training_loop(run: Run) -> Generator[Metrics, None, None]:
    """Train to the end. Each update's metrics are yielded first, and then logged and saved."""
    state = run.state
    config, ranks, agent, clock = state.config, state.ranks, state.agent, state.clock
    ppo: dict[str, Any] = {name: getattr(config, name) for name in PpoSettings.model_fields}
    ppo["ranks"], health = ranks, Health(state.parts.titles)

    while clock.progress(config) < 1:
        league, lineup, rate = state.league, state.league.lineup(), clock.learning_rate(config)
        state.optimizer.set_learning_rate(rate)
        ppo["ent_coef"] = clock.entropy_coef(config)
        ppo["generator"] = seeded(derive_seed(config.seed, "shuffle", clock.updates), agent.device)

        # A user's dropout, loss or bonus may draw from torch's global generator.
        with globally_seeded(derive_seed(config.seed, ranks.rank, clock.updates), agent.device):
            state.replay.offer_starts(clock.updates)
            played, counts = state.actor.collect(agent, lineup)
            state.actor.start_next(agent, lineup)  # it runs during the update
            state.replay.remember(played)
            run.data = data = state.parts.with_bonus(played)
            ppo["extra_loss"] = [state.extra_loss, *state.replay.losses(agent, clock.updates)]
            ppo |= {"references": league.references(), "teacher": state.teacher}
            with state.training():
                stats = update_model(agent, state.optimizer, data, **ppo)
            state.parts.agent.game = agent.game  # its payoff scale may have grown
            metrics = loss_metrics(stats) | game_metrics(played, counts, agent.game)
            metrics |= bonus_metrics(played, data)
            state.actor.wait()
            clock.advance(sum(ranks.gather(len(data))), run.seconds())
            last = clock.progress(config) == 1
            health.check(agent, stats, len(data), last=last)
            metrics |= run.look_for_holes(last=last)
            clock.is_proven = state.replay.holes.is_proven
            last |= clock.is_proven

            if last or league.is_due(clock.updates):
                if ranks.leads:
                    start = run.own_seconds()
                    metrics |= league.review(agent, clock.global_step)
                    clock.league_seconds += run.own_seconds() - start
                    metrics |= run.strength()
                state.share_league()

        metrics = ranks.from_leader(clock.metrics() | {"charts/learning_rate": rate} | metrics)
        run.hold(metrics, can_be_saved=not health.bad_updates)
        yield dict(metrics)
        signal = run.stop_signal()
        run.settle(final=bool(last or signal))
        if signal and not last:
            raise Interrupted(signal)
