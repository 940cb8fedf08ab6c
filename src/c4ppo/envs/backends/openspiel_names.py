"""From a name such as `hex(board_size=7)` to OpenSpiel's rules, and to one spelling of the name."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pyspiel

from c4ppo.games.connect.game import CONNECT_FOUR, DOMINANT
from c4ppo.support.errors import InputError, suggestion

Parameters = dict[str, Any]
"""As OpenSpiel parses them: the game's `name` is one of them, and a value may be another game."""

TURN_BASED = "turn_based_simultaneous_game"
MAX_SIZE = 100_000
_MAX_DIMENSION = 100
_NOT_A_DIMENSION = re.compile(r"^max_|(horizon|seed|bonus|score)$")
_UNKNOWN = (
    "use c4, another board such as c4-7x8 (4 in a row, 7 rows, 8 columns), c4-dominant, or an "
    "OpenSpiel game such as tic_tac_toe or hex(board_size=7)"
)


@cache
def load_rules(name: str | None) -> Any:
    """OpenSpiel's game of this name.

    A game with simultaneous moves comes in its turn-based form: the players choose one after the
    other, and the second does not see the first's choice.
    """
    rules = pyspiel.load_game(written := _written(_parse(str(name))))
    is_simultaneous = rules.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    return pyspiel.load_game_as_turn_based(written) if is_simultaneous else rules


def name_of_rules(rules: Any) -> str:
    """The reverse of `load_rules`: the turn-based form has the name of the game inside it."""
    wrapped = re.fullmatch(rf"{TURN_BASED}\(game=(.*)\)", str(rules), re.DOTALL)
    return wrapped[1] if wrapped else str(rules)


def canonical_name(typed: str) -> str:
    """The name with its parameters in order, and without those that change nothing."""
    return _written(_without_defaults(_parse(typed))).removesuffix("()")


def is_written_in_python(rules: Any) -> bool:
    """Whether this game, or one that it is made from, is Python code."""
    inner = [value for value in rules.get_parameters().values() if isinstance(value, dict)]
    return not type(rules).__module__.startswith("pyspiel") or any(
        is_written_in_python(pyspiel.load_game(_written(game))) for game in inner
    )


@contextmanager
def quiet_errors() -> Iterator[None]:
    """OpenSpiel's C++ code prints each error before it raises it, and some fill a page."""
    sys.stderr.flush()
    original, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        os.close(nowhere)


def _parse(typed: str) -> Parameters:
    # A space inside a value counts, as in `stack=300 300`.
    text = re.sub(r"\s*([(),=])\s*", r"\1", typed.strip())
    try:
        with quiet_errors():
            parameters = pyspiel.game_parameters_from_string(text)
    except pyspiel.SpielError:
        raise InputError(f"unknown game {typed!r}, which can't be read: {_UNKNOWN}") from None
    _check(parameters, typed)
    # OpenSpiel's parser skips what it does not understand, such as the 3 of `hex(3)`.
    if len(re.findall(r"[^(),]+", text)) != 1 + _count(parameters):
        raise InputError(f"write each parameter of {typed!r} once, as in hex(board_size=7)")
    return parameters


def _count(parameters: Parameters) -> int:
    inner = [value for value in parameters.values() if isinstance(value, dict)]
    return len(parameters) - 1 + sum(map(_count, inner))


def _kinds(name: str) -> dict[str, Any]:
    """The registered games by name. Those in Python are registered only once they are imported."""
    if name not in pyspiel.registered_names():
        import_module("open_spiel.python.games")
    return {kind.short_name: kind for kind in pyspiel.registered_games()}


def _check(parameters: Parameters, typed: str) -> None:
    """Name a mistake better than OpenSpiel would, and refuse a size that would crash it."""
    name = str(parameters.get("name", ""))
    if name not in (kinds := _kinds(name)):
        hint = suggestion(name, [CONNECT_FOUR.name, DOMINANT.name, *kinds])
        raise InputError(f"unknown game {typed!r}{hint}: {_UNKNOWN}")
    defaults = kinds[name].parameter_specification
    if "filename" in defaults and not kinds[name].default_loadable:
        raise InputError(f"c4ppo can't play {name}, which is made from a file")
    if "game" in defaults and "game" not in parameters:
        raise InputError(f"{name} is made from another game: write {name}(game=tic_tac_toe())")
    for key in sorted(parameters.keys() - {"name"}):
        if key not in defaults:
            raise InputError(f"{name} has no parameter {key!r}{suggestion(key, defaults)}")
        value, default = parameters[key], defaults[key]
        if type(value) is not type(default):
            example = "tic_tac_toe()" if isinstance(default, dict) else repr(default)
            raise InputError(f"{name} needs a value like {example} for {key}, not {value}")
        if isinstance(value, dict):
            _check(value, typed)
        elif type(value) is int and value != default:
            _check_range(name, key, value, default)
    given = defaults | parameters
    if "dims" in given and given.get("size", 1) ** given["dims"] > MAX_SIZE:
        # OpenSpiel would try to allocate such a board before its size could be asked for.
        raise InputError(f"{typed} is too large: the limit is {MAX_SIZE:,} cells")


def _check_range(name: str, key: str, value: int, default: int) -> None:
    """A number that may be a side of a board stays small, since OpenSpiel allocates unchecked."""
    if 0 < default <= _MAX_DIMENSION and not _NOT_A_DIMENSION.search(key):
        least, most = 1, _MAX_DIMENSION
    else:
        least, most = min(0, default), 2**31 - 1 if key.endswith("seed") else MAX_SIZE
    if not least <= value <= most:
        raise InputError(f"{name}: {key} must be from {least} to {most:,}, not {value}")


def _without_defaults(parameters: Parameters) -> Parameters:
    """A listed default is not always the real one: Hex's `num_rows` follows its `board_size`."""
    kind = _kinds(parameters["name"])[parameters["name"]]
    defaults = kind.parameter_specification

    def in_effect(given: Parameters) -> Parameters:
        return defaults | pyspiel.load_game(_written(given)).get_parameters()

    kept = {
        key: _without_defaults(value) if isinstance(value, dict) else value
        for key, value in parameters.items()
    }
    if not kind.default_loadable:  # its parameters have to be given
        return kept
    for key in [key for key in kept if key in defaults and kept[key] == defaults[key]]:
        shorter = {other: value for other, value in kept.items() if other != key}
        if in_effect(shorter) == in_effect(kept):
            kept = shorter
    return kept


def _written(value: Any) -> str:
    if isinstance(value, dict):
        listed = (f"{key}={_written(value[key])}" for key in sorted(value.keys() - {"name"}))
        return f"{value['name']}({','.join(listed)})"
    # OpenSpiel reads no exponents.
    return np.format_float_positional(value, trim="0") if isinstance(value, float) else str(value)
