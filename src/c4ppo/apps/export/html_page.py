"""The exported page: the board of `play --web`, with the ONNX model in place of the server."""

import base64
import json
from os import PathLike
from pathlib import Path

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import PlayerLike
from c4ppo.agents.proof import network_and
from c4ppo.apps.export.onnx_model import onnx_model
from c4ppo.apps.web.one_file import BOARD_PAGE, as_one_file
from c4ppo.apps.web.opponents import GENTLE_SLIPS
from c4ppo.games.connect.game import board_size
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.support.files import printable, user_path

MARK = b"""<meta name="generator" content="c4ppo's board">"""
_SCRIPTS = Path(__file__).with_name("page")
RUNTIME = json.loads((_SCRIPTS / "runtime.json").read_text("utf-8"))
"""Where the page gets onnxruntime-web, and its files' hashes."""


def html_page(agent: Agent, name: str) -> bytes:
    name = printable(name)
    setup = _board_of(agent.game) | {
        "opponents": [{"name": name, "has_network": True}],
        "seat": 0,
        "has_search": False,
        "about": _about(agent, name),
    }
    data = {
        "setup": setup,
        "runtime": RUNTIME,
        "gentle_slips": GENTLE_SLIPS,
        "model": base64.b64encode(onnx_model(agent)).decode(),
    }
    return as_one_file(BOARD_PAGE, {"server.js": _SCRIPTS / "model.js"}, data).encode()


def short_name(player: PlayerLike) -> str:
    """A page is for sharing, so it does not tell where on the disk its agent was."""
    if not isinstance(player, str | PathLike):
        return "an agent"
    path = user_path(player)
    return path.resolve().name if path.name in ("", "..") else path.name


def _board_of(game: Game) -> dict[str, object]:
    size = board_size(game.openspiel_name)
    if not (size and game.is_in_openspiel):
        raise InputError(
            f"the page knows the ordinary rules of Connect Four only, on any board, not "
            f"{game.name}. In a notebook, play(player) takes any game"
        )
    return dict(zip(("rows", "columns", "connect"), size, strict=True))


def _about(agent: Agent, name: str) -> str:
    if not (proof := agent.proof):
        return f"You are playing {name}."
    claims = [
        f"{'wins every game' if result['worst_result'] == 1 else 'never loses'} moving {seat}"
        for seat, result in proof.seats.items()
    ]
    return (
        f"You are playing {name}, {network_and(proof.stored_moves)}. "
        f"At normal strength it is proven: it {' and '.join(claims)}."
    )
