"""Reading runs for a report, and sorting them into the groups that get a curve each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from c4ppo.envs.make import make_env
from c4ppo.errors import InputError, suggestion
from c4ppo.files import printable
from c4ppo.league.archive import Archive
from c4ppo.league.league import snapshot_step
from c4ppo.players.grammar import as_player
from c4ppo.players.player import Turn, ask
from c4ppo.run.folder import check_distinct
from c4ppo.run.metrics import Metrics
from c4ppo.run.metrics_file import read_metrics, stored_settings
from c4ppo.settings import normalize_keys

MAX_RUNS = 100


@dataclass(frozen=True)
class RunData:
    name: str
    settings: dict[str, Any]
    metrics: list[Metrics]
    ratings: dict[int, tuple[float, float]]
    """Each snapshot's `mu` and `sigma`, by the moves that it has trained on."""
    scores: Tensor
    """Between the snapshots."""
    games: Tensor
    first_moves: Tensor
    """Each snapshot's policy at the start of the game."""

    def latest(self, key: str) -> Any:
        return next((row[key] for row in reversed(self.metrics) if key in row), None)

    @property
    def finished(self) -> bool:
        if limit := self.settings["max_seconds"]:
            return (self.latest("charts/seconds") or 0) >= round(limit, 3)
        return (self.latest("global_step") or 0) >= self.settings["total_timesteps"]


Groups = dict[str, list[RunData]]


def load_run(folder: Path, name: str) -> RunData:
    settings, archive = stored_settings(folder), Archive.load(folder)
    names, ratings = archive.snapshots, archive.rating.ratings
    start = Turn.of(make_env(archive.game, seed=0))
    return RunData(
        name,
        settings,
        read_metrics(folder),
        {snapshot_step(name): (ratings[name].mu, ratings[name].sigma) for name in names},
        *archive.rating.score_matrix(names),
        torch.cat([ask(as_player(archive[name], sample=True), start)[0] for name in names]),
    )


def load_groups(folders: Sequence[Path], group_by: str | None) -> Groups:
    """Without `group_by`, each run is a group of its own."""
    if len(folders) > MAX_RUNS:
        raise InputError(f"a report takes at most {MAX_RUNS} runs, not {len(folders)}")
    check_distinct(folders)
    runs = [
        load_run(folder, printable(folder if folder.name else folder.resolve().name))
        for folder in folders
    ]
    if group_by is None:
        return {run.name: [run] for run in runs}
    (setting,) = normalize_keys({group_by.lstrip("-"): None})
    groups: Groups = {}
    for run in runs:
        if setting not in run.settings:
            raise InputError(f"there is no setting {group_by!r}{suggestion(setting, run.settings)}")
        groups.setdefault(f"{setting} = {run.settings[setting]}", []).append(run)
    return groups
