"""The page and its routes. The server keeps no game: each request carries the moves so far."""

import hashlib
import json
import mimetypes
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import torch
import uvicorn
from fastapi import FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field

from c4ppo.agents.players.grammar import agent_of, with_search
from c4ppo.agents.players.mixture import draw_member
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.reference import PerfectPlayer
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.apps.web.opponents import Strength, at_strength
from c4ppo.evaluation.files.games import read_game_on
from c4ppo.evaluation.opinions import adviser, best_network, choose_move, consult, turn_after
from c4ppo.evaluation.review import review
from c4ppo.games.connect.exact import require_solver
from c4ppo.games.connect.game import require_rules
from c4ppo.games.connect.notation import pad_moves, read_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError

_PAGE = Path(__file__).with_name("page")
_MAX_PASTED_BYTES = 2**20
_LOOPBACK = ["127.0.0.1", "localhost"]


class Question(BaseModel):
    """A request about a position. It can't name a file or a depth: only offered choices."""

    model_config = ConfigDict(extra="forbid")

    moves: Annotated[str, Field(pattern="^[0-9 ]{0,200}$")] = ""
    opponent: Annotated[int, Field(ge=0)] = 0
    snapshot: Annotated[str, Field(max_length=200)] = ""
    """In place of `opponent`, its name. A run that has trained on numbers its snapshots anew."""
    strength: Strength = Strength.NORMAL
    forfeited: bool = False
    """For a review: whether the player to move has forfeited."""


def make_app(
    game: Game, opponents: dict[str, Player], seat: int, host: str, generator: torch.Generator
) -> FastAPI:
    rules = require_rules(game, "the page")
    if any(isinstance(player, PerfectPlayer) for player in opponents.values()):
        require_solver("the perfect player", rules)
    app = FastAPI(openapi_url=None)  # its pages of documentation would fetch scripts from outside
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    players = list(opponents.values())
    by_name = {name.partition(", rated")[0]: player for name, player in opponents.items()}
    # Loading the search takes a while, and the first time compiling it does. No move should wait.
    if agent := agent_of(players[0]) or best_network(game):
        choose_move(with_search(agent, seconds=0.001), turn_after(game, (), torch.Generator()))
    if host in _LOOPBACK:  # or a foreign site could point its own name at this port
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=_LOOPBACK)

    def read(question: Question) -> tuple[Position, Player]:
        if question.opponent >= len(players):
            raise InputError(f"there is no opponent {question.opponent}")
        if question.snapshot and question.snapshot not in by_name:
            raise InputError(f"there is no opponent {question.snapshot}")
        player = by_name.get(question.snapshot, players[question.opponent])
        return Position.of(rules, read_moves(rules, question.moves)), player

    def read_unfinished(question: Question) -> tuple[Position, Player]:
        position, player = read(question)
        if position.over:
            raise InputError("the game is over")
        return position, player

    @app.middleware("http")
    async def name_the_setup(request: Request, answer: Callable[[Request], Any]) -> Any:
        """By this, an open page notices that the server was started again with other players."""
        response = await answer(request)
        response.headers["X-Setup"] = hashlib.sha256(json.dumps(setup()).encode()).hexdigest()
        return response

    @app.exception_handler(InputError)
    def refuse(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.get("/api/setup")
    def setup() -> dict[str, Any]:
        listed = [{"name": n, "has_network": bool(agent_of(p))} for n, p in opponents.items()]
        size = {"rows": rules.rows, "columns": rules.columns, "connect": rules.connect}
        return {"opponents": listed, "seat": seat} | size

    @app.get("/api/position")
    def describe(question: Annotated[Question, Query()]) -> dict[str, Any]:
        position, player = read(question)
        board = {
            "stones": [(column + 1, row + 1) for column, row in position.stones],
            "line": sorted((column + 1, row + 1) for column, row in position.winning_cells),
            "legal": [column + 1 for column in position.legal],
            "over": position.over,
            "winner": position.winner,
        }
        if position.over or not (agent := agent_of(player)):
            return board
        _, policy, values = consult(NetworkPlayer(agent), game, pad_moves(rules, [position.moves]))
        assert values is not None
        return board | {"policy": policy[0].tolist(), "value": values.item()}

    @app.get("/api/move")
    def move(question: Annotated[Question, Query()]) -> dict[str, int]:
        position, player = read_unfinished(question)
        turn = turn_after(game, position.moves, generator)
        # The server keeps no game, so a mixture's member is drawn to fit the moves that it made.
        member = draw_member(player, game, position.moves, generator)
        return {"column": 1 + choose_move(at_strength(member, question.strength), turn)}

    @app.get("/api/hint")
    def advise(question: Annotated[Question, Query()]) -> dict[str, int]:
        position, _ = read_unfinished(question)
        turn = turn_after(game, position.moves, generator)
        return {"column": 1 + choose_move(adviser(game, players[0]), turn)}

    @app.get("/api/review")
    def judge(question: Annotated[Question, Query()]) -> dict[str, Any]:
        end, network = read(question)[0], best_network(game, players[0])
        return review(end, network, is_forfeited=question.forfeited and not end.over).to_json()

    @app.post("/api/game")
    async def read_pasted(request: Request) -> dict[str, Any]:
        text = await _pasted_text(request)
        game = await run_in_threadpool(read_game_on, rules, text, "the text")
        return {
            "moves": [column + 1 for column in game.position.moves],
            "remark": " ".join(game.remarks),
            "forfeited": game.is_forfeited,
        }

    app.mount("/", StaticFiles(directory=_PAGE, html=True))
    return app


async def _pasted_text(request: Request) -> str:
    body = b""
    async for part in request.stream():
        if len(body := body + part) > _MAX_PASTED_BYTES:
            raise InputError(f"the limit for a pasted game is {_MAX_PASTED_BYTES >> 20} MB")
    return body.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def serve(app: FastAPI, listener: socket.socket) -> None:
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
