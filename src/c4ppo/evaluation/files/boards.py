"""Positions in the forms that others publish them in, and those of whole games."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from c4ppo.evaluation.files import json_files
from c4ppo.evaluation.files.position_lines import (
    MAX_POSITIONS,
    UNNAMED,
    Row,
    at_line,
    numbered_fields,
    read_score,
    warn_of_title,
)
from c4ppo.games.connect.game import game_for
from c4ppo.games.connect.reach import moves_that_reach
from c4ppo.games.connect.rules import Rules
from c4ppo.support.errors import InputError

_UCI_CELLS = re.compile(r"""([xob]["']?[ \t,;|]+["']?){12}""", re.IGNORECASE)
_UCI_SEATS, _UCI_OUTCOMES = {"x": 0, "o": 1}, {"win": 1, "draw": 0, "loss": -1}


def rows_of_boards_or_games(rules: Rules, text: str, path: Path) -> list[Row] | None:
    """The positions of a file in one of these forms, or `None` if it is in none of them."""
    if json_files.is_json(text):
        rows = _json_rows(rules, text, path)
    elif "b" in text.lower() and _UCI_CELLS.search(text):
        rows = _uci_rows(rules, text, path)
    else:
        return None
    if len(found := list(islice(rows, MAX_POSITIONS + 1))) > MAX_POSITIONS:
        raise InputError(f"{path}: the limit is {MAX_POSITIONS:,} positions")
    return found


def _json_rows(rules: Rules, text: str, path: Path) -> Iterator[Row]:
    for entry in json_files.entries(text, path):
        with at_line(path, entry.line):
            if entry.is_board:
                moves, scores = json_files.board_in(rules, entry)
                yield Row(
                    UNNAMED, moves, tuple(read_score(rules, str(s)) for s in scores), entry.line
                )
                continue
            game, _ = json_files.game_in(entry)
            if game.rules != rules:
                names = game_for(game.rules).name, game_for(rules).name
                raise InputError(f"this is a game of {names[0]}, not of {names[1]}")
            for length in range(len(game.moves) + (not game.over)):
                yield Row(UNNAMED, list(game.moves[:length]), (), entry.line)


def _uci_rows(rules: Rules, text: str, path: Path) -> Iterator[Row]:
    """The UCI data set: each column from the bottom up, and then the first player's outcome."""
    has_begun = False
    for number, fields in numbered_fields(text, path).items():
        words = [field.strip("'").lower() for field in fields]
        words = words[1:] if words[0].isdecimal() else words  # a row's number
        if not has_begun and sum(word in ("x", "o", "b") for word in words) < rules.rows:
            if len(words) < rules.cells:  # or else it names the cells
                warn_of_title(path, number, " ".join(fields))
            continue
        has_begun = True
        with at_line(path, number):
            yield _uci_row(rules, words, number)


def _uci_row(rules: Rules, words: list[str], line: int) -> Row:
    cells, outcomes = words[: rules.cells], words[rules.cells :]
    is_whole = len(cells) == rules.cells and set(cells) <= {"x", "o", "b"}
    if not is_whole or outcomes not in ([], *([outcome] for outcome in _UCI_OUTCOMES)):
        raise InputError(f"a row must have {rules.cells} of x, o or b, and then win, draw or loss")
    stones = {
        divmod(i, rules.rows): _UCI_SEATS[cell] for i, cell in enumerate(cells) if cell != "b"
    }
    moves = moves_that_reach(rules, stones)
    return Row(UNNAMED, moves, tuple(_UCI_OUTCOMES[o] * (-1) ** len(moves) for o in outcomes), line)
