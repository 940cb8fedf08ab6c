"""`Run`: a run's state, with the folder, the clock, the logs and the signals around it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from c4ppo.collect.data import RolloutData
from c4ppo.ppo.stats import UpdateStats
from c4ppo.support.compile_time import now
from c4ppo.support.storage import StateDict, load_tree, pack_tree, unpack_tree
from c4ppo.training.config_file import write_config
from c4ppo.training.folder import CHECKPOINT_FILE, CONFIG_FILE
from c4ppo.training.health import Health
from c4ppo.training.interrupts import PATIENCE, Interrupted, droppable
from c4ppo.training.metrics import Metrics
from c4ppo.training.metrics_file import MetricsFile
from c4ppo.training.pace import SHORTEST_BUDGETED_RUN
from c4ppo.training.saving import check_copies, write_checkpoint
from c4ppo.training.state import TrainingState
from c4ppo.training.tracking import Tracker

_RETRIES_OF_THE_LAST_SAVE = 11


class Run:
    """Under `torchrun` there are several processes, or ranks, and only rank 0 writes. They decide
    together whatever depends on a clock or a signal.
    """

    def __init__(self, folder: Path, state: TrainingState, opened: float) -> None:
        self.folder, self.state = folder, state
        self.trackers: list[Tracker] = []
        self.signals: list[int] = []
        self.data: RolloutData | None = None
        """The rollout of the last update."""
        self.held: Metrics | None = None
        """The last update's metrics while they wait to be logged, since a user may add to them."""
        self._health = Health(state.parts.titles)
        self._origin, self._saved_at = opened - state.clock.seconds, state.clock.seconds
        self._last_rating = state.clock.league_seconds if not state.clock.updates else 0.0
        """How long it took. At first, the founders' matches stand in for it."""
        self._last_update = 0.0
        if state.ranks.leads:
            checkpoint = load_tree(folder / CHECKPOINT_FILE, "checkpoint")
            self._copies = check_copies(folder, checkpoint)
            self._metrics = MetricsFile(folder, checkpoint)

    # Time and signals.

    def seconds(self) -> float:
        """The time that the run has taken, over all resumes."""
        return self.state.ranks.from_leader(self.own_seconds())

    def own_seconds(self) -> float:
        """The same by this rank's clock, which the others need not agree with."""
        return now() - self._origin

    def stop_signal(self) -> int:
        """The number of a signal that some rank has had, or 0."""
        return max(self.state.ranks.gather(max(self.signals, default=0)))

    def must_stop(self, deadline: float | None) -> bool:
        """For long work on one rank: whether a signal has come, or the run has taken so long."""
        return bool(self.signals) or (deadline is not None and self.own_seconds() > deadline)

    def go_back_if_signalled(self) -> None:
        """After such work. A run of so many moves resumes exactly, so it drops this update."""
        if self.state.config.max_seconds is None and (signal := self.stop_signal()):
            raise Interrupted(signal)

    # The loop's steps.

    @contextmanager
    def next_update(self) -> Iterator[None]:
        """Set the learning rate and the seeds. Ctrl-C drops an update that takes too long."""
        start, is_alone = now(), self.state.ranks.count == 1
        with droppable() if is_alone else nullcontext(), self.state.next_update():
            yield
        self._last_update = now() - start if is_alone else 0.0

    def is_rating_due(self) -> bool:
        """A timed run leaves one out if, with the last, it would take more than its share."""
        state, config = self.state, self.state.config
        if state.is_finished or not state.league.is_due(state.clock.updates):
            return state.is_finished
        if not (config.max_seconds and config.rating_share):
            return True
        budget = config.rating_share * max(config.max_seconds, SHORTEST_BUDGETED_RUN)
        # Half of the budget is there from the start, and the rest comes as the run goes on.
        budget *= (1 + state.clock.progress(config)) / 2
        return state.ranks.from_leader(state.clock.league_seconds + 2 * self._last_rating <= budget)

    def finish_update(self, data: RolloutData, stats: UpdateStats) -> None:
        """Advance the clock, and check that training has not diverged."""
        state, self.data = self.state, data
        state.actor.wait()
        state.clock.advance(sum(state.ranks.gather(len(data))), self.seconds())
        self._health.check(state.agent, stats, len(data), last=state.is_finished)

    def rate_learner(self) -> Metrics:
        """Rank 0 plays the league's matches, and then shares the league with the others."""
        state, metrics = self.state, {}
        if state.ranks.leads:
            start, is_last = self.own_seconds(), state.is_finished
            metrics = state.league.review(state.agent, state.clock.global_step, is_last=is_last)
            self._last_rating = seconds = self.own_seconds() - start
            state.clock.league_seconds += seconds
            if is_last:  # no later update will count them
                state.clock.seconds += seconds
            for component in state.components:
                metrics |= component.after_rating(self)
        state.share_league()
        return metrics

    def log(self, metrics: Metrics) -> Iterator[Metrics]:
        """Yield an update's metrics, so that a user may add to them. Then log them, and save."""
        state = self.state
        of_the_schedule = state.clock.metrics() | {"charts/learning_rate": state.learning_rate}
        self.held = state.ranks.from_leader(of_the_schedule | metrics)
        yield dict(self.held)
        signal = self.stop_signal()
        self.settle(final=bool(state.is_finished or signal))
        if signal and not state.is_finished:
            raise Interrupted(signal)

    # Logs and checkpoints.

    def settle(self, *, final: bool) -> None:
        """Log the update that is held, and save a checkpoint if it is due or the run stops."""
        if (metrics := self.held) is None:
            return
        self.held = None
        if self.state.ranks.leads:
            self._metrics.log(metrics)
        for tracker in self.trackers:
            tracker.log(metrics)
        is_due = self.seconds() - self._saved_at >= self.state.config.checkpoint_seconds
        # If Ctrl-C may drop the next update, then it should lose nothing else.
        is_wanted = self._last_update > PATIENCE or any(
            component.wants_checkpoint(self) for component in self.state.components
        )
        if (final or is_due or is_wanted) and not self._health.bad_updates:
            self.checkpoint(final=final)

    def amend(self, metrics: Metrics) -> None:
        """Add to the last update's metrics, after they have been logged."""
        if self.state.ranks.leads:
            self._metrics.amend(metrics)
        for tracker in self.trackers:
            tracker.log(metrics | {"global_step": self.state.clock.global_step})

    def checkpoint(self, *, final: bool = False) -> None:
        """Save the run. If a reader holds a file, as on Windows, a later checkpoint writes it."""
        state = self.state
        of_each_rank = state.ranks.gather(pack_tree("checkpoint", state.of_this_rank()))
        if state.ranks.leads:
            tree = state.to_tree([unpack_tree("checkpoint", part) for part in of_each_rank])
            self._write_by_all_means(tree) if final else self._try_to_write(tree)
            for tracker in self.trackers:
                tracker.show_archive(state.league.archive, state.clock.global_step)
        self._saved_at = self.seconds()

    def _write_by_all_means(self, tree: StateDict) -> None:
        if not any(self._try_to_write(tree) for _ in range(_RETRIES_OF_THE_LAST_SAVE)):
            self._write(tree)

    def _try_to_write(self, tree: StateDict) -> bool:
        try:
            self._write(tree)
        except PermissionError as error:
            warnings.warn(f"{error.filename} can't be written: close it", stacklevel=1)
            return False
        return True

    def _write(self, tree: StateDict) -> None:
        self._metrics.sync()
        write_checkpoint(self.folder, tree, self._copies)
        write_config(self.folder / CONFIG_FILE, self.state.config)
