"""Game records: JSON Lines, one game each. See docs/formats.md."""

import json
import math
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from c4ppo.agents.players.kaggle import names_bot
from c4ppo.envs.make import find_game
from c4ppo.envs.simulators import named_game
from c4ppo.evaluation.matches import MatchResult
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.support.files import check_can_write, printable, read_text, write_atomically
from c4ppo.support.storage import VERSIONS, check_version

_START = '{"format": "games"'


class RecordedGame(BaseModel):
    """A line of a record."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal["games"] = "games"
    format_version: int = VERSIONS["games"]
    game: str
    dominant_sequence: str
    pair: int = Field(ge=0, lt=2**31)
    players: tuple[str, str]
    seat_of_a: int = Field(ge=0, le=1)
    moves: str = Field(pattern="^[0-9 ]*$")
    opening_length: int = Field(ge=0, lt=2**31)
    probabilities: list[Annotated[float, Field(gt=0, le=1.001)] | None]
    result: int = Field(ge=-1, le=1)
    payoff: float | None = None
    chance_seed: int | None = None

    @property
    def played_game(self) -> Game:
        return _find_game(self.game, self.dominant_sequence)

    def may_be_forfeited(self, game: Game) -> bool:
        """Whether the player to move at its end is a bot, and has lost. Only bots forfeit."""
        seat = len(self.actions(game)) % 2
        return names_bot(self.players[seat]) and self.result == 2 * seat - 1

    def actions(self, game: Game) -> list[int]:
        words = self.moves.split() if game.num_actions >= 10 else self.moves.replace(" ", "")
        return [int(word) - 1 for word in words]


@cache
def _find_game(name: str, dominant_sequence: str) -> Game:
    return find_game(named_game(name), dominant_sequence or None)


def game_of_record(recorded: RecordedGame, given: Game | None, source: object) -> Game:
    """The game that was recorded. One of the user's own must be `given`, as files hold no code."""
    if given and given.own_rules:
        if recorded.game != given.name:
            raise InputError(f"{source} has games of {recorded.game}, not of {given.name}")
        return given
    try:
        return recorded.played_game
    except InputError:
        raise InputError(
            f"{source} has games of {recorded.game}, which c4ppo does not know. If that game is "
            "your own, add --env-id FILE.py:NAME"
        ) from None


def check_can_record(path: Path, game: Game, names: tuple[str, str]) -> None:
    """Only the record of an earlier match between the same players, in this game, is replaced."""
    check_can_write(path, "a game record", _START.encode())
    if path.exists() and path.stat().st_size:
        earlier = _read_game(read_text(path).strip().partition("\n")[0], f"{path}, line 1")
        if (earlier.game, {*earlier.players}) != (game.name, {*map(printable, names)}):
            raise InputError(
                f"{path} holds games of {earlier.game} between {' and '.join(earlier.players)}: "
                "choose another name, or delete it"
            )


def is_record(text: str) -> bool:
    return text.lstrip().startswith(_START)


def read_record(path: Path) -> list[RecordedGame]:
    games = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            games.append(_read_game(line, f"{path}, line {number}"))
    if not games:
        raise InputError(f"{path} has no games")
    return games


def _read_game(line: str, source: str) -> RecordedGame:
    try:
        fields = dict(json.loads(line))
    except (ValueError, TypeError, RecursionError):
        raise InputError(
            f"{source}: this is not a game as `c4ppo match --record` writes it"
        ) from None
    if "steps" in fields:
        raise InputError(f"{source}: a Kaggle episode lacks the probabilities that a record has")
    check_version("games", fields.get("format_version"), source)
    try:
        return RecordedGame(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{source}: {first['loc'][0]}: {first['msg'].lower()}") from None


def write_record(path: Path, result: MatchResult, names: tuple[str, str]) -> None:
    lines = []
    for index, (moves, chances, opening, outcome, payoff, seed) in enumerate(
        zip(*result.games, strict=True)
    ):
        seat_of_a, played = index % 2, moves >= 0
        game = RecordedGame(
            game=result.game.name,
            dominant_sequence=result.game.settings.get("dominant_sequence", ""),
            pair=index // 2,
            players=(printable(names[seat_of_a]), printable(names[1 - seat_of_a])),
            seat_of_a=seat_of_a,
            moves=result.game.write_moves(moves.tolist()),
            opening_length=int(opening),
            probabilities=[None if math.isnan(p) else p for p in chances[played].tolist()],
            result=(-1) ** seat_of_a * int(outcome),
            payoff=(-1) ** seat_of_a * float(payoff) if result.has_payoffs else None,
            chance_seed=int(seed) if result.game.has_chance else None,
        )
        lines.append(json.dumps(game.model_dump(exclude_none=True)) + "\n")
    write_atomically(path, "".join(lines).encode())
