"""The lines of a file of positions: `[INDEX] [SET] MOVES [SCORES]`. See docs/formats.md.

No line is dropped or guessed at in silence: it is read, or else a message gives its number.
"""

import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from c4ppo.games.answers import ILLEGAL
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import Rules
from c4ppo.support.errors import InputError

MAX_POSITIONS = 1_000_000
UNNAMED = "all"
_MAX_LINE = 1000
_FULL_COLUMN_MARK = re.compile(r"x|-(99|1000)(\.0+)?", re.IGNORECASE)
# Between digits a # is a slip of the finger, and `#N/A` or `#REF!` is a spreadsheet's broken cell.
_COMMENT = re.compile(r"(?!(?<=\d)#\d|#N/A|#[A-Z/0]+[!?])#.*")
_BROKEN_ROW = re.compile(r"""[\t,;|] *"?-?\d\d?"?[\s,;]*$|^\s*\w*\d\d\w*\s*$""")
"""A line that ends in a cell with a score, or is one word with moves in it, is not a title."""
_HEADING_WORD = re.compile(r"move|position|score|sequence", re.IGNORECASE)
_INDEX_HEADING = re.compile(r' *"?((index|idx|id|no|row|unnamed)\b|"?[\t,;])', re.IGNORECASE)
_SCORE_HEADING = re.compile(r"score|value|result", re.IGNORECASE)

Fields = list[str]


class Row(NamedTuple):
    set_name: str
    moves: list[int]
    scores: tuple[int, ...]
    """None, the position's own, or one for each column."""
    line: int = 0


class _Layout(NamedTuple):
    """One way to divide a line's fields."""

    named: bool
    scores: int = 0
    spaced: bool = False
    """Each move is a field of its own."""


@contextmanager
def at_line(path: object, number: int) -> Iterator[None]:
    try:
        yield
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}, line {number}: {error}") from None


def rows_of_moves(rules: Rules, text: str, path: object) -> list[Row]:
    """The positions of a file. They are not checked against the rules."""
    lines, heading = _data_lines(rules, text, path)
    readings = {}
    for number, fields in lines.items():
        with at_line(path, number):
            readings[number] = _readings(rules, fields)
    certain = {layout for found in readings.values() if len(found) == 1 for layout in found}
    names = _fields(heading)
    if names and _SCORE_HEADING.fullmatch(names[-1]):  # under `moves,score`, `4,1` is one move
        certain.add(_Layout(named=False, scores=1))
    rows = []
    for number, found in readings.items():
        with at_line(path, number):
            rows.append(_choose(rules, found, certain, lines[number])._replace(line=number))
    return rows


def numbered_fields(text: str, path: object) -> dict[int, Fields]:
    """Each line's fields, without comments and blank lines."""
    lines = {}
    for number, line in enumerate(text.split("\n"), 1):
        with at_line(path, number):
            if fields := _fields(_COMMENT.sub("", line)):
                lines[number] = fields
            if len(lines) > MAX_POSITIONS:
                raise InputError(f"the limit is {MAX_POSITIONS:,} positions")
    return lines


def warn_of_title(path: object, number: int, title: str) -> None:
    warnings.warn(f"{path}, line {number}: {title!r} is skipped as a title", stacklevel=1)


def _data_lines(rules: Rules, content: str, path: object) -> tuple[dict[int, Fields], str]:
    """The same, also without headings and a column of row numbers, and the last heading."""
    texts, lines = content.split("\n"), numbered_fields(content, path)
    has_sets = bool(lines) and _starts_with_name(next(reversed(lines.values())))
    heading = ""
    for number, fields in list(lines.items()):
        text = texts[number - 1]
        if not _is_heading(rules, fields, text, has_sets):
            break
        has_digits = re.search(r"\d", text) and len(fields) <= rules.columns  # not one a column
        if not _HEADING_WORD.search(text) or has_digits:
            warn_of_title(path, number, text)
        heading = text
        del lines[number]
    if not lines:
        raise InputError(f"{path} has no positions: write one a line, such as 4453")
    _check_first_cells({number: texts[number - 1] for number in lines}, path)
    with at_line(path, min(lines)):
        if _has_index(rules, list(lines.values()), heading):
            lines = {number: fields[1:] for number, fields in lines.items()}
    return lines, heading


def _check_first_cells(texts: dict[int, str], path: object) -> None:
    """Refuse `,1` among full rows: its moves are missing, and its score would be taken for them."""
    empty = [number for number, text in texts.items() if re.match(r' *("")?[\t,;|]', text)]
    if 0 < len(empty) < len(texts):
        raise InputError(f"{path}, line {empty[0]}: the first field is empty")


