"""An open run: its state, with the folder, the trackers and the signals around it."""

import hashlib
import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from c4ppo.agents.agent import require_agent
from c4ppo.agents.players.grammar import player_name
from c4ppo.collect.data import RolloutData
from c4ppo.evaluation.best_response import is_quick_to_exploit
from c4ppo.evaluation.mistakes import MistakeMeter
from c4ppo.ppo.stats import UpdateStats
from c4ppo.support.compile_time import compile_time
from c4ppo.support.errors import InputError
from c4ppo.support.ranks import Ranks, join_ranks
from c4ppo.support.settings import as_flags
from c4ppo.support.shell import pasteable
from c4ppo.support.storage import load_tree, pack_tree, save_tree, unpack_tree
from c4ppo.training.config import Config
from c4ppo.training.config_file import write_config
from c4ppo.training.defaults import chosen_for_game
from c4ppo.training.exact_measures import ExploitabilityMeter
from c4ppo.training.folder import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    UNFINISHED_FILE,
    VIDEO_FILE,
    claim_folder,
)
from c4ppo.training.health import Health
from c4ppo.training.interrupts import Interrupted, deferred_signals
from c4ppo.training.machine import in_force
from c4ppo.training.metrics import Metrics
from c4ppo.training.metrics_file import MetricsFile
from c4ppo.training.probes.answers import ChangedPartError
from c4ppo.training.proof.storing import proof_in_time
from c4ppo.training.resume import given_settings, resumed_config
from c4ppo.training.saving import check_copies, write_checkpoint
from c4ppo.training.state import TrainingState
from c4ppo.training.tracking import TensorBoardTracker, WandbTracker
from c4ppo.training.video import check_can_save_video, save_video

_FINAL_ATTEMPTS = 12
_SECONDS_TO_STORE_MOVES = 30
"""The least that a run with `max_seconds` gets for its proof. It is enough on a small board."""
_OVERTIME_SHARE = 0.1
"""The last search for holes may overrun `max_seconds` by this share, or it would never be made."""


def _now() -> float:
    """A clock that stops while code is compiled, so that a cold cache costs a run no training."""
    return time.monotonic() - compile_time.seconds


