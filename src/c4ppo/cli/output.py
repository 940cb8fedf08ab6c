"""What all commands print the same way. Results go to standard output, and the rest to error."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from shutil import which
from typing import Any

from tqdm import tqdm

from c4ppo.files import printable


def note(message: str) -> None:
    tqdm.write(printable(message), file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data))


def print_written(paths: Sequence[Path], *, as_json: bool) -> None:
    if as_json:
        print_json({"files": [str(path) for path in paths]})
    else:
        print("\n".join(f"Wrote {path}" for path in paths))


def progress_bar(total: int, unit: str, description: str | None = None) -> tqdm:
    """It shows only if the work takes a while, and seldom where it goes to a log."""
    live = sys.stderr.isatty()
    pace = {"delay": 0.5} if live else {"delay": 5, "mininterval": 5}
    return tqdm(desc=description, total=total, unit=f" {unit}", leave=not live, miniters=0, **pace)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def span(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """The first column is set to the left, and the others to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        right = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print("  ".join([first.ljust(widths[0]), *right]).rstrip())


def command_line(*arguments: object) -> str:
    """A command to paste, which works whether or not this environment is activated."""
    script = Path(sys.executable).with_name("c4ppo")
    program = "c4ppo"
    if script.exists() and which(program) != str(script):
        program = os.path.relpath(script) if Path.cwd() in script.parents[1:] else str(script)
    words = [program, *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
