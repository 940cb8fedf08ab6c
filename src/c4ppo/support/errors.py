"""The failures that a user can act on. The commands show them as one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A setting, file or position can't be used. The message names the cause."""


class TooLittleMemoryError(InputError):
    """The work would not fit into the memory that is free now. It may later."""


class ChangedPartError(InputError):
    """A part of the user's no longer behaves as it did when the run began."""


class DivergedError(ArithmeticError):
    """Training no longer produces finite numbers."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A hint to append to a message, or nothing if no known word is close."""
    spellings = {spelling.lower(): spelling for spelling in known}
    close = get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f" (did you mean {spellings[close[0]]}?)" if close else ""
