"""The answers for the page of any game but Connect Four. Python keeps the game, and its secrets."""

import base64
import io
from threading import Lock
from typing import Any

import numpy as np
import torch
from PIL import Image

from c4ppo.agents.players.grammar import agent_of
from c4ppo.agents.players.player import Player
from c4ppo.apps.sitting import Sitting
from c4ppo.apps.web.cells import cells_of
from c4ppo.apps.web.one_file import BOARD_PAGE
from c4ppo.envs import notation
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError

ANY_GAME_PAGE = BOARD_PAGE.with_name("any_game.html")


class AnyGame:
    """Called with one of the page's questions, it changes the game and returns the new view."""

    def __init__(self, game: Game, opponent: Player, seat: int, generator: torch.Generator) -> None:
        self._sitting, self._lock = Sitting(game, opponent, seat, generator), Lock()
        self._version = 0
        """It counts the changes. A second view of the game may still show an earlier position."""
        self._policy: list[float] | None = None
        self._changed: list[int] = []

    def __call__(self, route: str, query: dict[str, str]) -> dict[str, Any]:
        with self._lock:
            is_stale = route in ("move", "undo", "hint") and query.get("version") != str(
                self._version
            )
            if route in ("move", "undo", "new") and not is_stale:
                self._change(route, query)
            while not (self._sitting.position.over or self._sitting.is_persons_turn):
                self._policy = self._policy_now()
                self._take_step(None)
            if is_stale:
                return self._view() | {"notice": "The game had gone on elsewhere. Here it is now."}
            if route == "hint" and self._sitting.is_persons_turn:
                return self._view() | {"hint": self._sitting.hint(), "policy": self._policy_now()}
            return self._view()

    def _change(self, route: str, query: dict[str, str]) -> None:
        sitting = self._sitting
        if route == "move":
            action = {str(move): move for move in self._moves()}.get(query.get("action", ""))
            if action is None:
                raise InputError("that is not a legal move")
            self._take_step(action)
        elif route == "new":
            seat = int(query.get("seat") == "1")
            self._sitting, self._changed = (
                Sitting(sitting.game, sitting.opponent, seat, sitting.generator),
                [],
            )
        elif sitting.can_undo:
            sitting.undo()
            self._changed = []
        self._version, self._policy = self._version + 1, None

    def _take_step(self, persons_move: int | None) -> None:
        sitting, before = self._sitting, cells_of(self._sitting.position)
        if persons_move is None:
            sitting.let_others_move()
        else:
            sitting.make(persons_move)
        if before and (after := cells_of(sitting.position)):
            pairs = enumerate(zip(before["pieces"], after["pieces"], strict=True))
            self._changed = [cell for cell, (old, new) in pairs if old != new]

    def _policy_now(self) -> list[float] | None:
        """That of the agent's network. Where something is hidden, it would give the secret away."""
        sitting = self._sitting
        if not (sitting.game.allows_openings and (agent := agent_of(sitting.member))):
            return None
        agent.check_plays(sitting.game)
        turn = sitting.turn()
        return agent.infer(turn.features(agent), turn.action_mask).log_probs[0].exp().tolist()

    def _moves(self) -> dict[int, str]:
        sitting = self._sitting
        return notation.names_of_moves(sitting.position) if sitting.is_persons_turn else {}

    def _view(self) -> dict[str, Any]:
        sitting = self._sitting
        return self._drawing() | {
            "title": sitting.game.name,
            "seat": sitting.seat,
            "version": self._version,
            "moves": [{"action": action, "name": name} for action, name in self._moves().items()],
            "policy": self._policy,
            "events": sitting.story(),
            "status": sitting.verdict or "Your move",
            "can_undo": sitting.can_undo,
        }

    def _drawing(self) -> dict[str, Any]:
        """Only what the person's seat may know."""
        sitting = self._sitting
        if board := cells_of(sitting.position):
            cells, actions = len(board["pieces"]), sitting.game.num_actions
            cell_moves = min(actions, cells) if actions <= cells + 1 else 0
            last = [move for move in sitting.history[-1:] if move < cell_moves]
            marked = last if cell_moves == cells else self._changed
            return {"board": board | {"cell_moves": cell_moves, "last": marked}}
        if isinstance(drawn := notation.drawing_of(sitting.position, sitting.seat), np.ndarray):
            Image.fromarray(drawn).save(png := io.BytesIO(), "png")
            return {"picture": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"}
        return {"text": notation.text_of(sitting.position, sitting.history, sitting.seat)}
