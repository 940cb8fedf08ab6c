"""Whole games, finished or not: as moves, a game record or a Kaggle episode."""

import os
import re
import warnings
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from c4ppo.evaluation.files import json_files
from c4ppo.evaluation.files.position_lines import at_line
from c4ppo.evaluation.files.typed_games import played, read_lines
from c4ppo.games.connect.game import ConnectGame
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import Rules
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.support.files import read_text, user_path

T = TypeVar("T")


class GivenGame(NamedTuple):
    position: Position
    is_forfeited: bool
    """Whether the player to move has lost it in that way."""
    remarks: list[str]
    """Sentences on what else the text has: a title, or other games."""


def read_game(
    rules: Rules, text: str, source: object, number: int | None = None, *, is_file: bool = False
) -> GivenGame:
    """The game in a text. Typed moves are one game, however many lines they take.

    Args:
        rules: For typed moves. A record or an episode has its own.
        text: Typed moves, or JSON.
        source: What messages call the text.
        number: Which game, from 1. With it, each line of typed moves is a game.
        is_file: Whether the text may be a list of games even without a `number`.
    """
    if json_files.is_json(text):
        entry, remarks = chosen_game(list(json_files.entries(text, source)), source, number or 1)
        with at_line(source, entry.line):
            return GivenGame(*json_files.game_in(entry), remarks)
    lines, titles = read_lines(rules, text, source)
    may_be_list = is_file and len(lines) > 1
    if number or (may_be_list and played(rules, lines[0]).over):
        line, remarks = chosen_game(lines, source, number or 1)
        return GivenGame(played(rules, line), False, titles + remarks)
    advice = "If each line is a game, choose one with --game N"
    try:
        game = played(rules, [*chain(*lines)])
    except InputError as error:
        raise InputError(f"{error}. {advice}" if may_be_list else str(error)) from None
    is_one_game = game.over or lines[0][0].kind == "number" or len(game.moves) == len(lines)
    if may_be_list and not is_one_game:
        raise InputError(f"{source} may be one game or several. {advice}; if not, join the lines")
    return GivenGame(game, False, titles)


def read_given_game(rules: Rules, source: str | os.PathLike[str], number: int | None) -> GivenGame:
    """The game in the file that `source` names, or else in `source` itself."""
    if isinstance(source, os.PathLike):
        path: Path | None = user_path(source)
    elif isinstance(source, str):
        path = file_named(source)
    else:
        raise InputError(f'give the game as text, such as "4453", or a file, not {source!r:.60}')
    if path:
        return read_game(rules, read_text(path), path, number, is_file=True)
    return read_game(rules, str(source), "the game", number)


def file_named(source: str) -> Path | None:
    looks_like_file = "=" not in source and re.search(r"[/\\]|\.[a-z]{2,}$", source, re.IGNORECASE)
    # Unlike pathlib, this takes a name that is too long for one that does not exist.
    return user_path(source) if os.path.exists(source) or looks_like_file else None  # noqa: PTH110


def read_game_on(rules: Rules, text: str, source: object) -> GivenGame:
    """The same for a caller that can't follow a record or an episode to another board."""
    game = read_game(rules, text, source)
    if game.position.rules != rules:
        raise InputError("this game is on another board")
    return game


def as_plain_moves(game: Game, text: str) -> str:
    """A typed position as `given_positions` takes it. Connect Four has many more spellings."""
    if not (isinstance(game, ConnectGame) and game.has_plain_rules):
        return text
    if not isinstance(text, str) or not text.strip():
        return text
    given = read_game_on(game.rules, text, "the position")
    for remark in given.remarks:
        warnings.warn(remark, stacklevel=3)
    return str(given.position)


def chosen_game(games: list[T], source: object, number: int) -> tuple[T, list[str]]:
    if number > len(games):
        count = f"{len(games):,} game{'s' * (len(games) != 1)}"
        raise InputError(f"{source} has {count}, so there is no game {number:,}")
    remarks = [f"This is game {number:,} of {len(games):,} in {source}."] if len(games) > 1 else []
    return games[number - 1], remarks
