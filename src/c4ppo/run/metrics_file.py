"""`metrics.jsonl`: one JSON object for each update."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from c4ppo.errors import InputError
from c4ppo.run.config_file import read_settings
from c4ppo.run.folder import CONFIG_FILE, METRICS_FILE
from c4ppo.run.metrics import Metrics
from c4ppo.storage import VERSIONS, check_version, user_path

RunPath = str | os.PathLike[str]


class MetricsFile:
    """Opens the file for writing, cut back to the `updates` that the checkpoint has."""

    def __init__(self, folder: Path, updates: int) -> None:
        self._path = folder / METRICS_FILE
        with self._path.open("a+b") as file:
            file.seek(0)
            if not all(file.readline().endswith(b"\n") for _ in range(updates)):
                raise InputError(f"{self._path} is truncated: the checkpoint has {updates} updates")
            file.truncate(file.tell())

    def log(self, metrics: Metrics) -> None:
        line = json.dumps({"format_version": VERSIONS["metrics"]} | metrics) + "\n"
        with self._path.open("ab") as file:
            file.write(line.encode())

    def sync(self) -> None:
        """Make sure that the disk has every line, before a checkpoint counts on them."""
        with self._path.open("ab") as file:
            os.fsync(file.fileno())


def read_metrics(folder: Path) -> list[Metrics]:
    path, rows = folder / METRICS_FILE, []
    # What follows the last newline is a line that a live run is still writing.
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1], 1):
        try:
            row = dict(json.loads(line))
        except (ValueError, TypeError):
            raise InputError(f"{path}, line {number}: this is not a JSON object") from None
        check_version("metrics", row.pop("format_version", None), path)
        rows.append(row)
    return rows


def stored_settings(folder: Path) -> dict[str, Any]:
    if not (folder / CONFIG_FILE).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG_FILE}")
    stored = read_settings(folder / CONFIG_FILE)
    return {name: None if value == "none" else value for name, value in stored.items()}


def load_metrics(runs: RunPath | Iterable[RunPath]) -> list[Metrics]:
    """One flat dict for each update of each run: `run`, its settings, and the metrics.

    The list is what `pandas.DataFrame` takes. A run may still be training.
    """
    rows = []
    for folder in map(user_path, [runs] if isinstance(runs, str | os.PathLike) else runs):
        settings = stored_settings(folder)
        rows += [{"run": str(folder)} | settings | row for row in read_metrics(folder)]
    return rows
