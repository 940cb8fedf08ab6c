"""Which settings a resumed run may change."""

import math
from typing import Any

from c4ppo.errors import InputError
from c4ppo.run.config import OWN_FUNCTION, Config, TrackingSettings

_PLACE = ("run_dir", "resume")
_LENGTHS = ("total_timesteps", "max_seconds")
_MACHINE = ("threads", "cuda", "torch_deterministic", "compile", "precision")
CHANGEABLE = {*_LENGTHS, *_MACHINE, "checkpoint_seconds", *TrackingSettings.model_fields}


def given_settings(config: Config) -> dict[str, Any]:
    """Those that were passed, as opposed to left at their defaults."""
    return {name: value for name, value in config if name in config.model_fields_set - {*_PLACE}}


def resumed_config(stored: dict[str, Any], seconds: float, asked: Config) -> Config:
    """The stored settings, with those of `asked` that were given and that may change."""
    given = given_settings(asked)
    for name, value in stored.items():
        if value == OWN_FUNCTION and name in ("matchmaking", "admission") and name not in given:
            raise InputError(f"this run's {name} is your own function: pass it again, from Python")
    # Compared before they are combined, so that the message names the setting that was given.
    for name, value in asked.to_plain().items():
        automatic = value is None and name in ("backend", "network", "opening_moves", "overlap")
        if name not in given or automatic:
            given.pop(name, None)
        elif name not in CHANGEABLE and value != stored.get(name, value):
            raise InputError(
                f"{name} can't change on resume: it is {stored[name]!r}, not {value!r}"
            )
        elif name in _LENGTHS and value is not None and value < (stored[name] or 0):
            raise InputError(f"{name} can only grow on resume: it is {stored[name]}, not {value}")
    if stored["max_seconds"] is None and (given.get("max_seconds") or math.inf) <= seconds:
        raise InputError(
            f"max_seconds counts the whole run, which has taken {seconds:.0f} s so far"
        )
    if "max_seconds" not in given and given.get("total_timesteps", 0) > stored["total_timesteps"]:
        given["max_seconds"] = None  # the length that is asked for is in moves
    return Config(**stored | given)
