"""Training an experiment's runs in worker processes, none of which outlives the sweep."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.synchronize import Event
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

import torch

from c4ppo.agents.players.grammar import as_player, load_player
from c4ppo.agents.weights_files import WEIGHTS_FILE
from c4ppo.apps.report.scales import (
    EXACT_EXPLOITABILITY,
    EXPLOITABILITY,
    MISTAKES,
    MIXTURE_EXPLOITABILITY,
)
from c4ppo.apps.report.sweeps import EXPLOITER_SUFFIX
from c4ppo.apps.sweep.experiment import Experiment, Trial
from c4ppo.apps.sweep.feasible import can_measure_afterwards
from c4ppo.apps.sweep.ledger import checksum_of_weights
from c4ppo.apps.sweep.measures import (
    AGAINST_GREEDY,
    DEFENCES,
    EXPLOITER_SCORE,
    LOST_POSITIONS,
    OF_THE_AGENT,
    Measures,
    measures_of,
    metric_of,
    names_of_measures,
    reached_stop,
    until_stop,
)
from c4ppo.apps.sweep.relay import Messages, log_new, sending_to
from c4ppo.evaluation.best_response import half_nash_conv
from c4ppo.evaluation.evaluate import evaluate
from c4ppo.evaluation.exploitability import exploitability
from c4ppo.evaluation.holes import find_holes
from c4ppo.evaluation.matches import match
from c4ppo.evaluation.solving import seats_that_need_not_lose
from c4ppo.games.game import SEATS
from c4ppo.ratings.payoffs import Tally
from c4ppo.support.errors import DivergedError, InputError
from c4ppo.support.progress import progress_of
from c4ppo.support.settings import ADJUSTABLE, normalize_keys
from c4ppo.training.config import Config, TrackingSettings
from c4ppo.training.exploit import exploiter_config
from c4ppo.training.folder import CONFIG_FILE
from c4ppo.training.interrupts import Interrupted, deferred_signals
from c4ppo.training.metrics_file import read_metrics, stored_settings
from c4ppo.training.trainer import Trainer

_EXPLOITER_GAMES = 4000
_stop: Event
"""In a worker: set once the sweep is to stop."""
_messages: Messages
"""In a worker: where its warnings go."""


class Outcome(NamedTuple):
    measures: Measures
    error: str | None = None


def run_trials(experiment: Experiment, trials: list[Trial], jobs: int) -> list[Outcome]:
    """Train what is left of each run. On a signal, each worker saves its run and leaves."""
    context = multiprocessing.get_context("spawn")
    stop, messages = context.Event(), context.SimpleQueue()
    seen: set[str] = set()
    with (
        deferred_signals() as signals,
        ProcessPoolExecutor(jobs, context, _start_worker, (stop, messages)) as pool,
        progress_of(len(trials), "runs") as progress,
    ):
        # Workers inherit this, so that Ctrl-C during their imports prints no traceback.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        futures = [pool.submit(_run_trial, experiment, trial) for trial in trials]
        signal.signal(signal.SIGINT, handler)
        try:
            waiting = set(futures)
            # After a signal too: a worker whose messages nobody reads might wait for ever.
            while waiting:
                done, waiting = wait(waiting, timeout=0.2)
                log_new(messages, seen)
                if signals:
                    stop.set()
                else:
                    progress(len(done))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
        if signals:
            raise Interrupted(signals[0])
    try:
        return [future.result() for future in futures]
    except BrokenProcessPool:
        raise InputError(
            "a worker was killed, perhaps for memory: lower --jobs, and run the sweep again"
        ) from None


def _start_worker(stop: Event, messages: Messages) -> None:
    global _stop, _messages
    _stop, _messages = stop, messages
    torch.set_num_threads(1)  # the workers share the cores
    Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    """A sweep that is killed outright can't stop its workers. Their checkpoints stay whole."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_trial(experiment: Experiment, trial: Trial) -> Outcome:
    is_only_variant = len(experiment.variants) == len(experiment.panels) == 1
    with sending_to(_messages, "" if is_only_variant else f"{trial.label}: "):
        try:
            return Outcome(_train_and_measure(experiment, trial))
        except (InputError, DivergedError, OSError, Interrupted, torch.OutOfMemoryError) as failure:
            return Outcome({}, str(failure))


