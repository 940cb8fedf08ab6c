"""Copies of the metrics for wandb and TensorBoard. A run never depends on them."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

from pydantic import ValidationError

from c4ppo.league.archive import Archive
from c4ppo.support.errors import InputError
from c4ppo.support.shell import pasteable
from c4ppo.training.config import Config
from c4ppo.training.metrics import Metrics
from c4ppo.training.metrics_file import read_metrics

_CONNECT_SECONDS = 15
_CLOSE_SECONDS = 60
_LAST_STEP = "c4ppo-last-step"


def _numbers(metrics: Metrics) -> dict[str, float]:
    return {name: value + 0 for name, value in metrics.items() if isinstance(value, int | float)}


def _for_wandb(value: Any) -> Any:
    import wandb

    return wandb.Table(columns=value[0], data=value[1:]) if isinstance(value, list) else value


def check_trackers(config: Config) -> None:
    if config.tensorboard and not find_spec("tensorboard"):
        raise InputError(
            'tensorboard needs its extra: in c4ppo\'s folder, run pip install ".[tensorboard]"'
        )
    if config.track:
        import wandb

        try:
            wandb.Settings(project=config.wandb_project_name, run_tags=config.wandb_tags)
        except wandb.Error as error:
            raise InputError(f"wandb: {error}. A user or a team goes in wandb_entity") from None
        except ValidationError as error:
            raise InputError(f"wandb_tags: {error.errors()[0]['msg']}") from None


class Tracker:
    def log(self, metrics: Metrics) -> None:
        raise NotImplementedError

    def show_archive(self, archive: Archive, global_step: int) -> None:
        """It is called at each checkpoint."""


@contextmanager
def open_trackers(config: Config, folder: Path, run_id: str, moves: int) -> Iterator[list[Tracker]]:
    with ExitStack() as stack:
        trackers: list[Tracker] = []
        if config.track:
            trackers.append(stack.enter_context(closing(WandbTracker(config, folder, run_id))))
        if config.tensorboard:
            trackers.append(stack.enter_context(closing(TensorBoardTracker(folder, moves))))
        yield trackers


class WandbTracker(Tracker):
    """It talks to wandb from a thread of its own, so that training never waits for the network.

    wandb can't delete rows, and a resume goes back to its checkpoint. So each update is sent only
    if wandb does not have it yet, and one new offline log takes the place of the earlier ones.
    """

    def __init__(self, config: Config, folder: Path, run_id: str) -> None:
        self._queue: SimpleQueue[Metrics | None] = SimpleQueue()
        for metrics in read_metrics(folder):
            self._queue.put(_numbers(metrics))
        self._tables: dict[str, list[list[Any]]] = {}
        self._earlier_logs = list(folder.resolve().glob(f"wandb/*run-*-{run_id}"))
        self._arguments = {
            "project": config.wandb_project_name,
            "entity": config.wandb_entity,
            "name": f"{config.exp_name}-seed{config.seed}",
            "group": config.wandb_group or config.exp_name,
            "tags": config.wandb_tags,
            "config": config.to_plain() | {"c4ppo_version": version("c4ppo")},
            "dir": folder.resolve(),
            "id": run_id,
            "resume": "allow",
            "reinit": "create_new",
        }
        self._thread = Thread(target=self._forward, daemon=True)
        self._thread.start()

    def log(self, metrics: Metrics) -> None:
        if self._thread.is_alive():
            self._queue.put(_numbers(metrics))

    def show_archive(self, archive: Archive, global_step: int) -> None:
        by_title = archive.rating.tables() | archive.payoffs.tables()
        tables = {f"league/{title.lower()}": rows for title, rows in by_title.items()}
        if self._thread.is_alive() and tables != self._tables:
            self._tables = tables
            self._queue.put({"global_step": global_step} | tables)

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(_CLOSE_SECONDS)

    def _forward(self) -> None:
        try:
            run = self._connect()
            run.define_metric("*", step_metric="global_step")
            sent = self._set_aside_offline_logs(log := Path(run.dir).parent)
            sent = sent if run.offline else run.summary.get("global_step", 0)
            while (metrics := self._queue.get()) is not None:
                if metrics["global_step"] > sent:
                    run.log({name: _for_wandb(value) for name, value in metrics.items()})
                    (log / _LAST_STEP).write_text(str(metrics["global_step"]))
            run.finish()
        except Exception as error:  # whatever wandb does, the run goes on
            warnings.warn(f"wandb failed, so it has no more of this run: {error}", stacklevel=1)

    def _set_aside_offline_logs(self, new_log: Path) -> int:
        """Returns how far the other logs go, which have been uploaded."""
        sent = 0
        for log in set(self._earlier_logs) - {new_log}:
            if log.name.startswith("offline") and not any(log.glob("*.synced")):
                (replaced := log.parent.with_name("wandb-replaced")).mkdir(exist_ok=True)
                log.rename(replaced / log.name)
            elif (log / _LAST_STEP).is_file():
                sent = max(sent, int((log / _LAST_STEP).read_text() or 0))
        return sent

    def _connect(self) -> Any:
        import wandb

        def start(mode: Any) -> Any:
            quiet = wandb.Settings(console="off", silent=True, init_timeout=_CONNECT_SECONDS)
            return wandb.init(**self._arguments, mode=mode, settings=quiet)  # type: ignore[arg-type]

        # It comes from WANDB_MODE, or from the commands `wandb offline` and `wandb disabled`.
        if (mode := wandb.setup().settings.mode) != "online":
            return start(mode)
        cause = "you are not logged in"
        try:
            if wandb.login(prompt=False, verify=False):
                return start(mode)
        except wandb.Error as error:
            cause = str(error).splitlines()[0]
        run = start("offline")
        upload = pasteable("wandb", "sync", Path(run.dir).parent)
        warnings.warn(f"wandb is offline ({cause}). To upload later: {upload}", stacklevel=1)
        return run


class TensorBoardTracker(Tracker):
    def __init__(self, folder: Path, global_step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder / "tensorboard"), purge_step=global_step + 1)

    def log(self, metrics: Metrics) -> None:
        for name, value in _numbers(metrics).items():
            self._writer.add_scalar(name, value, metrics["global_step"])

    def close(self) -> None:
        self._writer.close()
