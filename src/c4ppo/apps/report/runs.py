"""Reading runs for a report, and sorting them into the groups that get a curve each."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import MissingNetworkError, Networks
from c4ppo.agents.players.grammar import as_player
from c4ppo.agents.players.player import ask
from c4ppo.agents.weights_files import ARCHIVE_FILE
from c4ppo.apps.report.proofs import ends_unbeaten, walked_seats
from c4ppo.apps.report.scales import identity_of, name_among, value_in
from c4ppo.apps.report.sweeps import reached, read_results
from c4ppo.envs.make import make_env
from c4ppo.envs.notation import names_of_moves
from c4ppo.games.game import Game
from c4ppo.games.stored import stored_game
from c4ppo.league.league import snapshot_step
from c4ppo.ratings.metagame import MetaGame
from c4ppo.ratings.rating import OpenSkillRating
from c4ppo.support.errors import InputError, suggestion
from c4ppo.support.files import printable
from c4ppo.support.settings import normalize_keys
from c4ppo.support.storage import StateDict, load_tree
from c4ppo.training.config import Config
from c4ppo.training.folder import check_distinct
from c4ppo.training.metrics import Metrics
from c4ppo.training.metrics_file import read_metrics, stored_settings

MAX_RUNS = 100


class FirstMoves(NamedTuple):
    names: dict[int, str]
    """Of the legal ones."""
    policies: Tensor
    """Each snapshot's probabilities for those, (snapshots, moves)."""


@dataclass(frozen=True)
class RunData:
    name: str
    settings: dict[str, Any]
    metrics: list[Metrics]
    steps: list[int]
    """How many moves each saved snapshot has trained on."""
    fixed: dict[str, float]
    """The ratings of the built-in players that it has met."""
    game: Game
    scores: Tensor
    """Between the snapshots."""
    games: Tensor
    first_moves: FirstMoves | None
    """Unless they need a user's own code."""
    stopped_by: str | None = None
    """The rule by which its sweep has ended it."""
    went_on_to: int | None = None
    """Its moves in all, if it has trained on past the point at which its sweep measured it."""
    walked_seats: tuple[str, ...] = ()
    """With `prove`."""
    meta_game: MetaGame | None = None
    """The snapshots' payoffs and their mixture, if the run has measured them."""

    def latest(self, key: str) -> Any:
        values = (value_in(row, key) for row in reversed(self.metrics))
        return next((value for value in values if value is not None), None)

    @property
    def is_proven(self) -> bool:
        return bool(self.settings.get("prove")) and ends_unbeaten(self.metrics)

    @property
    def finished(self) -> bool:
        if self.is_proven:
            return True
        if limit := self.settings["max_seconds"]:
            return (self.latest("charts/seconds") or 0) >= round(limit, 3)
        return (self.latest("global_step") or 0) >= self.settings["total_timesteps"]


Groups = dict[str, list[RunData]]


def load_run(folder: Path, network: Networks, *, as_in_sweep: bool = False) -> RunData:
    """With `as_in_sweep`, only as far as its sweep's table counts it, so that the two agree."""
    settings, archive = stored_settings(folder), load_tree(folder / ARCHIVE_FILE, "archive")
    logged, sweep = read_metrics(folder), read_results(folder.parent)
    metrics = sweep.measured_part(folder.name, logged) if as_in_sweep else logged
    steps = {n: step for n in archive["snapshots"] if (step := snapshot_step(n)) is not None}
    went_on_to = logged[-1]["global_step"] if len(metrics) < len(logged) else None
    if went_on_to:
        end = metrics[-1]["global_step"] if metrics else 0
        steps = {name: step for name, step in steps.items() if step <= end}
    rating = OpenSkillRating.from_tree(archive["rating"])
    ratings = rating.estimates
    return RunData(
        printable(folder if folder.name else folder.resolve().name),
        settings,
        metrics,
        list(steps.values()),
        {
            player["player"]: ratings[name].mu
            for name, player in archive["players"].items()
            if player["agent"] is None and not player["is_own_code"]
        },
        stored_game(archive["game"]),
        *rating.score_matrix(list(steps)),
        _first_moves(archive, list(steps), network),
        reached(sweep.stops, metrics[-1]) if metrics else None,
        went_on_to,
        walked_seats(folder) if settings.get("prove") else (),
        MetaGame(**archive["meta_game"]) if archive.get("meta_game") and not went_on_to else None,
    )


def _first_moves(archive: StateDict, names: list[str], network: Networks) -> FirstMoves | None:
    game = stored_game(archive["game"])
    if game.openspiel_name is None or game.has_chance:
        return None
    try:
        agents = [Agent.from_tree(archive["players"][name]["agent"], network) for name in names]
    except MissingNetworkError:
        return None
    env = make_env(replace(game, own_rules=False), seed=0)
    policies = torch.cat([ask(as_player(agent, sample=True), env.turn())[0] for agent in agents])
    moves = names_of_moves(env.positions)
    return FirstMoves(moves, policies[:, list(moves)])


def load_groups(
    folders: Mapping[str, Sequence[Path]], network: Networks, sweeps: Container[Path] = ()
) -> Groups:
    """Read each group's runs. `sweeps` has the folders of the sweeps whose tables are shown."""
    every = [folder for group in folders.values() for folder in group]
    if not 0 < len(every) <= MAX_RUNS:
        raise InputError(
            f"a report takes at most {MAX_RUNS} runs, and at least 1, not {len(every)}"
        )
    check_distinct(every)
    return {
        label: [load_run(f, network, as_in_sweep=f.parent in sweeps) for f in group]
        for label, group in folders.items()
        if group
    }


def grouped_by(runs: Sequence[RunData], settings: Sequence[str]) -> Groups:
    """Runs that share the values of these settings."""
    names = list(normalize_keys({setting.strip().lstrip("-"): None for setting in settings}))
    for name in names:
        if name not in Config.model_fields:
            raise InputError(f"there is no setting {name!r}{suggestion(name, Config.model_fields)}")
    groups: Groups = {}
    for run in runs:
        label = ", ".join(f"{name} = {written(run.settings.get(name))}" for name in names)
        groups.setdefault(label, []).append(run)
    return groups


def split_by_game(groups: Groups) -> Groups:
    """A group's curve is a mean, so one with several games becomes a group for each."""
    split: Groups = {}
    for label, runs in groups.items():
        games = [run.game for run in runs]
        for identity in (identities := dict.fromkeys(map(identity_of, games))):
            name = f"{label} in {name_among(identity[0], games)}" if len(identities) > 1 else label
            split[name] = [run for run in runs if identity_of(run.game) == identity]
    return split


def written(value: Any) -> str:
    """A setting as a flag would take it."""
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
