"""The server of `c4ppo play --web`: the page's files, and a route for each of its questions."""

import hashlib
import json
import mimetypes
import socket
from collections.abc import Callable
from typing import Annotated, Any

import torch
import uvicorn
from fastapi import FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from c4ppo.agents.players.grammar import agent_of, with_search
from c4ppo.agents.players.player import Player
from c4ppo.apps.web.answers import MAX_PASTED_BYTES, Answers, Question, can_draw
from c4ppo.apps.web.any_game import ANY_GAME_PAGE, AnyGame
from c4ppo.apps.web.one_file import BOARD_PAGE
from c4ppo.evaluation.opinions import best_network, choose_move, turn_after
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import as_input_errors

_LOOPBACK = ["127.0.0.1", "localhost"]


def make_app(
    game: Game, opponents: dict[str, Player], seat: int, host: str, generator: torch.Generator
) -> FastAPI:
    app = FastAPI(openapi_url=None)  # its pages of documentation would fetch scripts from outside
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    if host in _LOOPBACK:  # or a foreign site could point its own name at this port
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=_LOOPBACK)

    @app.exception_handler(InputError)
    def refuse(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    first = next(iter(opponents.values()))
    if can_draw(game):
        _add_connect_four(app, Answers(game, opponents, seat, generator))
        # Loading the search takes a while, and compiling it does at first. No move should wait.
        if agent := agent_of(first) or best_network(game):
            choose_move(with_search(agent, seconds=0.001), turn_after(game, (), torch.Generator()))
    else:
        _add_any_game(app, AnyGame(game, first, seat, generator))
    app.mount("/", StaticFiles(directory=BOARD_PAGE.parent, html=True))
    return app


def _add_any_game(app: FastAPI, answer: AnyGame) -> None:
    @app.get("/")
    def page() -> FileResponse:
        return FileResponse(ANY_GAME_PAGE)

    @app.post("/api/{route}")
    def act(route: str, request: Request) -> dict[str, Any]:
        with as_input_errors():
            return answer(route, dict(request.query_params))


def _add_connect_four(app: FastAPI, answers: Answers) -> None:
    @app.middleware("http")
    async def name_the_setup(request: Request, answer: Callable[[Request], Any]) -> Any:
        """By this, an open page notices that the server was started again with other players."""
        response = await answer(request)
        response.headers["X-Setup"] = hashlib.sha256(json.dumps(setup()).encode()).hexdigest()
        return response

    @app.get("/api/setup")
    def setup() -> dict[str, Any]:
        return answers.setup()

    @app.get("/api/position")
    def position(question: Annotated[Question, Query()]) -> dict[str, Any]:
        return answers.position(question)

    @app.get("/api/move")
    def move(question: Annotated[Question, Query()]) -> dict[str, int]:
        return answers.move(question)

    @app.get("/api/hint")
    def hint(question: Annotated[Question, Query()]) -> dict[str, int]:
        return answers.hint(question)

    @app.get("/api/review")
    def review(question: Annotated[Question, Query()]) -> dict[str, Any]:
        return answers.review(question)

    @app.post("/api/game")
    async def read_pasted(request: Request) -> dict[str, Any]:
        pasted = b""
        async for part in request.stream():
            if len(pasted := pasted + part) > MAX_PASTED_BYTES:
                break  # it is refused, whatever follows
        return await run_in_threadpool(answers.game, pasted)


def serve(app: FastAPI, listener: socket.socket) -> None:
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