class Run:
    """A run's state, with its files, its time and its signals.

    Under `torchrun` there are several processes, or ranks, and only rank 0 writes. They decide
    together whatever depends on a clock or a signal.
    """

    def __init__(self, folder: Path, state: TrainingState, opened: float) -> None:
        self.folder, self.state = folder, state
        self.logs: list[MetricsFile | WandbTracker | TensorBoardTracker] = []
        self.signals: list[int] = []
        self.data: RolloutData | None = None
        """The rollout of the last update."""
        self.held: Metrics | None = None
        """The last update's metrics while they wait to be logged, since a user may add to them."""
        self._health = Health(state.parts.titles)
        self._exploitability = ExploitabilityMeter()
        before_solving = _now()
        # Solving the positions for `eval/mistake_rate` is not training, so the clock leaves it out.
        offered = state.agent.game.extras.scored_positions
        solved = offered() if offered and state.ranks.leads else None
        self._mistakes = solved and MistakeMeter(solved, state.agent)
        self._origin = opened + (_now() - before_solving) - state.clock.seconds
        self._saved_at = state.clock.seconds
        if state.ranks.leads:
            checkpoint = load_tree(folder / CHECKPOINT_FILE, "checkpoint")
            self._copies = check_copies(folder, checkpoint)
            self._metrics = MetricsFile(folder, checkpoint)
            self.logs.append(self._metrics)

    def seconds(self) -> float:
        """The time that the run has taken, over all resumes."""
        return self.state.ranks.from_leader(self.own_seconds())

    def own_seconds(self) -> float:
        """The same by this rank's clock, which the others need not agree with."""
        return _now() - self._origin

    def finish_update(self, data: RolloutData, stats: UpdateStats) -> Metrics:
        """Advance the clock, check that training has not diverged, and look for holes if due."""
        state, self.data = self.state, data
        state.actor.wait()
        state.clock.advance(sum(state.ranks.gather(len(data))), self.seconds())
        self._health.check(state.agent, stats, len(data), last=state.is_finished)
        metrics = self._look_for_holes(last=state.is_finished)
        state.clock.is_proven = state.proof.history.has_nothing_left
        if state.is_finished and state.config.prove and state.config.store_moves:
            metrics |= self._store_moves()
        return metrics

    def rate_learner(self) -> Metrics:
        """Rank 0 plays the league's matches, and then shares the league with the others."""
        state, metrics = self.state, {}
        if state.ranks.leads:
            start = self.own_seconds()
            moves, is_last = state.clock.global_step, state.is_finished
            metrics = state.league.review(state.agent, moves, is_last=is_last)
            seconds = self.own_seconds() - start
            state.clock.league_seconds += seconds
            if is_last:  # no later update will count them
                state.clock.seconds += seconds
            metrics |= self.strength()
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

    def strength(self) -> Metrics:
        """The exploitability or the mistake rate, if known. Nothing in training depends on it."""
        if is_quick_to_exploit(self.state.agent.game):
            return self._exploitability.measure(self.state.agent, self.state.league.archive)
        if not self._mistakes:
            return {}
        archive, of_learner = self.state.league.archive, self._mistakes(self.state.agent)
        if not (self.state.config.psro and archive.meta_game):
            return {"eval/mistake_rate": of_learner}
        # The run's name stands for its mixture, so that is what `c4ppo eval` would measure.
        members = zip(archive.snapshots, archive.meta_game.weights, strict=True)
        rate = sum(w * self._mistakes(require_agent(archive[name])) for name, w in members if w)
        return {"eval/mistake_rate": rate, "eval/network_mistake_rate": of_learner}

    def _look_for_holes(self, *, last: bool) -> Metrics:
        """Search for games that beat the learner, if due. The clock or a signal ends it early."""
        state, limit = self.state, self.state.config.max_seconds
        moves = state.clock.global_step
        if not state.proof.is_walk_due(moves, last=last):
            return {}

        deadline = None if limit is None else limit * (1 + _OVERTIME_SHARE)
        must_stop = partial(self._must_stop, deadline)
        metrics, lost = state.proof.walk(state.agent, moves, state.ranks, must_stop, last=last)
        if lost is not None:
            state.replay.remember_lost_games(lost)
        self._go_back_if_signalled()
        return metrics

    def _store_moves(self) -> Metrics:
        """Rank 0 proves the finished network. The clock or a signal ends that early."""
        state, limit, proof = self.state, self.state.config.max_seconds, None
        if state.ranks.leads:
            seconds = limit and max(_SECONDS_TO_STORE_MOVES, limit * _OVERTIME_SHARE)
            must_stop = partial(self._must_stop, seconds and self.own_seconds() + seconds)
            proof = proof_in_time(state.agent, self.folder / UNFINISHED_FILE, seconds, must_stop)
        self._go_back_if_signalled()
        state.agent.proof = proof = state.ranks.from_leader(proof)
        if not proof:
            return {}
        positions = sum(seat["positions"] for seat in proof.seats.values())
        return {"proof/stored_moves": proof.stored_moves, "proof/positions": positions}

    def _must_stop(self, deadline: float | None) -> bool:
        return bool(self.signals) or (deadline is not None and self.own_seconds() > deadline)

    def _go_back_if_signalled(self) -> None:
        """A run of so many moves resumes exactly, so it goes back to before this update."""
        if self.state.config.max_seconds is None and (signal := self.stop_signal()):
            raise Interrupted(signal)

    def _walks_after_next_update(self) -> bool:
        state, config = self.state, self.state.config
        moves = state.clock.global_step + config.batch_size * state.ranks.count
        last = config.max_seconds is None and moves >= config.total_timesteps
        return state.proof.is_walk_due(moves, last=last)

    def stop_signal(self) -> int:
        """The number of a signal that some rank has had, or 0."""
        return max(self.state.ranks.gather(max(self.signals, default=0)))

    def settle(self, *, final: bool) -> None:
        """Log the update that is held, and save a checkpoint if it is due or the run stops."""
        if (metrics := self.held) is None:
            return
        self.held = None
        for log in self.logs:
            log.log(metrics)
        is_due = self.seconds() - self._saved_at >= self.state.config.checkpoint_seconds
        is_due |= final or self._walks_after_next_update()
        if is_due and not self._health.bad_updates:  # or else the last good checkpoint stays
            self.checkpoint(final=final)

    def amend(self, metrics: Metrics) -> None:
        """Add to the last update's metrics, after they have been logged."""
        for log in self.logs:
            if isinstance(log, MetricsFile):
                log.amend(metrics)
            else:
                log.log(metrics | {"global_step": self.state.clock.global_step})

    def checkpoint(self, *, final: bool = False) -> None:
        """Save the run. While a reader on Windows holds a file, only a `final` one must wait."""
        games = self.state.ranks.gather(pack_tree("checkpoint", self.state.games()))
        if self.state.ranks.leads:
            tree = self.state.to_tree([unpack_tree("checkpoint", part) for part in games])
            for attempt in range(1, _FINAL_ATTEMPTS + 1 if final else 2):
                try:
                    self._metrics.sync()
                    write_checkpoint(self.folder, tree, self._copies)
                    write_config(self.folder / CONFIG_FILE, self.state.config)
                    break
                except PermissionError as error:
                    if attempt == _FINAL_ATTEMPTS:
                        raise
                    warnings.warn(f"{error.filename} can't be written: close it", stacklevel=1)
        self._saved_at = self.seconds()


