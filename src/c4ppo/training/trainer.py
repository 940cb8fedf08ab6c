"""`Trainer` and `train`: a whole run, from Python."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

import torch

from c4ppo.agents.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.league.archive import Archive
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import as_input_errors
from c4ppo.training.config import Config
from c4ppo.training.loop import training_loop
from c4ppo.training.metrics import Metrics, plain_value
from c4ppo.training.open_run import open_run
from c4ppo.training.progress import follow_with_bar
from c4ppo.training.run import Run

_RESERVED_NAMES = {"global_step", "format_version", "run_id", "run", *Config.model_fields}


def train(config: Config, *, progress: bool = False) -> Path:
    """Train a whole run, and return its folder.

    Args:
        config: The run's settings.
        progress: Whether to show a progress bar, with the run's latest measures.
    """
    with Trainer(config) as trainer:
        if progress:
            follow_with_bar(trainer.run, trainer)
        else:
            for _ in trainer:
                pass
    return trainer.folder


class Trainer:
    """A run, one update at a time: `for metrics in trainer`.

    Use it in a `with` block. Leaving the loop, by `break` or by an error in your own lines, saves a
    run that can be resumed. Another loop over the same trainer goes on from there.

    Args:
        config: The run's settings.
    """

    def __init__(self, config: Config) -> None:
        if not isinstance(config, Config):
            raise InputError(f"a Trainer takes a Config, not {type(config).__name__}")
        self._asked = config
        self._run: Run | None = None
        self._resources: ExitStack | None = None
        self._has_failed = self._is_in_with_block = False
        self._early: Metrics = {}
        """What was logged before the first update."""
        self._taken_names = set(_RESERVED_NAMES)

    @property
    def agent(self) -> Agent:
        """The learner. Between updates its network is in eval mode."""
        return self.run.state.agent

    @property
    def optimizer(self) -> torch.optim.Optimizer:
        """The schedule sets its learning rate before each update."""
        return self.run.state.optimizer

    @property
    def archive(self) -> Archive:
        """The snapshots and the fixed players, with their payoffs and ratings."""
        return self.run.state.league.archive

    @property
    def data(self) -> RolloutData | None:
        """The rollout of the last update, with `reward_bonus` in its rewards."""
        return self.run.data

    @property
    def folder(self) -> Path:
        """Where the run is saved."""
        return self.run.folder

    @property
    def run(self) -> Run:
        return self._run or self._open()

    def log(self, metrics: Mapping[str, Any]) -> None:
        """Add your own numbers or strings to this update's metrics, wherever those are logged."""
        run = self.run
        own = {name: plain_value(name, value) for name, value in dict(metrics).items()}
        if taken := own.keys() & self._taken_names:
            raise InputError(f"{min(taken)} is a name of c4ppo's: log yours as mine/{min(taken)}")
        if run.held is not None:
            run.held |= own
        elif not run.state.clock.updates:
            self._early |= own
        elif self._resources:
            run.amend(own)
        else:
            raise InputError("this trainer is closed: log inside its loop or its with block")

    def __enter__(self) -> Self:
        if not self._resources:
            self._open()
        self._is_in_with_block = True
        return self

    def __exit__(self, *error: Any) -> None:
        resources, self._resources, self._is_in_with_block = self._resources, None, False
        if resources:
            with as_input_errors():
                resources.__exit__(*error)

    def __next__(self) -> Metrics:
        run = self.run if self._resources else self._open()
        if self._has_failed:
            raise InputError("an update of this trainer has failed: leave it, and resume the run")
        try:
            with as_input_errors():
                metrics = next(self._updates)
        except StopIteration:
            if not self._is_in_with_block:
                self.__exit__(None, None, None)
            raise
        except BaseException:
            self._has_failed = True  # it stopped halfway, so only the checkpoint is whole
            raise
        self._taken_names |= metrics.keys()
        if self._early and run.held is not None:
            run.held, self._early = self._early | run.held, {}
        return metrics

    def __iter__(self) -> Iterator[Metrics]:
        with ExitStack() as own_block:
            if not self._is_in_with_block:
                own_block.enter_context(self)
            try:
                while (metrics := next(self, None)) is not None:
                    yield metrics
            except GeneratorExit:
                # An error leaves the loop in the same way, and then other ranks would not join in.
                if self._resources and self.run.state.ranks.count == 1:
                    self.run.settle(final=True)

    def _open(self) -> Run:
        config = self._asked
        if self._run:
            place: dict[str, Any] = {"run_dir": self._run.folder, "resume": True}
            config = Config(**dict(self._run.state.config) | place)
        with as_input_errors(), ExitStack() as stack:
            self._run = run = stack.enter_context(open_run(config, check_code=not self._run))
            self._updates: Generator[Metrics, None, None] = training_loop(run)
            stack.enter_context(closing(self._updates))
            self._resources, self._has_failed = stack.pop_all(), False
        return run
