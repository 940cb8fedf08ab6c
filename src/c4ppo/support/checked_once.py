"""Asking once, and not at every call, what can't change during a rollout or an update."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Literal, TypeVar

T = TypeVar("T")
Aspect = Literal["layers", "weights"]
"""What an answer depends on: only on how a network is built, or on its weights too."""
_answers: ContextVar[dict[Aspect, dict[Any, Any]] | None] = ContextVar("answers", default=None)


@contextmanager
def while_unchanged(*aspects: Aspect) -> Iterator[None]:
    """A promise that this thread changes these aspects of no network until the block ends."""
    token = _answers.set({aspect: {} for aspect in aspects})
    try:
        yield
    finally:
        _answers.reset(token)


@contextmanager
def anything_may_change() -> Iterator[None]:
    """Lift that promise while a user's code runs, and then forget all the answers."""
    with while_unchanged():
        yield
    for known in (_answers.get() or {}).values():
        known.clear()


def checked_once(aspect: Aspect) -> Callable[[Callable[[Any], T]], Callable[[Any], T]]:
    """Remember a function's answer about each network, for as long as that promise holds."""

    def decorate(function: Callable[[Any], T]) -> Callable[[Any], T]:
        @wraps(function)
        def remembering(network: Any) -> T:
            if (known := (_answers.get() or {}).get(aspect)) is None:
                return function(network)
            if (key := (function, network)) not in known:
                known[key] = function(network)
            return known[key]

        return remembering

    return decorate