def _fields(line: str) -> Fields:
    if len(line) > _MAX_LINE:
        raise InputError(f"the line is longer than {_MAX_LINE} characters")
    # In `4,4,5,3 -2` the commas are inside the moves.
    line = re.sub(r"^ *(\d,)+\d(?= +[-+\dxX])", lambda moves: moves[0].replace(",", ""), line)
    separator = next((mark for mark in "\t;|," if mark in line), " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    fields = [cell.strip() for cell in cells if cell.strip()]
    return fields[0].split() if len(fields) == 1 else fields


def _starts_with_name(fields: Fields) -> bool:
    return len(fields) > 1 and not fields[0][0].isdigit() and any(map(str.isalpha, fields[0]))


def _is_heading(rules: Rules, fields: Fields, text: str, has_sets: bool) -> bool:
    """Whether a line before the first position is a title, or the columns' names."""
    if not re.match(r"\D*[^\W\d]{2}", fields[0]):
        return False
    numbers = [field for field in fields if re.fullmatch(r"-?\d+|[xX]", field)]
    if len(numbers) >= rules.columns:
        return numbers in ([str(first + c) for c in range(rules.columns)] for first in (0, 1))
    if _BROKEN_ROW.search(text) or (has_sets and len(fields) > 1 and fields[1][0].isdigit()):
        return False
    with suppress(InputError):
        rows = _readings(rules, fields).values()
        return all(row.set_name != UNNAMED and len(row.moves) == 1 for row in rows)  # `Table 1`
    return True


def _has_index(rules: Rules, lines: list[Fields], heading: str) -> bool:
    """Whether the first column numbers the rows, as pandas writes them."""
    if not all(len(fields) > 1 and fields[0].isdecimal() for fields in lines):
        return False
    numbers = [int(fields[0]) for fields in lines]
    counts_up = numbers[0] < 2 and numbers == list(range(numbers[0], numbers[0] + len(lines)))
    then_moves = any(len(fields[1]) > 1 and not _is_score(rules, fields[1]) for fields in lines)
    if _names_an_index(heading, len(lines[0])) or (counts_up and then_moves):
        return True
    # `1 -1`, `2 0`... are first moves with their scores, but `1 4`, `2 4`... could be anything.
    could_be_moves = all(re.fullmatch(r"[1-9]\d*", fields[1]) for fields in lines)
    is_named = len(_fields(heading)) == len(lines[0]) and _SCORE_HEADING.search(heading)
    if counts_up and len(lines) > 1 and could_be_moves and not is_named:
        raise InputError(
            "the first column may count the rows, or may be moves: name the columns, as in "
            "'index,moves' or 'moves,score', or write the moves without spaces"
        )
    return False


def _names_an_index(heading: str, columns: int) -> bool:
    """`,moves` does. `Index of positions` is a title, and in `,score` the moves are the index."""
    names = _fields(re.sub(r'^ *("")?(?=[\t,;])', "index", heading))
    is_index = _INDEX_HEADING.match(heading) and len(names) == columns
    return bool(is_index) and not _SCORE_HEADING.search(names[1])


def _readings(rules: Rules, fields: Fields) -> dict[_Layout, Row]:
    """Every way in which a line can be read. If there is none, the likeliest one's error."""
    layouts = []
    for named in (True, False) if _starts_with_name(fields) else (False,):
        values = fields[named:]
        if len(values) > 1 and all(
            len(value) <= len(str(rules.columns)) and value[0] != "-" for value in values
        ):
            layouts.append(_Layout(named, spaced=True))
        if len(values) - 1 in (0, 1, rules.columns):
            layouts.append(_Layout(named, scores=len(values) - 1))
    found, errors = {}, []
    for layout in layouts:
        try:
            row = _parse(rules, fields, layout)
            if len(layouts) > 1:
                Position.of(rules, row.moves)
            found[layout] = row
        except InputError as error:
            errors.append(error)
    if found:
        return found
    scores = len(fields) - 1 - _starts_with_name(fields)
    if layouts and layouts[0].named == _starts_with_name(fields):
        raise errors[0]
    raise InputError(f"after the moves there must be 1 score or {rules.columns}, not {scores}")


def _choose(rules: Rules, found: dict[_Layout, Row], certain: set[_Layout], fields: Fields) -> Row:
    """The reading that the file's other lines support: `4 4` is a move and a score among such."""
    forms = {(layout.scores, layout.spaced) for layout in certain}
    may_lack_a_score = any(
        layout.spaced and len(found[layout].moves) >= rules.columns for layout in found
    )
    if may_lack_a_score and (rules.columns, False) in forms:
        raise InputError(
            f"this may be moves alone, or moves and {rules.columns} scores, or one may be missing: "
            "write the moves without spaces"
        )
    supported = [layout for layout in found if (layout.scores, layout.spaced) in forms]
    if len({layout.named for layout in found}) > 1:  # `ddec 2`: a set's name, or moves as letters
        supported = [layout for layout in supported if layout in certain or not layout.named]
    if len(supported) == 1 or len(found) == 1:
        return found[(supported or list(found))[0]]
    first = next(iter(found))
    if not supported and (first.spaced or len(fields[0]) == 1):
        return found[first]
    raise InputError(
        f"{' '.join(fields)!r} may or may not end in a score: write each line of the file alike"
    )


def _parse(rules: Rules, fields: Fields, layout: _Layout) -> Row:
    name, values = (fields[0], fields[1:]) if layout.named else (UNNAMED, fields)
    if layout.spaced:
        return Row(name, read_moves(rules, " ".join(values)), ())
    _check_no_decimal_comma(rules, values)
    return Row(
        name, read_moves(rules, values[0]), tuple(read_score(rules, value) for value in values[1:])
    )


def _check_no_decimal_comma(rules: Rules, values: Fields) -> None:
    """In `4453 2,0`, the comma would divide the fields, and the 2 would be taken for a move."""
    *moves, last = values[0].split()
    follows_a_word = bool(moves) and len(moves[-1]) > len(str(rules.columns))
    if follows_a_word and _is_score(rules, last) and re.fullmatch("0+", "/".join(values[1:])):
        raise InputError(
            f"{last} may be a move, or part of a score with a decimal comma: write the moves "
            "without spaces, and the score as a whole number"
        )


def _is_score(rules: Rules, field: str) -> bool:
    return (
        bool(re.fullmatch(r"[+-]?\d\d?(\.0+)?", field))
        and abs(float(field)) <= (rules.cells + 1) // 2
    )


def read_score(rules: Rules, field: str) -> int:
    if _FULL_COLUMN_MARK.fullmatch(field):
        return ILLEGAL
    if not _is_score(rules, field):
        most = (rules.cells + 1) // 2
        raise InputError(f"{field!r} is not a score: use -{most} to {most}, or x for a full column")
    return int(float(field))
