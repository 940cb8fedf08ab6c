"""Games and positions in JSON: Kaggle's episodes and validation boards, and our own records."""

import json
import re
import warnings
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, Field, NonNegativeInt, ValidationError

from c4ppo.evaluation.files.records import RecordedGame
from c4ppo.games.connect.game import connect_x, require_board
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.reach import moves_that_reach
from c4ppo.games.connect.rules import Rules
from c4ppo.support.errors import InputError
from c4ppo.support.storage import check_version

Model = TypeVar("Model", bound=BaseModel)
Marks = list[Literal[0, 1, 2]]
_FIRST_OBJECT = re.compile(r"^[ \t]*(\[\s*)?\{", re.MULTILINE)
_BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]]|#.*)*")
_FORFEITS = ("INVALID", "ERROR", "TIMEOUT")


class Entry(NamedTuple):
    """One of a file's objects."""

    line: int
    content: dict[str, Any]

    @property
    def is_board(self) -> bool:
        return "board" in self.content


class _Board(BaseModel):
    board: Marks
    score: int | None = None
    scores: Annotated[
        list[int], Field(validation_alias=AliasChoices("move score", "move_score"))
    ] = []


class _Observation(BaseModel):
    board: Marks | None = None


class _SeatsStep(BaseModel):
    action: Any = None
    status: str = ""
    observation: _Observation = _Observation()


class _Configuration(BaseModel):
    rows: int = 6
    columns: int = 7
    inarow: Annotated[int, Field(validation_alias=AliasChoices("inarow", "x_in_row"))] = 4


class _Episode(BaseModel):
    name: Literal["connectx"] = "connectx"
    configuration: _Configuration = _Configuration()
    steps: list[tuple[_SeatsStep, _SeatsStep]]


class _OpenSpielConfiguration(BaseModel):
    size: Annotated[_Configuration, Field(alias="openSpielGameParameters")] = _Configuration()


class _OpenSpielEpisode(BaseModel):
    name: Literal["open_spiel_connect_four"]
    configuration: _OpenSpielConfiguration = _OpenSpielConfiguration()
    moves: Annotated[
        list[NonNegativeInt], Field(validation_alias=AliasPath("info", "actionHistory"))
    ]
    rewards: tuple[float | None, float | None] = (None, None)


def is_json(text: str) -> bool:
    return bool(_FIRST_OBJECT.search(text))


def entries(text: str, source: object) -> Iterator[Entry]:
    """A file's objects, whether it has one, one a line, or a list. Their keys are in lower case."""
    first, decoder = _FIRST_OBJECT.search(text), json.JSONDecoder()
    end = counted = first.start() if first else 0
    for number, title in enumerate(text[:end].split("\n"), 1):
        words, named = title.partition("#")[0].strip(), f"{source}, line {number}: {title!r:.80}"
        if re.search(r"\d", words):
            raise InputError(f"{named} is not JSON. Begin a remark with #")
        if words:
            warnings.warn(f"{named} is skipped as a title", stacklevel=1)
    line = 1 + text.count("\n", 0, end)
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            content, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict):
            raise InputError(f"{source}, line {line}: no whole JSON object begins here")
        yield Entry(line, {key.lower(): value for key, value in content.items()})


def game_in(entry: Entry) -> tuple[Position, bool]:
    """The game of an episode or a record, and whether the player to move has forfeited it."""
    if str(entry.content.get("name")).startswith("open_spiel"):
        return _played_in_openspiel(_checked(_OpenSpielEpisode, entry))
    if "steps" in entry.content:
        return _played(_checked(_Episode, entry))
    if entry.is_board:
        raise InputError("this is a board and not a game, so the order of its moves is unknown")
    if "format_version" not in entry.content:
        raise InputError("this is not a Kaggle episode, a Kaggle board or a game of c4ppo's record")
    check_version("games", entry.content["format_version"], "this line")
    recorded = _checked(RecordedGame, entry)
    game = recorded.played_game
    position = Position.of(require_board(game, "reading a game"), recorded.actions(game))
    return position, recorded.may_be_forfeited(game) and not position.over


def board_in(rules: Rules, entry: Entry) -> tuple[list[int], list[int]]:
    """Moves that reach one of Kaggle's boards, and its scores: each column's, its own, or none."""
    line = _checked(_Board, entry)
    if len(line.board) != rules.cells:
        raise InputError(f"the board must have {rules.cells} cells, not {len(line.board)}")
    if len(line.scores) not in (0, rules.columns):
        raise InputError(f"there must be {rules.columns} move scores, not {len(line.scores)}")
    stones = {
        (index % rules.columns, rules.rows - 1 - index // rules.columns): mark - 1
        for index, mark in enumerate(line.board)
        if mark
    }
    own_score = [] if line.score is None else [line.score]
    return moves_that_reach(rules, stones), line.scores or own_score


def _played(episode: _Episode) -> tuple[Position, bool]:
    size = episode.configuration
    game = connect_x(size.rows, size.columns, size.inarow)
    position = Position(require_board(game, "reading an episode"))
    for number, step in enumerate(episode.steps[1:], 1):
        mover, shown = step[position.seat], step[0].observation.board
        if mover.status in _FORFEITS:
            return position, True
        if type(mover.action) is not int:
            raise InputError(f"step {number} of the episode has no move")
        try:
            position = position.after(mover.action)
        except InputError as error:
            raise InputError(f"at step {number} of the episode, {error}") from None
        if shown and shown != position.marks:
            raise InputError(f"the moves of the episode do not reach its board at step {number}")
    return position, False


def _played_in_openspiel(episode: _OpenSpielEpisode) -> tuple[Position, bool]:
    size = episode.configuration.size
    game = connect_x(size.rows, size.columns, size.inarow)
    position = Position.of(require_board(game, "reading an episode"), episode.moves)
    own, other = (episode.rewards[seat] for seat in (position.seat, 1 - position.seat))
    has_lost = other is not None and (own is None or own < other)
    return position, has_lost and not position.over


def _checked(model: type[Model], entry: Entry) -> Model:
    try:
        return model.model_validate(entry.content)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}") from None
