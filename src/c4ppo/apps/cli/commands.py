"""The table of subcommands, and running the one that a command line names."""

from collections.abc import Sequence
from importlib.metadata import version

from c4ppo.apps.cli import (
    analyze,
    estimate,
    evaluate,
    exploit,
    export,
    league,
    match,
    play,
    prove,
    replay,
    report,
    review,
    shape,
    sweep,
    tournament,
    train,
)
from c4ppo.apps.cli.output import progress_bar
from c4ppo.apps.cli.parsing import Parser
from c4ppo.support import progress
from c4ppo.support.own_code import as_input_errors

COMMANDS = {
    "train": train,
    "play": play,
    "report": report,
    "eval": evaluate,
    "analyze": analyze,
    "review": review,
    "match": match,
    "league": league,
    "tournament": tournament,
    "sweep": sweep,
    "exploit": exploit,
    "prove": prove,
    "export": export,
    "replay": replay,
    "estimate": estimate,
    "shape": shape,
}


def run_command(arguments: Sequence[str]) -> None:
    listing = "\n".join(f"  {name:11}{module.__doc__}" for name, module in COMMANDS.items())
    top = Parser("c4ppo", f"Connect Four agents by self-play PPO.\n\ncommands:\n{listing}")
    top.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the above")
    top.add_argument("--version", action="version", version=version("c4ppo"))
    name = top.read(arguments[:1] or ["--help"]).command

    parser = Parser(f"c4ppo {name}", COMMANDS[name].__doc__)
    parser.add_argument("--json", action="store_true", help="print only JSON")
    COMMANDS[name].add_arguments(parser)
    shown = progress.display.set(progress_bar)
    try:
        with as_input_errors():
            COMMANDS[name].run(parser.read(arguments[1:]))
    finally:
        progress.display.reset(shown)
