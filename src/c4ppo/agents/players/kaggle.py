"""Kaggle's ConnectX bots as players, under Kaggle's rules: its clock, and its forfeits."""

import codecs
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from threading import Lock
from time import perf_counter
from typing import Any

from torch import Tensor

from c4ppo.agents.players.bot_process import Answer, Request
from c4ppo.agents.players.bot_runners import PROCESS_ENDED, FileRunner, Runner, run_function
from c4ppo.agents.players.player import Bot, Player
from c4ppo.envs.turn import Turn
from c4ppo.games.connect.game import require_board
from c4ppo.games.connect.position import Position
from c4ppo.games.game import NO_MOVE
from c4ppo.support.errors import InputError
from c4ppo.support.files import user_path
from c4ppo.support.own_code import name_of

SECONDS_A_MOVE, BANK_SECONDS = 2, 60
"""What a move takes past its own time comes out of the bank, which is for the whole game."""
EXPORT_MARK = "A ConnectX agent, exported by c4ppo"
_LEAST_PATIENCE = 10
_FORFEITS_SHOWN = 20
_SHARED_COPY, _MOST_COPIES = 0, 16
# Its own dependencies would replace c4ppo's OpenSpiel and PettingZoo with other versions.
_PACKAGES_FOR = {
    "kaggle_environments": "jsonschema requests && pip install --no-deps kaggle-environments"
}


def kaggle_player(function: Callable[..., int]) -> Player:
    """A player from Kaggle's `agent(observation, configuration)`.

    An illegal move, an exception or running out of time forfeits that game, with a warning.
    """
    if not callable(function):
        raise InputError(
            f'kaggle_player takes a function, not {function!r:.60}: a file is "kaggle:FILE.py"'
        )
    return KagglePlayer(name_of(function), partial(run_function, function), games_at_once=1)


def names_bot(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"kaggle:.+\.py", name, re.IGNORECASE))


def load_bot(name: str) -> Player:
    """The player `kaggle:FILE.py`. This runs the file, so a user must have typed the name."""
    path = user_path(name.partition(":")[2])
    if not path.is_file():
        raise InputError(f"there is no file {path}, which {name} names")
    if path.read_bytes().startswith(codecs.BOM_UTF8):
        raise InputError(f"{path} starts with a BOM, on which Kaggle fails: save it without one")
    runner, first = FileRunner(path), Request(copy=_SHARED_COPY, keep=[], arguments=[])
    if (answer := runner(first, SECONDS_A_MOVE + BANK_SECONDS)) != {}:
        raise InputError(
            f"{name} can't be loaded: it {_explained(name, answer)['fault'] if answer else 'hangs'}"
        )
    # Our own export needs no fresh start, and each copy would compile its search again.
    is_ours = EXPORT_MARK in runner.source[:100]
    return KagglePlayer(name, runner, _MOST_COPIES, copy_for_each_game=not is_ours)


def _explained(name: str, answer: Answer) -> Answer:
    """A library that this machine lacks says nothing about the bot, so it stops the command."""
    if not (module := answer.get("missing")):
        return answer
    folder = user_path(name.partition(":")[2]).parent
    if names_bot(name) and ((folder / f"{module}.py").is_file() or (folder / module).is_dir()):
        advice = "Kaggle finds the bot's other files only while it loads: import them at its top"
        return {"fault": f"{answer['fault']}. {advice}"}
    packages = _PACKAGES_FOR.get(module, module)
    raise InputError(f"{name} imports {module}, which is not installed: pip install {packages}")


@dataclass
class _Seat:
    """The bot's side of one game."""

    copy: int
    bank: float
    moves: tuple[int, ...] = ()
    """Up to the bot's last, by which the game is known when it comes again."""
    has_seen_all: bool = False
    """Whether its copy has been asked at each of its turns. An opening or a restart skips some."""


