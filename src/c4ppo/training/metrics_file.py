"""`metrics.jsonl`: one JSON object for each update."""

import json
import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from c4ppo.support.errors import InputError
from c4ppo.support.files import user_path, write_atomically
from c4ppo.support.migrations import migrated
from c4ppo.support.storage import VERSIONS, StateDict, check_version
from c4ppo.training.clock import Clock
from c4ppo.training.config_file import read_settings
from c4ppo.training.folder import CONFIG_FILE, METRICS_FILE
from c4ppo.training.metrics import Metrics

RunPath = str | os.PathLike[str]


class MetricsFile:
    """A run's metrics, open for writing. Lines from after its checkpoint are dropped."""

    def __init__(self, folder: Path, checkpoint: StateDict) -> None:
        clock = Clock(**checkpoint["clock"])
        self._path, self._unwritten = folder / METRICS_FILE, b""
        self._stamp = {"format_version": VERSIONS["metrics"], "run_id": checkpoint["run_id"]}
        rows = _read_rows(self._path)
        kept = [row for row in rows if row["global_step"] <= clock.global_step]
        if not _belong_to(rows, checkpoint):
            raise InputError(
                f"{self._path} and the checkpoint beside it are from different runs: "
                "move away the one that does not belong here"
            )
        if len(kept) < clock.updates:
            warnings.warn(
                f"{self._path} lacks {clock.updates - len(kept)} of the {clock.updates} updates "
                "so far. The run goes on without those",
                stacklevel=1,
            )
        write_atomically(self._path, b"".join(_line(row | self._stamp) for row in kept))

    def log(self, metrics: Metrics) -> None:
        self._unwritten += _line(self._stamp | metrics)
        with suppress(PermissionError):  # on Windows a reader may lock it, so the line waits
            self._append(sync=False)

    def amend(self, metrics: Metrics) -> None:
        self.sync()
        rows = _read_rows(self._path)
        rows[-1:] = [row | metrics for row in rows[-1:]]
        write_atomically(self._path, b"".join(map(_line, rows)))

    def sync(self) -> None:
        """Make sure that the disk has every line, before a checkpoint counts on them."""
        self._append(sync=True)

    def _append(self, *, sync: bool) -> None:
        with self._path.open("ab") as file:
            file.write(self._unwritten)
            file.flush()
            self._unwritten = b""
            if sync:
                os.fsync(file.fileno())


def _belong_to(rows: list[Metrics], checkpoint: StateDict) -> bool:
    run_id, clock = checkpoint["run_id"], checkpoint["clock"]
    if checkpoint["metrics_have_run_id"] or any(row["run_id"] for row in rows):
        return all(row["run_id"] == run_id for row in rows)
    # They do not name their run, but only one run has the checkpoint's very time.
    reached = [row for row in rows if row["global_step"] >= clock["global_step"] > 0]
    return not reached or reached[0]["charts/seconds"] == round(clock["seconds"], 3)


def _line(row: Metrics) -> bytes:
    return json.dumps(row).encode() + b"\n"


def _read_rows(path: Path) -> list[Metrics]:
    rows = []
    # What follows the last newline is a line that a live run is still writing.
    lines = path.read_bytes().split(b"\n")[:-1] if path.is_file() else []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = dict(json.loads(line))
        except (ValueError, TypeError):
            row = {}
        if row:
            check_version("metrics", row.get("format_version"), path)
        if not {"global_step", "charts/seconds"} <= row.keys():
            raise InputError(f"{path}, line {number}: this is not an update's metrics: delete it")
        rows.append(migrated("metrics", row["format_version"], row))
    return rows


def read_metrics(folder: Path) -> list[Metrics]:
    return [
        {name: value for name, value in row.items() if name not in ("format_version", "run_id")}
        for row in _read_rows(folder / METRICS_FILE)
    ]


def stored_settings(folder: Path) -> dict[str, Any]:
    if not (folder / CONFIG_FILE).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG_FILE}")
    stored = read_settings(folder / CONFIG_FILE)
    if missing := [name for name in ("total_timesteps", "max_seconds") if name not in stored]:
        raise InputError(
            f"{folder / CONFIG_FILE} is damaged: it has no {missing[0]}. A resume writes it again"
        )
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
