"""Where weights are found: in a file, in a run folder, in a run's archive, or in the package."""

from os import PathLike
from pathlib import Path

from c4ppo.support.errors import InputError
from c4ppo.support.files import locate, user_path
from c4ppo.support.storage import FOR_TORCH_WEIGHTS, StateDict, load_tree

WEIGHTS_FILE = "agent.safetensors"
ARCHIVE_FILE = "archive.safetensors"
PRETRAINED = "pretrained"
_PRETRAINED_FILE = Path(__file__).with_name("pretrained.safetensors")
RUN_IS_MIXTURE = "run_is_mixture"
"""A key of the weights file. If it is true, the run's folder names its mixture, and not these."""


def stands_for_mixture(path: str | PathLike[str], weights: StateDict) -> bool:
    """Whether `path`, where these weights were found, is the folder of a PSRO run."""
    return bool(weights.get(RUN_IS_MIXTURE)) and user_path(path).is_dir()


def read_weights(path: str | PathLike[str]) -> StateDict:
    if isinstance(path, dict):
        raise InputError(f"a path is needed here, not a state_dict. {FOR_TORCH_WEIGHTS}")
    if path == PRETRAINED:
        refuse_if_ambiguous(PRETRAINED)
        return pretrained_weights()
    if not (player := archived_player(path)):
        weights = load_tree(locate(path, WEIGHTS_FILE), "weights")
        if stands_for_mixture(path, weights):
            raise InputError(
                f"the result of the PSRO run {path} is a mixture, which load_player loads. For one "
                f"of its networks, name {path}@NAME or {locate(path, WEIGHTS_FILE)}"
            )
        return weights
    if not player["agent"]:
        raise InputError(f"{path} is the player {player['player']}, which has no weights")
    return player["agent"]


def archived_player(path: str | PathLike[str]) -> StateDict | None:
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


def pretrained_weights() -> StateDict:
    return load_tree(_PRETRAINED_FILE, "weights")


def refuse_if_ambiguous(name: str) -> None:
    """Refuse a built-in player's name where a user's run or weights have that name too."""
    try:
        load_tree(locate(name, WEIGHTS_FILE), "weights")
    except (InputError, OSError):
        return
    raise InputError(
        f"{name} is both a built-in player and yours in this folder: write ./{name} for yours, "
        "or rename yours to use the built-in one"
    )
