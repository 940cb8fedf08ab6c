"""Runs a Kaggle bot's file in a process of its own, which can be killed if the bot hangs.

It reads one `Request` a line, as JSON, and writes one `Answer`. It needs only the standard library.
"""

import json
import os
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, TextIO, TypedDict


class Request(TypedDict):
    copy: int
    """Which copy of the bot is to answer. A new number loads the file afresh."""
    keep: list[int]
    """The other copies whose games may go on."""
    arguments: list[dict[str, Any]]
    """The observation and the configuration; or nothing, to load the file only."""


class Answer(TypedDict, total=False):
    column: int | None
    fault: str
    """What the bot did in place of a move, as the end of a sentence."""


class Struct(dict[str, Any]):
    """Bots write `observation.board` as well as `observation["board"]`."""

    def __init__(self, entries: dict[str, Any]) -> None:
        super().__init__(entries)
        vars(self).update(entries)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = self[name] = value


def answer_of(bot: Callable[..., Any], arguments: list[dict[str, Any]]) -> Answer:
    """Call a bot as Kaggle does: with as many of the two arguments as it takes."""
    code = getattr(bot, "__code__", None)
    try:
        column = bot(*map(Struct, arguments[: code.co_argcount if code else None]))
    except (Exception, SystemExit) as error:
        return {"fault": _describe(error)}
    if column is not None and type(column) is not int:
        kind = f"{type(column).__module__}.{type(column).__name__}".removeprefix("builtins.")
        return {"fault": f"returned {column!r:.40}, a {kind}, where Kaggle needs a plain int"}
    return {"column": column}


def _describe(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
    place = f" at line {frames[0].lineno}" if frames else ""
    return f"raised {type(error).__name__}{place}: {error}".rstrip(": ")[:300]


def _load(source: str, path: str) -> Callable[..., Any]:
    """Kaggle takes the last callable, and defines neither `__file__` nor a `__main__`."""
    names: dict[str, Any] = {}
    exec(compile(source, path, "exec"), names)
    if not (found := [value for value in names.values() if callable(value)]):
        raise LookupError("the file defines no function")
    return found[-1]


def _listen(requests: TextIO, lines: SimpleQueue[str]) -> None:
    for line in requests:
        lines.put(line)
    os._exit(0)  # the parent has gone, and the bot may be hanging


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a bot prints must not pass for an answer
    lines: SimpleQueue[str] = SimpleQueue()
    Thread(target=_listen, args=(requests, lines), daemon=True).start()
    source, path = json.loads(lines.get())
    sys.path.append(str(Path(path).parent))
    copies: dict[int, Callable[..., Any]] = {}
    while True:
        request: Request = json.loads(lines.get())
        copies = {n: bot for n, bot in copies.items() if n in (request["copy"], *request["keep"])}
        answer: Answer = {}
        try:
            if request["copy"] not in copies:
                copies[request["copy"]] = _load(source, path)
        except (Exception, SystemExit) as error:
            answer = {"fault": _describe(error)}
        if request["arguments"] and not answer:
            request["arguments"][1]["__raw_path__"] = path  # by which a bot finds its other files
            answer = answer_of(copies[request["copy"]], request["arguments"])
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
