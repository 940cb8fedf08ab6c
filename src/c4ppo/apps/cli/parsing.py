"""Reading a command line."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NoReturn, get_args

from pydantic import Field, TypeAdapter, ValidationError

from c4ppo.agents.players.grammar import GRAMMAR
from c4ppo.ratings.rating import RatingMethod
from c4ppo.support.errors import InputError, suggestion
from c4ppo.support.own_code import is_reference
from c4ppo.support.settings import Whole

_MISREAD_NUMBER = re.compile(r"-(?!\d*\.?\d+$)(\d|\.\d|inf)")
"""argparse knows that -1 and -0.5 are numbers, but would take -1e-3 for a flag."""


class Parser(argparse.ArgumentParser):
    """It takes `_` for `-` in a flag, and raises an `InputError` where argparse would exit."""

    def __init__(self, prog: str, description: str | None) -> None:
        super().__init__(
            prog,
            description=description,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        tidied: list[str] = []
        for argument in arguments:
            name, equals, value = argument.partition("=")
            if name.startswith("--"):
                tidied.append(self._known_flag(name) + equals + value)
            elif _MISREAD_NUMBER.match(argument) and tidied and tidied[-1].startswith("--"):
                tidied[-1] += f"={argument}"
            else:
                tidied.append(argument)
        return self.parse_intermixed_args(tidied)

    def add_option(
        self, flag: str, kind: Any, default: Any, text: str = "", word: str = "N"
    ) -> None:
        """A flag whose value is read as a setting of this `kind` would be, or is one of a tuple."""
        text = "; ".join(filter(None, [text, f"default: {default}" * (default is not None)]))
        if isinstance(kind, tuple):
            self.add_argument(flag, type=str.lower, choices=kind, default=default, help=text)
        else:
            self.add_argument(flag, type=checked(kind), default=default, metavar=word, help=text)

    def add_player(self, *names: str, **options: Any) -> None:
        """A `PLAYER` under each name, and the flag for their networks."""
        for name in names or ["player"]:
            self.add_argument(name, metavar=name.upper(), help=GRAMMAR, **options)
        self.add_network()

    def add_network(self) -> None:
        self.add_argument(
            "--network",
            type=_reference,
            action="append",
            metavar="FILE.py:NAME",
            help="the code of a network of your own; repeat it for several",
        )

    def add_game(self) -> None:
        self.add_argument(
            "--env-id", metavar="GAME", help="such as c4-7x8; default: the network's game, or c4"
        )

    def add_rating_method(self, default: str | None) -> None:
        self.add_option(
            "--rating-method", get_args(RatingMethod), default, "which rating ranks the players"
        )

    def add_seed(self) -> None:
        self.add_option("--seed", Whole, 0)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def _known_flag(self, typed: str) -> str:
        flags = [flag for action in self._actions for flag in action.option_strings]
        if (flag := typed.replace("_", "-")) not in [*flags, "--"]:
            raise InputError(f"unknown flag {typed}{suggestion(flag, flags)}")
        return flag


def at_most(limit: float, kind: Any = Whole) -> Any:
    return Annotated[kind, Field(le=limit)]


def _reference(text: str) -> str:
    if not is_reference(text):
        raise argparse.ArgumentTypeError(
            f"write FILE.py:NAME or MODULE:NAME, not {text!r}; a built-in network needs no flag"
        )
    return text


def checked(kind: Any) -> Callable[[str], Any]:
    """An argparse type that reads a value as a setting of this kind would."""

    def convert(text: str) -> Any:
        try:
            return TypeAdapter(kind).validate_python(text)
        except ValidationError as error:
            raise argparse.ArgumentTypeError(
                f"{text!r}: {error.errors()[0]['msg'].lower()}"
            ) from None

    return convert
