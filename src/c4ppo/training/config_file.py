"""Settings in TOML: the shipped configs, a user's own, and a run's `config.toml`."""

import tomllib
from collections.abc import Container
from pathlib import Path
from typing import Any

import tomli_w

from c4ppo.agents.players.grammar import names_code
from c4ppo.agents.players.kaggle import names_bot
from c4ppo.league.settings import PLAYER_SETTINGS
from c4ppo.support.errors import InputError, suggestion
from c4ppo.support.files import read_text, user_path, write_atomically
from c4ppo.support.migrations import migrated
from c4ppo.support.own_code import Reference, is_reference
from c4ppo.support.settings import OWN_CODE, as_flags, normalize_keys
from c4ppo.support.shell import pasteable
from c4ppo.support.storage import VERSIONS, check_version
from c4ppo.training.config import Config
from c4ppo.training.defaults import shipped_configs


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return normalize_keys(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def read_settings(name_or_file: str | Path) -> dict[str, Any]:
    """The settings in a file or a shipped config. Their values are not checked yet."""
    path, shipped = user_path(name_or_file), shipped_configs()
    if not path.is_file():
        name = str(name_or_file)
        if name.lower() not in shipped:
            raise InputError(
                f"no config {name!r}{suggestion(name, shipped)}: give a TOML file or one of "
                + ", ".join(shipped)
            )
        path = shipped[name.lower()]
    settings = read_toml(path)
    if (version := settings.pop("format_version", None)) is not None:  # a run has stored it
        check_version("config", version, path)
        settings = migrated("config", version, settings)
    for name, value in settings.items():
        if isinstance(value, dict):
            raise InputError(f"{path}: settings go at the top level, not under [{name}]")
        if name not in Config.model_fields:
            hint = suggestion(name, Config.model_fields)
            raise InputError(f"{path}: unknown setting {name!r}{hint}")
    return settings


def read_config(name_or_file: str | Path, given: Container[str] = ()) -> dict[str, Any]:
    """The settings to start a run with. A file that a run has stored never chooses code to run.

    Args:
        name_or_file: As for `--config`.
        given: The settings that the user has given in another way.
    """
    settings, path = read_settings(name_or_file), user_path(name_or_file)
    if path.is_file() and "format_version" in read_toml(path):
        for name in sorted(
            {*Config.names_with(OWN_CODE), *PLAYER_SETTINGS, "teacher"} & settings.keys()
        ):
            values = settings[name] if isinstance(settings[name], list) else [settings[name]]
            if name not in given and any(map(_would_run_code, values)):
                raise InputError(
                    f"{path} was stored by a run, so the code that it names is not run unasked: "
                    f"add {pasteable(*as_flags({name: values}))}"
                )
    return with_code_beside(settings, name_or_file)


def _would_run_code(value: object) -> bool:
    return isinstance(value, str) and names_code(value)


def with_code_beside(settings: dict[str, Any], file: str | Path) -> dict[str, Any]:
    """Read each `FILE.py` from the TOML file's own folder, if it has that file."""

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return [moved(part) for part in value]
        folder = user_path(file).parent
        if names_bot(value) and (folder / value.partition(":")[2]).is_file():
            return f"kaggle:{folder / value.partition(':')[2]}"
        is_beside = is_reference(value) and (folder / Reference.read(value).place).is_file()
        if not is_beside:
            return value
        place = Reference.read(value).place
        return f"{folder / place}{value.removeprefix(place)}"

    return {name: moved(value) for name, value in settings.items()}


def write_config(path: Path, config: Config) -> None:
    settings = {name: "none" if v is None else v for name, v in config.to_plain().items()}
    text = tomli_w.dumps({"format_version": VERSIONS["config"]} | settings)
    write_atomically(path, text.encode(errors="replace"))
