"""What a sweep's runs were trained with, so that a sweep that is run again mixes nothing up.

A run's settings only name the user's code and players. `sweep.json` has their checksums, and
the results for the report.
"""

import hashlib
import inspect
import json
from collections.abc import Iterator
from dataclasses import asdict
from importlib import import_module
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from c4ppo.agents.players.grammar import agents_of, load_player, names_code, names_own_search
from c4ppo.agents.players.kaggle import names_bot
from c4ppo.agents.players.player import Player
from c4ppo.apps.report.sweeps import LEDGER_FILE, Results, read_ledger
from c4ppo.apps.sweep.earlier_defaults import ERAS
from c4ppo.apps.sweep.experiment import Trial
from c4ppo.league.settings import PLAYER_SETTINGS
from c4ppo.support.errors import InputError
from c4ppo.support.files import check_can_write, user_path, write_atomically
from c4ppo.support.own_code import Reference, is_reference, load_code
from c4ppo.support.settings import OWN_CODE
from c4ppo.support.storage import VERSIONS, checksum
from c4ppo.training.config import Config
from c4ppo.training.config_file import read_toml
from c4ppo.training.folder import CONFIG_FILE
from c4ppo.training.metrics_file import read_metrics


def enter_trials(
    out: Path, trials: list[Trial], stops: list[tuple[str, str, float]]
) -> list[Trial]:
    """Refuse runs that were trained with other code or players. Returns the trials to train."""
    ledger = _read(out, trials)
    for era, as_then in ERAS.items():
        if ledger[era]:
            trials = [trial._replace(settings=as_then(trial.settings)) for trial in trials]
    for trial in trials:
        now = dict(_checksums(Config(**trial.settings)))
        before = ledger["inputs"].get(trial.folder.name, {}) if read_metrics(trial.folder) else {}
        if changed := [name for name in now if before.get(name, now[name]) != now[name]]:
            raise InputError(
                f"{changed[0]} has changed since {trial.folder} was trained with it: "
                "use a new --out folder, or delete the runs that used it"
            )
        ledger["inputs"][trial.folder.name] = now
    out.mkdir(parents=True, exist_ok=True)
    _write(out, ledger, Results(variants_of(trials), stops=stops))
    return trials


def enter_results(out: Path, results: Results) -> None:
    _write(out, read_ledger(out), results)


def variants_of(trials: list[Trial]) -> dict[str, list[str]]:
    return {t.label: [same.folder.name for same in trials if same.label == t.label] for t in trials}


def _write(out: Path, ledger: dict[str, Any], results: Results) -> None:
    content = json.dumps(ledger | {"results": asdict(results)}, indent=1)
    write_atomically(out / LEDGER_FILE, content.encode())


def _read(out: Path, trials: list[Trial]) -> dict[str, Any]:
    if not (path := out / LEDGER_FILE).exists():
        is_earlier = any(_is_from_earlier_release(trial.folder) for trial in trials)
        header = {"format": "sweep", "format_version": VERSIONS["sweep"]}
        eras = dict.fromkeys(ERAS, is_earlier)
        return header | eras | {"inputs": {}}
    check_can_write(path, "c4ppo's record of a sweep", b'"format": "sweep"')
    return read_ledger(out)


def _is_from_earlier_release(folder: Path) -> bool:
    return (folder / CONFIG_FILE).is_file() and read_toml(folder / CONFIG_FILE)[
        "format_version"
    ] < 3


def _checksums(config: Config) -> Iterator[tuple[str, str]]:
    """For each setting that names code or weights: what a message calls it, and its checksum."""
    for setting in sorted(Config.names_with(OWN_CODE)):
        if is_reference(code := getattr(config, setting)):
            yield f"the code of {setting}", _of_code(code)
    for setting in (*PLAYER_SETTINGS, "initial_weights", "teacher"):
        players = getattr(config, setting)
        for name in [players] if isinstance(players, str) else players or ():
            if names_code(name):
                yield f"the code of {name}", _of_code(name)
            elif names_own_search(name):
                continue
            elif of_weights := checksum_of_weights(load_player(name, config.own_network)):
                yield f"the player {name}", of_weights


def checksum_of_weights(player: Player) -> str:
    """Of its network, or of all those of a mixture. It is empty for a player without any."""
    return "".join(checksum(agent.network.state_dict()) for agent in agents_of(player))


def _of_code(reference: str) -> str:
    """Of its file, and of all that this imports from its own folder or the working one."""
    place = reference.partition(":")[2] if names_bot(reference) else Reference.read(reference).place
    is_file = place.lower().endswith(".py")
    load_code(reference) if not names_bot(reference) else load_player(reference)  # names any fault
    file = user_path(place) if is_file else Path(inspect.getfile(import_module(place)))
    finder = ModuleFinder([str(file.parent), "."], excludes=["c4ppo"])
    finder.run_script(str(file))
    files = (getattr(module, "__file__", None) for module in finder.modules.values())
    digests = sorted(hashlib.sha256(Path(f).read_bytes()).digest() for f in files if f)
    return hashlib.sha256(b"".join(digests)).hexdigest()
