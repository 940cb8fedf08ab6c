"""The settings that follow from a run's game, where the user has not given them.

`Config`'s own defaults are tuned for Connect Four.
"""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from c4ppo.games.game import Game

_PACKAGE = Path(__file__).parents[1]
_MOST_BOARDS, _FEWEST_BOARDS, _FEWEST_UPDATES = 2048, 256, 300
_MOVES_A_SECOND = {"torch": 30_000, "openspiel": 15_000, "pettingzoo": 7_000}
"""Roughly, on two cores. It only sizes the batch of a timed run."""
_SMALL_OBSERVATION = 64
_NEEDS_OPPONENTS = {
    *("opponents", "opponents_share", "matchmaking", "active_opponents", "admission"),
    *("central_critic", "novelty_coef"),
}


def shipped_configs() -> dict[str, Path]:
    """A wheel has them inside the package, and a checkout has them at its top."""
    packaged = _PACKAGE / "configs"
    folder = packaged if packaged.is_dir() else _PACKAGE.parents[1] / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def recipe_for(game: Game, given: Mapping[str, Any]) -> dict[str, Any]:
    """With hidden information, that of `--config poker`, since plain self-play cycles there."""
    if not game.hides:
        return {}
    recipe = tomllib.loads(shipped_configs()["poker"].read_text())
    left_out = {"max_seconds"}
    if game.observation_size > _SMALL_OBSERVATION or given.get("initial_weights"):
        left_out.add("network")
    if "ent_coef" in given:
        left_out.add("final_ent_coef")
    if any(given.get(name) for name in _NEEDS_OPPONENTS):
        left_out.add("self_play_share")
    if given.get("network"):
        left_out.add("network")
    left_out |= given.keys() - {"network"}
    return {name: value for name, value in recipe.items() if name not in left_out}


def batch_for(backend: str, moves: int, seconds: float | None, steps: int) -> int:
    """How many boards: fewer where a run would otherwise end after a few large updates."""
    moves = int(seconds * _MOVES_A_SECOND[backend]) if seconds else moves
    boards = _MOST_BOARDS
    while boards > _FEWEST_BOARDS and moves < _FEWEST_UPDATES * boards * steps:
        boards //= 2
    return boards
