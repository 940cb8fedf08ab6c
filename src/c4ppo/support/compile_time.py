"""How long this process has spent compiling, which is no part of a run's time."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, Timer

_NOTICE = "Compiling. This happens only once..."


class CompileTime:
    """Compilers tell it when they start and end. It announces a long wait."""

    def __init__(self) -> None:
        self._lock, self._under_way, self._seconds, self._start = Lock(), 0, 0.0, 0.0

    @property
    def seconds(self) -> float:
        with self._lock:
            return self._seconds + (time.monotonic() - self._start if self._under_way else 0)

    @contextmanager
    def also(self) -> Iterator[None]:
        """Count other work that is done only once on a machine, with any compiling within it."""
        start, before = time.monotonic(), self.seconds
        yield
        uncounted = time.monotonic() - start - (self.seconds - before)
        with self._lock:
            self._seconds += uncounted

    def on_start(self, _event: object = None) -> None:
        with self._lock:
            if not self._under_way:
                self._start = time.monotonic()
                self._notice = Timer(3, logging.getLogger("c4ppo").debug, [_NOTICE])
                self._notice.start()
            self._under_way += 1

    def on_end(self, _event: object = None) -> None:
        with self._lock:
            self._under_way -= 1
            if not self._under_way:
                self._seconds += time.monotonic() - self._start
                self._notice.cancel()


compile_time = CompileTime()


def now() -> float:
    """A clock that stops while code is compiled, so that a cold cache costs a run no training."""
    return time.monotonic() - compile_time.seconds
