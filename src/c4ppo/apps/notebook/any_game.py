"""A game that c4ppo has no board for, as the notebook shows it: its own drawing, and its moves."""

import base64
import io
from typing import Any

import numpy as np
import torch
from PIL import Image

from c4ppo.agents.players.player import Player
from c4ppo.apps.sitting import Sitting
from c4ppo.envs import notation
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError


class AnyGame:
    """Called with one of the page's questions, it changes the game and returns the new view."""

    def __init__(self, game: Game, opponent: Player, seat: int, generator: torch.Generator) -> None:
        self._sitting = Sitting(game, opponent, seat, generator)
        self._events: list[str] = []

    def __call__(self, route: str, query: dict[str, str]) -> dict[str, Any]:
        sitting = self._sitting
        if route == "new":
            seat = int(query["seat"])
            self._sitting = Sitting(sitting.game, sitting.opponent, seat, sitting.generator)
        elif route == "undo" and sitting.can_undo:
            sitting.undo()
        elif route == "move" and int(query["step"]) == len(sitting.history):  # or the view is old
            self._move(int(query["action"]))
        if route != "view":
            self._events = []
        while not (self._sitting.position.over or self._sitting.is_persons_turn):
            self._events += self._sitting.let_others_move()
        return self._view()

    def _move(self, action: int) -> None:
        if action not in self._moves():
            raise InputError("that is not a legal move")
        self._sitting.make(action)

    def _moves(self) -> dict[int, str]:
        sitting = self._sitting
        return notation.names_of_moves(sitting.position) if sitting.is_persons_turn else {}

    def _view(self) -> dict[str, Any]:
        sitting = self._sitting
        return _drawing(sitting) | {
            "title": sitting.game.name,
            "seat": sitting.seat,
            "step": len(sitting.history),
            "moves": [{"action": action, "name": name} for action, name in self._moves().items()],
            "events": self._events,
            "status": sitting.verdict or "Your move",
            "can_undo": sitting.can_undo,
        }


def _drawing(sitting: Sitting) -> dict[str, str]:
    """Only what the person's seat may know."""
    if isinstance(drawn := notation.drawing_of(sitting.position, sitting.seat), np.ndarray):
        Image.fromarray(drawn).save(png := io.BytesIO(), "png")
        return {"picture": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"}
    return {"text": notation.text_of(sitting.position, sitting.history, sitting.seat)}