def _train_and_measure(experiment: Experiment, trial: Trial) -> Measures:
    config = Config(**trial.settings, seed=trial.seed)
    if config.psro and (searches := {DEFENCES, LOST_POSITIONS} & {*experiment.measures}):
        raise InputError(f"{min(searches)} is for one network, and the result of psro is a mixture")
    agent = _train(config, trial.folder, experiment).agent
    rows, names = until_stop(experiment, read_metrics(trial.folder)), names_of_measures(experiment)
    measures = measures_of(experiment, rows, tries_proof=config.prove)
    unlogged = [name for name in experiment.measures if measures[name] is None]
    afterwards = [name for name in unlogged if can_measure_afterwards(metric_of(name), config.game)]
    if rows != read_metrics(trial.folder) and (afterwards or OF_THE_AGENT & {*experiment.measures}):
        raise InputError("this run has trained past the present stop: use a new --out folder")
    measures |= {name: _measured(metric_of(name), config, trial.folder) for name in afterwards}
    # After PSRO the rating is one round's, and a large game has no exploitability to replace it.
    has_no_strength = not experiment.measures and config.psro and measures[EXPLOITABILITY] is None
    if AGAINST_GREEDY in experiment.measures or (
        has_no_strength and rows == read_metrics(trial.folder)
    ):
        player = load_player(trial.folder, config.own_network)
        played = match(player, "greedy", _EXPLOITER_GAMES, env_id=config.game).games
        measures[AGAINST_GREEDY] = Tally.of_shares(played.shares).score
    if DEFENCES in names:
        measures[DEFENCES] = find_holes(as_player(agent), beam=1).defences_that_win
    if LOST_POSITIONS in names:
        seats = (SEATS[seat] for seat in seats_that_need_not_lose(agent.game))
        network = agent.without_stored_moves()
        walks = (exploitability(network, seat=seat).to_json()[seat] for seat in seats)
        measures[LOST_POSITIONS] = sum(walk["lost_positions"] for walk in walks)
    if EXPLOITER_SCORE in names:
        settings: dict[str, Any] = normalize_keys(experiment.exploiter) | {"seed": trial.seed}
        against = exploiter_config(
            str(trial.folder), None, str(config.env_id), config.own_network, **settings
        )
        exploiter = _train(against, Path(f"{trial.folder}{EXPLOITER_SUFFIX}"), Experiment())
        victim = as_player(exploiter.archive[exploiter.run.state.config.opponent_names[0]])
        result = load_player(trial.folder, config.own_network) if config.psro else as_player(agent)
        if checksum_of_weights(victim) != checksum_of_weights(result):
            raise InputError(f"{exploiter.folder} was trained against earlier weights: delete it")
        played = match(exploiter.agent, result, _EXPLOITER_GAMES).games
        measures[EXPLOITER_SCORE] = Tally.of_shares(played.shares).score  # by payoffs
    return measures


def _measured(metric: str, config: Config, folder: Path) -> float:
    """What takes too long in this game for a run to log it."""
    players = {EXACT_EXPLOITABILITY: folder / WEIGHTS_FILE, MIXTURE_EXPLOITABILITY: f"mix:{folder}"}
    name: Any = players.get(metric, folder)
    player = load_player(name, config.own_network)
    if metric == MISTAKES:
        return evaluate(player, env_id=config.game).mistake_rate
    return half_nash_conv(player, config.game)


def _check_same_settings(config: Config, folder: Path) -> None:
    """A resume may change these, but its results would then differ from a new run's."""
    if (folder / CONFIG_FILE).exists():
        stored = dict(Config()) | stored_settings(folder)  # a later release has more settings
        for name in Config.names_with(ADJUSTABLE) - {
            "checkpoint_seconds",
            *(("total_timesteps",) if config.max_seconds else ()),  # which is then unused
            *(("precision", "compile") if config.fit_to_gpu else ()),
            *TrackingSettings.model_fields,
        }:
            if (was := stored[name]) != getattr(config, name):
                raise InputError(
                    f"this run was started with {name} = {was}: use a new --out folder"
                )


def _train(config: Config, folder: Path, experiment: Experiment) -> Trainer:
    if _stop.is_set():
        raise Interrupted(signal.SIGTERM)
    _check_same_settings(config.resolved(), folder)
    # With every setting given, a folder whose run had other settings is refused.
    settings: dict[str, Any] = dict(config.resolved()) | {"run_dir": folder, "resume": True}
    with Trainer(Config(**settings)) as trainer:
        if not any(reached_stop(experiment, row) for row in read_metrics(folder)):
            for metrics in trainer:
                if _stop.is_set():
                    raise Interrupted(signal.SIGTERM)
                if reached_stop(experiment, metrics):
                    break
    return trainer