class KagglePlayer(Bot):
    """As on Kaggle, each game of a match has a freshly loaded file, so a bot may keep state.

    A larger batch, such as the positions of `eval`, is answered by one copy.
    """

    def __init__(
        self, name: str, runner: Runner, games_at_once: int, *, copy_for_each_game: bool = False
    ) -> None:
        self._name, self._runner, self._copy_for_each_game = name, runner, copy_for_each_game
        self.games_at_once = games_at_once
        self._seats: list[_Seat] = []
        self._new_copies, self._lock = count(_SHARED_COPY + 1), Lock()
        self._forfeits, self._slowest, self._has_hung = 0, 0.0, False

    def __str__(self) -> str:
        return self._name

    def __call__(self, turn: Turn) -> Tensor:
        rules = require_board(turn.game, self._name)
        games = [tuple(move for move in moves if move != NO_MOVE) for moves in turn.moves.tolist()]
        with self._lock:
            seats = self._seats_for(games)
            columns = [self._move(Position(rules, g), s) for g, s in zip(games, seats, strict=True)]
        return turn.moves.new_tensor(columns)

    def _seats_for(self, games: list[tuple[int, ...]]) -> list[_Seat]:
        if len(games) > _MOST_COPIES:
            return [_Seat(_SHARED_COPY, BANK_SECONDS) for _ in games]
        waiting, seats = self._seats, []
        for moves in games:
            known = [seat for seat in waiting if seat.moves and seat.moves == moves[:-1]]
            seats.append(known[-1] if known else _Seat(self._next_copy(), BANK_SECONDS))
            waiting = [seat for seat in waiting if seat is not seats[-1]]
        self._seats = waiting[-_MOST_COPIES:] + seats  # nobody says when a game has ended
        return seats

    def _move(self, position: Position, seat: _Seat) -> int:
        """The bot's column, or `NO_MOVE` if it forfeits."""
        limit = SECONDS_A_MOVE + seat.bank
        if self._has_hung:  # or a match would wait a minute for each of its games
            limit = min(limit, max(_LEAST_PATIENCE, 2 * self._slowest))
        seat.has_seen_all |= len(position.moves) < 2
        answer = self._ask(position, seat, limit)
        if answer and answer.get("fault", "").startswith("raised") and not seat.has_seen_all:
            answer = self._ask_from_the_start(position, seat, limit)
        if answer is None or answer.get("fault") == PROCESS_ENDED:
            for other in self._seats:
                other.has_seen_all = False
        if answer is None:
            self._has_hung = True
            return self._forfeit(position, f"did not answer within {limit:.3g} seconds")
        if "fault" in answer:
            return self._forfeit(position, answer["fault"])
        if answer["column"] is None:
            warnings.warn(f"{self} returned None, which Kaggle plays as column 1", stacklevel=1)
        if (column := answer["column"] or 0) not in position.legal:
            state = "full" if column in position.moves else "off the board"
            return self._forfeit(position, f"returned {column}, but column {column + 1} is {state}")
        seat.moves = (*position.moves, column)
        return column

    def _ask(self, position: Position, seat: _Seat, limit: float) -> Answer | None:
        keep = [_SHARED_COPY, *(other.copy for other in self._seats)]
        request = Request(copy=seat.copy, keep=keep, arguments=_arguments(position, seat.bank))
        start = perf_counter()
        if (answer := self._runner(request, limit)) is not None:
            answer, seconds = _explained(self._name, answer), perf_counter() - start
            seat.bank -= max(0, seconds - SECONDS_A_MOVE)
            self._slowest = max(self._slowest, seconds)
        return answer

    def _ask_from_the_start(self, position: Position, seat: _Seat, limit: float) -> Answer | None:
        """For a bot that needs its earlier turns, as one does that sets itself up at the first."""
        seat.copy, seat.has_seen_all = self._next_copy(), True
        for ply in range(position.seat, len(position.moves), 2):
            if self._ask(Position(position.rules, position.moves[:ply]), seat, limit) is None:
                return None
        return self._ask(position, seat, limit)

    def _next_copy(self) -> int:
        return next(self._new_copies) if self._copy_for_each_game else _SHARED_COPY

    def _forfeit(self, position: Position, fault: str) -> int:
        self._forfeits += 1
        if self._forfeits <= _FORFEITS_SHOWN or self._forfeits % 100 == 0:
            place = f"after {position}" if position.moves else "on the empty board"
            more = ". From here on, only every 100th is shown" * (self._forfeits == _FORFEITS_SHOWN)
            warnings.warn(
                f"{self} forfeits {place}: it {fault} (forfeit {self._forfeits:,}){more}",
                stacklevel=1,
            )
        return NO_MOVE


def _arguments(position: Position, bank: float) -> list[dict[str, Any]]:
    rules = position.rules
    observation = {
        "remainingOverageTime": bank,
        "step": len(position.moves),
        "board": position.marks,
        "mark": position.seat + 1,
    }
    size = {"rows": rules.rows, "columns": rules.columns, "inarow": rules.connect}
    clock = {"actTimeout": SECONDS_A_MOVE, "timeout": SECONDS_A_MOVE, "agentTimeout": BANK_SECONDS}
    return [observation, size | clock | {"episodeSteps": 1000, "runTimeout": 1200}]
