"""An open run: its state, with the folder, the trackers and the signals around it."""

import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import torch

from c4ppo.agent.agent import WEIGHTS_FILE
from c4ppo.players.grammar import ARCHIVE_FILE
from c4ppo.run.config import Config, settings_without_effect
from c4ppo.run.config_file import write_config
from c4ppo.run.folder import CHECKPOINT_FILE, CONFIG_FILE, claim_folder
from c4ppo.run.interrupts import deferred_signals
from c4ppo.run.memory import check_memory
from c4ppo.run.metrics import Metrics
from c4ppo.run.metrics_file import MetricsFile
from c4ppo.run.resume import given_settings, resumed_config
from c4ppo.run.state import TrainingState
from c4ppo.run.tracking import TensorBoardTracker, WandbTracker, check_trackers
from c4ppo.storage import open_tree, save_tree


class Run:
    def __init__(self, folder: Path, state: TrainingState, opened: float) -> None:
        self.folder, self.state = folder, state
        self.trackers: list[WandbTracker | TensorBoardTracker] = []
        self.signals: list[int] = []
        self._origin = opened - state.clock.seconds
        self._saved_at = state.clock.seconds
        self._metrics = MetricsFile(folder, state.clock.updates)

    def seconds(self) -> float:
        """The time that the run has taken, over all its sittings."""
        return time.monotonic() - self._origin

    def log(self, metrics: Metrics) -> None:
        self._metrics.log(metrics)
        for tracker in self.trackers:
            tracker.log(metrics)

    def checkpoint_is_due(self) -> bool:
        return self.seconds() - self._saved_at >= self.state.config.checkpoint_seconds

    def checkpoint(self) -> None:
        """The checkpoint goes first. The other files are copies of its parts, for readers."""
        self._metrics.sync()
        tree = self.state.to_tree()
        save_tree(self.folder / CHECKPOINT_FILE, "checkpoint", tree)
        write_config(self.folder / CONFIG_FILE, self.state.config)
        save_tree(self.folder / WEIGHTS_FILE, "weights", tree["agent"])
        save_tree(self.folder / ARCHIVE_FILE, "archive", tree["league"]["archive"])
        self._saved_at = self.seconds()


@contextmanager
def open_run(asked: Config) -> Iterator[Run]:
    """Start or resume a run. A new run's folder is made only once its settings have worked."""
    opened = time.monotonic()
    with ExitStack() as stack:
        if asked.resume and asked.run_dir and (asked.run_dir / CHECKPOINT_FILE).exists():
            folder = stack.enter_context(claim_folder(asked, fresh=False))
            with open_tree(folder / CHECKPOINT_FILE, "checkpoint") as tree:
                config = resumed_config(tree["config"], tree["clock"]["seconds"], asked)
                config = stack.enter_context(_in_force(config))
                state = TrainingState.from_tree(tree, config)
            del tree
        else:
            config = stack.enter_context(_in_force(Config(**given_settings(asked))))
            state = TrainingState.begin(config)
            folder = stack.enter_context(claim_folder(asked, fresh=True))
            # First of all files, so that a folder with any of the others can be resumed.
            save_tree(folder / CHECKPOINT_FILE, "checkpoint", state.to_tree())
        run = Run(folder, state, opened)
        run.signals = stack.enter_context(deferred_signals())
        run.checkpoint()  # a kill may have come between the checkpoint and its copies
        if config.track:
            run.trackers.append(
                stack.enter_context(closing(WandbTracker(config, folder, state.run_id)))
            )
        if config.tensorboard:
            tracker = TensorBoardTracker(folder, state.clock.global_step)
            run.trackers.append(stack.enter_context(closing(tracker)))
        yield run


@contextmanager
def _in_force(asked: Config) -> Iterator[Config]:
    """Check that this machine can run the settings, and apply torch's for as long as it does."""
    config = asked.resolved()
    check_memory(config)
    check_trackers(config)
    notes = settings_without_effect(config)
    if config.cuda and not torch.cuda.is_available():
        notes.append("cuda has no effect: there is no GPU, so this run uses the CPU")
    for note in notes:
        warnings.warn(note, stacklevel=1)
    before = torch.get_num_threads(), torch.backends.cudnn.deterministic
    torch.set_num_threads(config.threads or before[0])
    torch.backends.cudnn.deterministic = config.torch_deterministic
    try:
        yield config
    finally:
        torch.set_num_threads(before[0])
        torch.backends.cudnn.deterministic = before[1]
