"""What all commands print the same way. Results go to standard output, and the rest to error."""

import json
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from shutil import which
from typing import Any

from tqdm import tqdm

from c4ppo.support.files import printable
from c4ppo.support.progress import Progress
from c4ppo.support.shell import pasteable


def note(message: str) -> None:
    tqdm.write(printable(message), file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data))


def print_written(paths: Sequence[Path], *, as_json: bool) -> None:
    if as_json:
        print_json({"files": [str(path) for path in paths]})
    else:
        print("\n".join(f"Wrote {path}" for path in paths))


def print_result(result: Any, *, as_json: bool) -> None:
    print(json.dumps(result.to_json()) if as_json else result)


@contextmanager
def progress_bar(total: int, unit: str, title: str | None) -> Iterator[Progress]:
    """A bar that shows only if the work takes a while, and seldom where it goes to a log."""
    live = sys.stderr.isatty()
    pace = {"delay": 0.5} if live else {"delay": 5, "mininterval": 5}
    with tqdm(
        desc=title, total=total, unit=f" {unit}", leave=not live, miniters=0, smoothing=0, **pace
    ) as bar:
        yield bar.update


def command_line(*arguments: object) -> str:
    """A command to paste, which works whether or not this environment is activated."""
    name = "c4ppo.exe" if sys.platform == "win32" else "c4ppo"
    script, on_path = Path(sysconfig.get_path("scripts"), name), which("c4ppo")
    if not script.exists():
        program = [sys.executable, "-m", "c4ppo"]
    elif on_path and script.samefile(on_path):
        program = ["c4ppo"]
    else:
        program = [os.path.relpath(script) if Path.cwd() in script.parents[1:] else str(script)]
    return pasteable(*program, *arguments)
