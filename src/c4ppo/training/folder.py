"""A run's folder: claiming it, and what it holds. See docs/formats.md."""

import itertools
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from c4ppo.agents.weights_files import ARCHIVE_FILE, WEIGHTS_FILE
from c4ppo.support.errors import InputError
from c4ppo.training.config import Config

CONFIG_FILE = "config.toml"
METRICS_FILE = "metrics.jsonl"
CHECKPOINT_FILE = "checkpoint.safetensors"
REPORT_FILE = "report.html"
VIDEO_FILE = "game.gif"
UNFINISHED_FILE = "proof.unfinished"
_LOCK_FILE = ".lock"


@contextmanager
def claim_folder(config: Config, *, fresh: bool) -> Iterator[Path]:
    """The run's folder, locked against other trainers. The lock ends with the process."""
    folder = config.run_dir or _new_folder(config)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, so it can't be the run's folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _LOCK_FILE).exists():
        _check_nothing_is_lost(folder, config.resume)  # before a lock is left among a user's files
    try:
        lock = FileLock(folder / _LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another trainer is already writing to {folder}") from None
    with lock:
        _check_nothing_is_lost(folder, config.resume)
        if fresh and (folder / CHECKPOINT_FILE).exists():
            raise InputError(f"another trainer has just started a run in {folder}")
        yield folder


def check_distinct(folders: Sequence[Path]) -> None:
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("the same run is given twice")


def _new_folder(config: Config) -> Path:
    name = re.sub(r"[^\w-]+", "-", f"{config.exp_name}-{config.seed}")
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    suffixes = (f"-{number}" if number > 1 else "" for number in itertools.count(1))
    Path("runs").mkdir(exist_ok=True)
    while True:
        folder = Path("runs", stem + next(suffixes))
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def _check_nothing_is_lost(folder: Path, resume: bool) -> None:
    present = {path.name.lower() for path in folder.iterdir()} - {_LOCK_FILE}
    if present and not resume:
        raise InputError(f"{folder} is not empty: add --resume to go on with it, or name another")
    results = present & {WEIGHTS_FILE, ARCHIVE_FILE, CONFIG_FILE, METRICS_FILE, VIDEO_FILE}
    if results and CHECKPOINT_FILE not in present:
        raise InputError(
            f"{folder} has {min(results)} but no {CHECKPOINT_FILE} to resume from: name another"
        )
