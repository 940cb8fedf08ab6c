"""An experiment's file, and the runs that it asks for. See docs/experiments.md."""

import re
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from c4ppo.apps.report.runs import MAX_RUNS
from c4ppo.support.errors import InputError
from c4ppo.support.settings import PLACE, Count, Settings, Several, Whole, normalize_keys
from c4ppo.training.config import Config, layered
from c4ppo.training.config_file import read_config, read_toml, with_code_beside

Table = dict[str, Any]


class Experiment(Settings):
    seeds: (
        Annotated[Count, Field(le=MAX_RUNS)] | Annotated[tuple[Whole, ...], Field(min_length=1)]
    ) = 3
    """How many, counted from 1, or a list of them."""
    settings: Table = Field(default_factory=dict)
    """For all runs."""
    variants: dict[str, Table] = Field(default={"default": {}}, min_length=1)
    panels: dict[str, Table] = Field(default={"": {}}, min_length=1)
    """A second axis: each panel runs each variant."""
    measures: Several[str] = ()
    """The table's columns: metrics, or those of `measures.py`."""
    stop_at: dict[str, float] = Field(default_factory=dict)
    """A run ends early once one of these metrics rises to its value."""
    stop_below: dict[str, float] = Field(default_factory=dict)
    """The same for metrics that fall."""
    exploiter: Table = Field(default_factory=dict)
    """Settings of the runs that measure `exploitability`."""
    curve: str | None = None
    """A metric to plot, with a line for each seed."""
    curve_limits: tuple[float, float] | None = None


class Trial(NamedTuple):
    """One run of an experiment."""

    panel: str
    variant: str
    seed: int
    folder: Path
    settings: Table

    @property
    def label(self) -> str:
        return f"{self.panel}, {self.variant}" if self.panel else self.variant


def read_experiment(path: Path, out: Path) -> tuple[Experiment, list[Trial]]:
    """Every run's settings are checked here, before any of them starts."""
    content = read_toml(path)
    try:
        experiment = Experiment(**content)
    except InputError as error:
        raise InputError(f"{path}: {error}. Settings of the runs go under [settings]") from None
    seeds = (
        range(1, experiment.seeds + 1) if isinstance(experiment.seeds, int) else experiment.seeds
    )
    combinations = list(product(dict.fromkeys(seeds), experiment.panels, experiment.variants))
    if len(combinations) > MAX_RUNS:
        raise InputError(f"{path} asks for {len(combinations):,} runs: the limit is {MAX_RUNS}")
    _check(path, "[exploiter]", normalize_keys(experiment.exploiter))
    trials = []
    for seed, panel, variant in combinations:
        tables = experiment.settings, experiment.panels[panel], experiment.variants[variant]
        settings = layered(*(_expanded(table, path) for table in tables))
        folder = out / re.sub(r"[^\w.=+-]+", "-", f"{panel} {variant} {seed}").strip("-.")[-120:]
        trials.append(Trial(panel, variant, seed, folder, with_code_beside(settings, path)))
        _check(path, f"variant {trials[-1].label!r}", trials[-1].settings)
    [(name, count)] = Counter(trial.folder.name.lower() for trial in trials).most_common(1)
    if count > 1:
        raise InputError(f"{path}: two variants would share the folder {name}: rename one")
    return experiment, trials


def _expanded(table: Table, path: Path) -> Table:
    """A table's settings, over those of the `config` that it names."""
    settings = normalize_keys(table)
    if "config" not in settings:
        return settings
    name = str(settings.pop("config"))
    source = beside if (beside := path.parent / name).is_file() else name
    return layered(read_config(source, settings), settings)


def _check(path: Path, place: str, settings: Table) -> None:
    try:
        if fixed := settings.keys() & {"seed", *Config.names_with(PLACE)}:
            raise InputError(f"the sweep sets {min(fixed)} itself")
        Config(**settings).check_has_objective()
    except InputError as error:
        raise InputError(f"{path}, {place}: {error}") from None
