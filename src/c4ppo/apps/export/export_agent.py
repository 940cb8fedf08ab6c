"""`export_agent`: what `c4ppo export` writes."""

import warnings
from os import PathLike
from pathlib import Path

from c4ppo.agents.players.grammar import PlayerLike, agent_of, as_player, label_of
from c4ppo.agents.players.mixture import Mixture
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.apps.export import html_page, kaggle, onnx_model
from c4ppo.envs.make import GameLike
from c4ppo.evaluation.opinions import game_to_play
from c4ppo.support.errors import InputError
from c4ppo.support.files import check_can_write, user_path, write_atomically

MAX_SECONDS = 1.5
DEFAULT_FILES = {"kaggle": "submission.py", "onnx": "agent.onnx", "html": "agent.html"}
_FORMAT_OF_SUFFIX = {Path(file).suffix: format for format, file in DEFAULT_FILES.items()}


def export_agent(
    player: PlayerLike,
    path: str | PathLike[str],
    format: str | None = None,
    *,
    seconds: float = 1.0,
    env_id: "GameLike | None" = None,
    name: str | None = None,
) -> Path:
    """Write a network as one file for another program, and return its path.

    The file is run against the agent first, and is written only if they agree.

    Args:
        player: An agent, or a name such as a run folder.
        path: It may replace an earlier export, but no other file.
        format: `kaggle`, `onnx`, or `html` for a page to play on. By default it follows from the
            suffix: `.py`, `.onnx` or `.html`.
        seconds: Of search for each move on Kaggle, up to 1.5. With 0, it plays the top move.
        env_id: A game of your own, so that the check has real positions.
        name: What the page calls the agent. By default, the name of its folder or file.
    """
    path, loaded = user_path(path), as_player(player)
    format = (format or _FORMAT_OF_SUFFIX.get(path.suffix.lower(), "")).lower()
    if format not in DEFAULT_FILES:
        raise InputError(f'the format of {path} must be "kaggle", "onnx" or "html", not {format!r}')
    if not 0 <= seconds <= MAX_SECONDS:
        raise InputError(f"seconds must be from 0 to {MAX_SECONDS}, not {seconds}")
    if isinstance(loaded, Mixture):
        raise InputError("a mixture can't be exported: name one of its networks, as RUN@NAME")
    if not (agent := agent_of(loaded)):
        raise InputError(
            f"only a network can be exported, such as a run folder, not {label_of(player)!r}"
        )
    if loaded != NetworkPlayer(agent):
        advice = ": seconds sets its search" if format == "kaggle" else ""
        warnings.warn(f"only the player's network is exported{advice}", stacklevel=2)
    if env_id:
        agent, loaded_game = agent.frozen(), agent.game
        agent.game = game_to_play(loaded, env_id)
        if agent.game != loaded_game:  # the proof is for other rules
            agent.proof = None
    if format == "kaggle":
        check_can_write(path, "an exported agent", kaggle.MARK)
        content = kaggle.kaggle_file(agent, float(seconds))
    elif format == "html":
        check_can_write(path, "an exported page", html_page.MARK)
        content = html_page.html_page(agent, name or html_page.short_name(player))
    else:
        check_can_write(path, "an exported model", onnx_model.MARK)
        content = onnx_model.onnx_model(agent)
    write_atomically(path, content)
    return path
