"""Passing a worker's warnings and notes on to the sweep, which shows them as they come."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.queues import SimpleQueue

Messages = SimpleQueue[tuple[int, str]]
"""Each has a level of `logging`, and its text."""


class _Sender(logging.Handler):
    def __init__(self, messages: Messages, prefix: str) -> None:
        super().__init__()
        self._messages, self._prefix = messages, prefix

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.put((record.levelno, record.getMessage()))

    def warn(self, message: Warning | str, *_: object, **__: object) -> None:
        self._messages.put((logging.WARNING, f"warning: {self._prefix}{message}"))


@contextmanager
def sending_to(messages: Messages, prefix: str) -> Iterator[None]:
    """In a worker: send all that `c4ppo train` would show. `prefix` goes before each warning."""
    logger, sender = logging.getLogger("c4ppo"), _Sender(messages, prefix)
    logger.handlers, logger.propagate = [sender], False
    logger.setLevel(logging.DEBUG)  # the sweep's own level decides what is shown
    with warnings.catch_warnings():  # a warning that an earlier run gave counts as new again
        warnings.showwarning = sender.warn
        yield


def log_new(messages: Messages, seen: set[str]) -> None:
    """In the sweep: log the messages that have come. Those that each seed repeats show once."""
    while not messages.empty():
        level, text = messages.get()
        if text not in seen:
            seen.add(text)
            logging.getLogger("c4ppo").log(level, text)
