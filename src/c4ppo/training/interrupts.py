"""Ctrl-C and SIGTERM, held back until the current update is done and saved."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

PATIENCE = 1.5
"""Seconds that Ctrl-C waits for an update. A longer one is dropped, and a resume does it again."""


class Interrupted(KeyboardInterrupt):
    """Training stopped on request, and can be resumed."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("training was stopped, and can be resumed")
        self.signal_number = signal_number


_listeners: dict[object, list[int]] = {}
"""The signals that each open run has had. Runs share a handler, as they may close in any order."""
_earlier_handlers: dict[int, Any] = {}
_deadlines: list[threading.Timer] = []
"""That of the update that is under way, if it may be dropped."""


def _note(number: int, _frame: object) -> None:
    if any(_listeners.values()):
        raise Interrupted(number)
    for received in _listeners.values():
        received.append(number)
    if number == signal.SIGINT and _deadlines:  # whoever sends SIGTERM is not watching
        _deadlines[-1].start()


@contextmanager
def droppable() -> Iterator[None]:
    """A block that Ctrl-C ends after `PATIENCE`, as a second Ctrl-C would."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _deadlines.append(deadline := threading.Timer(PATIENCE, _thread.interrupt_main))
    try:
        yield
    finally:
        _deadlines.remove(deadline)
        deadline.cancel()


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """A list to which the first signal is added. A second one interrupts at once."""
    if threading.current_thread() is not threading.main_thread():  # only it gets signals
        yield []
        return
    if not _listeners:
        for number in (signal.SIGINT, signal.SIGTERM):
            _earlier_handlers[number] = signal.signal(number, _note)
    _listeners[key := object()] = []
    try:
        yield _listeners[key]
    finally:
        del _listeners[key]
        while _earlier_handlers and not _listeners:
            earlier_number, handler = _earlier_handlers.popitem()
            signal.signal(earlier_number, handler or signal.SIG_DFL)
