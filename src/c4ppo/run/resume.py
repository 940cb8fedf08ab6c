"""Which settings a resumed run may change."""

import math
from typing import Any

from c4ppo.envs.make import game_of
from c4ppo.errors import InputError
from c4ppo.run.config import OWN_FUNCTION, Config
from c4ppo.settings import ADJUSTABLE, AUTOMATIC, PLACE


def given_settings(config: Config) -> dict[str, Any]:
    """The settings that were passed, as opposed to left at their defaults."""
    given = config.model_fields_set - Config.names_with(PLACE)
    return {name: value for name, value in config if name in given}


def resumed_config(stored: dict[str, Any], clock: dict[str, Any], asked: Config) -> Config:
    """The stored settings, with those of `asked` that were given and that may change."""
    given = given_settings(asked)
    for name, value in stored.items():
        if value == OWN_FUNCTION and name in ("matchmaking", "admission") and name not in given:
            raise InputError(f"this run's {name} is your own function: pass it again, from Python")
    # Compared before they are combined, so that the message names the setting that was given.
    for name, value in asked.to_plain().items():
        automatic = value is None and name in Config.names_with(AUTOMATIC)
        same_game = name == "env_id" and game_of(value) == game_of(stored[name])
        if name not in given or automatic or same_game:
            given.pop(name, None)
        elif name not in Config.names_with(ADJUSTABLE) and value != stored.get(name, value):
            raise InputError(
                f"{name} can't change on resume: it is {stored[name]!r}, not {value!r}"
            )
    return Config(**stored | given | _new_length(stored, clock, given))


def _new_length(
    stored: dict[str, Any], clock: dict[str, Any], given: dict[str, Any]
) -> dict[str, Any]:
    """Check that the run only grows. One that was timed can go on by moves, and the reverse."""
    timed, moves = stored["max_seconds"] is not None, given.get("total_timesteps")
    unit = "max_seconds" if timed else "total_timesteps"
    if (given.get(unit) or math.inf) < stored[unit]:
        raise InputError(f"{unit} can only grow on resume: it is {stored[unit]}, not {given[unit]}")
    if not timed and (given.get("max_seconds") or math.inf) <= clock["seconds"]:
        raise InputError(
            f"max_seconds counts the whole run, which has taken {clock['seconds']:.0f} s so far"
        )
    if not timed or moves is None or given.get("max_seconds"):
        return {}
    if moves <= clock["global_step"]:
        raise InputError(
            f"total_timesteps counts the whole run, which has made {clock['global_step']:,} moves"
        )
    return {"max_seconds": None}
