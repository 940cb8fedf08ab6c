"""Whole games, finished or not: as moves, a game record or a Kaggle episode."""

import re
from typing import TypeVar

from c4ppo.errors import InputError
from c4ppo.evaluation import json_files
from c4ppo.evaluation.position_files import at_line, rows_of_moves
from c4ppo.rules.position import Position
from c4ppo.rules.rules import Rules

T = TypeVar("T")


def read_game(rules: Rules, text: str, source: object, number: int = 1) -> Position:
    """One of the games in a text, counted from 1. `rules` are for bare moves."""
    if json_files.is_json(text):
        entry = _numbered(list(json_files.entries(text, source)), source, number)
        with at_line(source, entry.line):
            return json_files.game_in(entry)
    text = re.sub(r"The game: |\S*#moves=|&\S*", "", text)  # as `play` prints or links a game
    row = _numbered(rows_of_moves(rules, text, source), source, number)
    with at_line(source, row.line):
        return Position.of(rules, row.moves)


def _numbered(games: list[T], source: object, number: int) -> T:
    if number > len(games):
        count = f"{len(games):,} game{'s' * (len(games) != 1)}"
        raise InputError(f"{source} has {count}, so there is no game {number:,}")
    return games[number - 1]
