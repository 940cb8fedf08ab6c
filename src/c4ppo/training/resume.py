"""Which settings a resumed run may change."""

import math
from typing import Any

from c4ppo.agents.players.grammar import may_name_code
from c4ppo.envs.make import game_of
from c4ppo.league.settings import PLAYER_SETTINGS
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import UNKNOWN_FILE, Reference, is_reference
from c4ppo.support.settings import ADJUSTABLE, AUTOMATIC, OWN_CODE, PLACE, as_flags
from c4ppo.support.shell import pasteable
from c4ppo.support.storage import StateDict
from c4ppo.training.config import Config, layered


def given_settings(config: Config) -> dict[str, Any]:
    """The settings that were passed, as opposed to left at their defaults."""
    given = config.model_fields_set - Config.names_with(PLACE)
    return {name: value for name, value in config if name in given}


def resumed_config(checkpoint: StateDict, asked: Config) -> Config:
    """The stored settings, with those of `asked` that were given and that may change."""
    stored, given = checkpoint["config"], given_settings(asked)
    given = {
        name: value
        for name, value in given.items()
        if value is not None or name not in Config.names_with(AUTOMATIC)
    }
    if stored.get("fit_to_gpu") and given.get("num_envs", 0) > stored["num_envs"]:
        del given["num_envs"]  # the same command line, of a run that was made smaller
    _require_own_code(checkpoint, given)
    # Compared before they are combined, so that the message names the setting that was given.
    for name, value in asked.to_plain().items():
        was = stored.get(name, Config.model_fields[name].default)
        if name not in given or name in Config.names_with(ADJUSTABLE):
            continue
        if _identity(name, value) != _identity(name, was) and was != f"{UNKNOWN_FILE}:NAME":
            raise InputError(f"{name} can't change on resume: it is {was!r}, not {value!r}")
        if name == "env_id" and not is_reference(was):
            del given[name]
    _check_length(stored, checkpoint["clock"], given)
    return Config(**layered(stored, given))


def _require_own_code(checkpoint: StateDict, given: dict[str, Any]) -> None:
    """A stored name never runs code, so the user has to give each part of their own again."""
    stored, players = checkpoint["config"], checkpoint["league"]["archive"]["players"]
    code = {n: [stored[n]] for n in Config.names_with(OWN_CODE) if is_reference(stored.get(n))}
    objects = []
    named = {
        name: {p: players[p] for p in stored[name] if p in players} for name in PLAYER_SETTINGS
    }
    named["teacher"] = {stored["teacher"]: checkpoint["teacher"]} if checkpoint["teacher"] else {}
    for name, trees in named.items():
        own = [player for player, tree in trees.items() if tree["is_own_code"]]
        if not all(map(may_name_code, own)):
            objects.append(name)
        elif own:
            code[name] = stored[name]
    if lacking := [name for name in objects if name not in given]:
        raise InputError(
            f"this run's {lacking[0]} is your own function: pass it again, from Python"
        )
    if missing := sorted(code.keys() - given.keys()):
        flags = pasteable(*as_flags({name: code[name] for name in missing}))
        raise InputError(
            f"this run has code of your own, and files hold no code: add {flags} "
            f"or, from Python, pass {' and '.join(missing)} again"
        )


def _identity(name: str, value: Any) -> Any:
    """What must stay the same: a game may be spelled another way, and a file of code may move."""
    if name in Config.names_with(OWN_CODE) and is_reference(value):
        return Reference.read(value).call
    return game_of(value) if name == "env_id" else value


def _check_length(stored: dict[str, Any], clock: dict[str, Any], given: dict[str, Any]) -> None:
    """Check that the run only grows. One that was timed can go on by moves, and the reverse."""
    timed, moves = stored["max_seconds"] is not None, given.get("total_timesteps")
    unit = "max_seconds" if timed else "total_timesteps"
    if (given.get(unit) or math.inf) < stored[unit]:
        raise InputError(f"{unit} can only grow on resume: it is {stored[unit]}, not {given[unit]}")
    if not timed and (given.get("max_seconds") or math.inf) <= clock["seconds"]:
        raise InputError(
            f"max_seconds counts the whole run, which has taken {clock['seconds']:.0f} s so far"
        )
    if timed and moves and not given.get("max_seconds") and moves <= clock["global_step"]:
        raise InputError(
            f"total_timesteps counts the whole run, which has made {clock['global_step']:,} moves"
        )