@contextmanager
def open_run(asked: Config, *, check_code: bool = True) -> Iterator[Run]:
    """Start or resume a run. A new run's folder is made only once its settings have worked.

    A trainer that opens its run again still has the same code, and needs no `check_code`.
    """
    opened = _now()
    with ExitStack() as stack:
        ranks = _led_from_checkpoint(join_ranks(), asked)
        if ranks.leads:
            run = _lead(asked, ranks, stack, opened, check_code)
        else:
            run = _follow(asked, ranks, stack, opened)
        folder, state, config = run.folder, run.state, run.state.config
        stack.enter_context(closing(state.actor))
        if state.env.game.summary and ranks.leads:
            logging.getLogger("c4ppo").info(state.env.game.summary)
        run.signals = stack.enter_context(deferred_signals())
        run.checkpoint()  # a kill may have come between the checkpoint and its copies
        if config.track and ranks.leads:
            run.logs.append(
                stack.enter_context(closing(WandbTracker(config, folder, state.run_id)))
            )
        if config.tensorboard and ranks.leads:
            tracker = TensorBoardTracker(folder, state.clock.global_step)
            run.logs.append(stack.enter_context(closing(tracker)))
        try:
            yield run
        except BaseException:
            if ranks.count == 1:  # the other ranks may not be coming
                run.settle(final=True)
            raise
        run.settle(final=True)
        if config.capture_video and ranks.leads and state.clock.progress(config) == 1:
            save_video(state.agent, folder / VIDEO_FILE)
        if run.signals and state.clock.progress(config) < 1:
            raise Interrupted(run.signals[0])


def _say_what_was_chosen(asked: Config, config: Config) -> None:
    names = [*chosen_for_game(asked)]
    if asked.network is None and not asked.initial_weights:
        names = ["network", *names]
    if names and not config.game.has_columns:
        flags = pasteable(*as_flags({name: getattr(config, name) for name in names}))
        logging.getLogger("c4ppo").info(f"Chosen for {config.game.name}: {flags}")


def _checkpoint_to_resume(asked: Config) -> Path | None:
    path = asked.run_dir / CHECKPOINT_FILE if asked.resume and asked.run_dir else None
    return path if path and path.is_file() else None


def _led_from_checkpoint(ranks: Ranks, asked: Config) -> Ranks:
    """After a restart, torchrun may give rank 0 to another machine than the one with the run."""
    if ranks.count == 1:
        return ranks
    path = _checkpoint_to_resume(asked)
    found = ranks.gather(path and hashlib.sha256(path.read_bytes()).digest())
    if len(set(found) - {None}) > 1:
        raise InputError("the machines' run folders hold different checkpoints: keep only one")
    return ranks.led_by(next((rank for rank, digest in enumerate(found) if digest), 0))


def _lead(asked: Config, ranks: Ranks, stack: ExitStack, opened: float, check_code: bool) -> Run:
    """Open the folder, and tell the other ranks how that went. They need not see its disk."""
    try:
        if checkpoint := _checkpoint_to_resume(asked):
            folder = stack.enter_context(claim_folder(asked, fresh=False))
            tree = load_tree(checkpoint, "checkpoint")
            config = resumed_config(tree, asked)
            config = stack.enter_context(in_force(config, is_new=False))
            try:
                state = TrainingState.from_tree(tree, config, ranks, check=check_code)
            except ChangedPartError as change:
                raise InputError(f"{change}. {_way_to_go_on(folder)}") from None
            if (before := len(tree["games"])) != ranks.count and state.clock.updates:
                warnings.warn(
                    f"this run had {before} processes, and goes on with {ranks.count}", stacklevel=1
                )
        else:
            config = stack.enter_context(in_force(Config(**given_settings(asked))))
            state = TrainingState.begin(config, ranks)
            _say_what_was_chosen(asked, config)
            folder = stack.enter_context(claim_folder(asked, fresh=True))
            # First of all files, so that a folder with any of the others can be resumed.
            save_tree(folder / CHECKPOINT_FILE, "checkpoint", state.to_tree([state.games()]))
        if config.capture_video:
            check_can_save_video(folder / VIDEO_FILE)
        run = Run(folder, state, opened)
    except Exception as error:
        is_plain = isinstance(error, InputError | OSError)  # a user's own may not be picklable
        ranks.from_leader(error if is_plain else InputError(f"rank 0 failed: {error!r}"))
        raise
    if ranks.count > 1:
        ranks.from_leader((folder, (folder / CHECKPOINT_FILE).read_bytes()))
    return run


def _way_to_go_on(folder: Path) -> str:
    weights = pasteable(player_name(folder))
    return (
        "Undo the change to resume. To go on from these weights in a new run, give another "
        f"--run-dir, and --initial-weights {weights} in place of --resume"
    )


def _follow(asked: Config, ranks: Ranks, stack: ExitStack, opened: float) -> Run:
    news: Any = ranks.from_leader(None)
    if isinstance(news, Exception):
        raise news
    folder, tree = news[0], unpack_tree("checkpoint", news[1])
    config = resumed_config(tree, asked)
    with warnings.catch_warnings(action="ignore"):  # rank 0 has given them
        config = stack.enter_context(in_force(config, is_new=False))
    return Run(folder, TrainingState.from_tree(tree, config, ranks), opened)
