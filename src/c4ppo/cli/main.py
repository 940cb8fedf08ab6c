"""The `c4ppo` command: it picks a subcommand, and turns failures into one line each."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from c4ppo.cli import (
    analyze,
    estimate,
    evaluate,
    exploit,
    export,
    league,
    match,
    play,
    replay,
    report,
    shape,
    train,
)
from c4ppo.cli.output import note
from c4ppo.cli.parsing import Parser
from c4ppo.errors import DivergedError, InputError

COMMANDS = {
    "train": train,
    "play": play,
    "report": report,
    "eval": evaluate,
    "analyze": analyze,
    "match": match,
    "league": league,
    "exploit": exploit,
    "export": export,
    "replay": replay,
    "estimate": estimate,
    "shape": shape,
}


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note(f"warning: {message}")
            _run(sys.argv[1:] if arguments is None else list(arguments))
    except InputError as error:
        _fail(str(error), 2)
    except DivergedError as error:
        _fail(str(error), 1)
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except KeyboardInterrupt as stop:
        sys.exit(128 + getattr(stop, "signal_number", signal.SIGINT))


def _run(arguments: Sequence[str]) -> None:
    listing = "\n".join(f"  {name:9}{module.__doc__}" for name, module in COMMANDS.items())
    top = Parser("c4ppo", f"Connect Four agents by self-play PPO.\n\ncommands:\n{listing}")
    top.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the above")
    top.add_argument("--version", action="version", version=version("c4ppo"))
    name = top.read(arguments[:1] or ["--help"]).command

    parser = Parser(f"c4ppo {name}", COMMANDS[name].__doc__)
    parser.add_argument("--json", action="store_true", help="print only JSON")
    COMMANDS[name].add_arguments(parser)
    COMMANDS[name].run(parser.read(arguments[1:]))


def _fail(message: str, status: int) -> None:
    note(f"error: {' '.join(message.splitlines())}")
    sys.exit(status)
