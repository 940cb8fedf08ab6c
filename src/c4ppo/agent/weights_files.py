"""Where weights are found: in a file, in a run folder, in a run's archive, or in the package."""

import warnings
from os import PathLike
from pathlib import Path

from c4ppo.errors import InputError
from c4ppo.files import locate, user_path
from c4ppo.storage import Tree, load_tree

WEIGHTS_FILE = "agent.safetensors"
ARCHIVE_FILE = "archive.safetensors"
PRETRAINED = "pretrained"
_PRETRAINED_FILE = Path(__file__).with_name("pretrained.safetensors")


def read_weights(path: str | PathLike[str]) -> Tree:
    if path == PRETRAINED:
        warn_if_passed_over(PRETRAINED)
        return load_tree(_PRETRAINED_FILE, "weights")
    if not (player := archived_player(path)):
        return load_tree(locate(path, WEIGHTS_FILE), "weights")
    if not player["agent"]:
        raise InputError(f"{path} is the player {player['player']}, which has no weights")
    return player["agent"]


def archived_player(path: str | PathLike[str]) -> Tree | None:
    """The stored player that `RUN@NAME` names, or `None` if the path is not of that form."""
    if user_path(path).exists():
        return None
    run, _, name = str(path).rpartition("@")
    if not run or not user_path(run).exists():
        return None
    players = load_tree(locate(run, ARCHIVE_FILE), "archive")["players"]
    if name not in players:
        raise InputError(f"{run} has no archived policy {name!r}: it has {', '.join(players)}")
    return players[name]


def warn_if_passed_over(name: str) -> None:
    """Warn that `name` means a built-in player, where a user's run or file has that name too."""
    if locate(name, WEIGHTS_FILE).is_file():
        warnings.warn(
            f"{name} means the built-in player: for your own of that name, write ./{name}",
            stacklevel=1,
        )
