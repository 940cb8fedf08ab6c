"""Files of positions. A line is `[SET] MOVES [SCORES]`, with no score, one, or one per column."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from torch import Tensor

from c4ppo.envs import bitboard
from c4ppo.envs.bitboard import CELLS, COLUMNS
from c4ppo.errors import InputError
from c4ppo.evaluation.matches import Progress
from c4ppo.evaluation.notation import first_fault, pad_moves, read_moves
from c4ppo.players.solver import FULL_COLUMN, require_solver, solve
from c4ppo.storage import read_text

MAX_POSITIONS = 1_000_000
SHIPPED_FILE = Path(__file__).with_name("positions.tsv")
_MAX_LINE = 1000
_UNNAMED = "all"


@dataclass(frozen=True)
class Positions:
    moves: Tensor
    """Unfinished games of c4, (positions, 42), padded with -1."""
    sets: list[str]
    scores: list[tuple[int, ...] | None]
    """Each column's exact score, as `solve` gives them, where they are known."""

    def __len__(self) -> int:
        return len(self.moves)


def one_position(text: str) -> Positions:
    moves = pad_moves([read_moves(text)])
    if fault := first_fault(moves):
        raise InputError(fault[1])
    return Positions(moves, [_UNNAMED], [None])


@cache
def shipped_positions() -> Positions:
    return read_positions(SHIPPED_FILE)


def with_scores(positions: Positions, progress: Progress) -> Positions:
    """Ask the solver for the scores that are missing."""
    if None in positions.scores:
        require_solver("scoring each column of these positions")
    scores: list[tuple[int, ...] | None] = []
    for moves, known in zip(positions.moves.tolist(), positions.scores, strict=True):
        scores.append(known or solve(moves))
        progress(1)
    return replace(positions, scores=scores)


def read_positions(path: Path) -> Positions:
    rows = _data_rows(path)
    # `4 4` alone is two moves, but among lines such as `4453 -2` it is a move and a score.
    scored = any(_shows_scores(_without_name(fields)) for fields in rows.values())
    parsed = []
    for number, fields in rows.items():
        with _at_line(path, number):
            parsed.append(_parse(fields, scored))
    sets, moves, scores = (list(column) for column in zip(*parsed, strict=True))
    spellings = {name.casefold(): name for name in reversed(sets)}
    positions = Positions(pad_moves(moves), [spellings[name.casefold()] for name in sets], scores)
    if fault := first_fault(positions.moves) or _first_misplaced_x(positions):
        with _at_line(path, list(rows)[fault[0]]):
            raise InputError(fault[1])
    return positions


@contextmanager
def _at_line(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}, line {number}: {error}") from None


def _data_rows(path: Path) -> dict[int, list[str]]:
    """The fields of each line by its number, without comments, blank lines and headings."""
    rows = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        with _at_line(path, number):
            if fields := _fields(line.partition("#")[0]):
                rows[number] = fields
            if len(rows) > MAX_POSITIONS:
                raise InputError(f"the limit is {MAX_POSITIONS:,} positions")
    named = bool(rows) and _is_name(next(reversed(rows.values()))[0])
    for number, fields in list(rows.items()):
        if not _is_heading(fields, named):
            break
        del rows[number]
    if not rows:
        raise InputError(f"{path} has no positions: write one a line, such as 4453")
    return rows


def _is_heading(fields: list[str], named: bool) -> bool:
    """`named` tells whether the file's positions start with a word too: their set's name."""
    cells = [field for field in fields if re.fullmatch(r"-?\d+|[xX]", field)]
    has_moves = named and len(fields) > 1 and fields[1][0].isdigit()
    has_scores = len(cells) >= COLUMNS and "".join(cells) not in ("1234567", "0123456")
    return bool(re.match(r"\D*[^\W\d]{2}", fields[0])) and not (has_moves or has_scores)


def _fields(line: str) -> list[str]:
    if len(line) > _MAX_LINE:
        raise InputError(f"the line is longer than {_MAX_LINE} characters")
    # In `4,4,5,3 -2` the commas are inside the moves.
    line = re.sub(r"^ *(\d,)+\d(?= +[-+\dxX])", lambda moves: moves[0].replace(",", ""), line)
    separator = next((mark for mark in "\t;|," if mark in line), " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    fields = [cell.strip() for cell in cells if cell.strip()]
    return fields[0].split() if len(fields) == 1 else fields


def _is_name(field: str) -> bool:
    return any(letter.isalpha() for letter in field) and not field[0].isdigit()


def _without_name(fields: list[str]) -> list[str]:
    return fields[1:] if len(fields) > 1 and _is_name(fields[0]) else fields


def _shows_scores(fields: list[str]) -> bool:
    return len(fields) in (2, 1 + COLUMNS) and any(len(field) > 1 for field in fields)


def _parse(fields: list[str], scored: bool) -> tuple[str, list[int], tuple[int, ...] | None]:
    values = _without_name(fields)
    name = fields[0] if len(values) < len(fields) else _UNNAMED
    if scored and len(values) in (2, 1 + COLUMNS):
        moves, scores = read_moves(values[0]), tuple(map(_score, values[1:]))
        return name, moves, scores if len(scores) == COLUMNS else None
    if scored and len(values) == COLUMNS:
        raise InputError("the moves or one of the 7 scores is missing")
    if len(values) > 1 and any(len(value) > 1 for value in values):
        raise InputError(f"after the moves there must be 1 score or 7, not {len(values) - 1}")
    return name, read_moves("".join(values)), None


def _score(field: str) -> int:
    if field.lower() == "x":
        return FULL_COLUMN
    if not re.fullmatch(r"[+-]?\d\d?(\.0+)?", field) or abs(float(field)) > CELLS // 2:
        raise InputError(f"{field!r} is not a score: use -21 to 21, or x for a full column")
    return int(float(field))


def _first_misplaced_x(positions: Positions) -> tuple[int, str] | None:
    legal = bitboard.legal_moves(bitboard.from_moves(positions.moves))
    for index, (scores, has_room) in enumerate(zip(positions.scores, legal.tolist(), strict=True)):
        for column, score in enumerate(scores or ()):
            if has_room[column] == (score == FULL_COLUMN):
                state = "has room, but no score" if has_room[column] else "is full: its score is x"
                return index, f"column {column + 1} {state}"
    return None
