"""Games as people type them. Each line is read whole, or is an error that gives its place."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from c4ppo.games.connect.notation import hint_if_from_zero
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import Rules
from c4ppo.support.errors import InputError

_TOKEN = re.compile(
    r"""(?P<separator>[\s,;|"']+|(?<=\w)(->?|\+|%20)(?=\w))
    |(?P<number>[0-9]{1,2}[.)])
    |(?P<cell>[a-zA-Z][0-9]{1,2})
    |(?P<letter>[a-zA-Z])
    |(?P<digits>[0-9]+)
    |.""",
    re.VERBOSE,
)
# Each is matched against a whole line, and only its group is kept.
_WRAPPINGS = (
    r"\s*(?>[^\s#]*?[?#&](?:moves|pos)=)(\S*?)(?:[&#]\w+=[^&#\s]*)*\s*",  # a link
    r"()\s*(?P<comment>#(?!\d).*)",  # a line of comment
    r"(.*?)\s(?P<comment>#\s*[^\W\d].*)",  # a comment in words, after the moves
    r"(?i)\s*(?:the game|moves):(.*)",  # as the terminal and the page show a game
    r"\s*\((.*)\)\s*",
    r"(?:\s*\[)?([^\]]*)(?:\][\s,]*)?",  # a list, which may run over several lines
)


class Token(NamedTuple):
    kind: str
    """A move's `number` (`2.`), or a move: `digits` (`4`), a `letter` (`d`) or a `cell` (`d1`)."""
    text: str
    place: str


_ENDINGS = {
    r"(?<=\s)(1-0|0-1|1/2-1/2|½-½)(?=[\s.]*$)": "is a result, and not moves: take it off",
    r"(?<=\w)\.(?=\s*$)": "may be a full stop, or part of a move's number: take it off",
}


def read_lines(rules: Rules, text: str, source: object) -> tuple[list[list[Token]], list[str]]:
    """The tokens of each line that has any, and remarks on what was not read as moves."""
    if text.count("\n") > 100_000 or max(map(len, text.split("\n"))) > 2000:
        raise InputError(f"{source} has over 100,000 lines, or a line of over 2,000 characters")
    parts = {f"{source}, line {n}": _unwrapped(line) for n, line in enumerate(text.split("\n"), 1)}
    bare = {place: line for place, (line, _) in parts.items()}
    _refuse_bare_numbering(bare)
    # In a game of letters, a title can't be told from moves with a slip in them.
    may_have_title = any(re.search(r"\d", line) for line in bare.values())
    lines: list[list[Token]] = []
    remarks = []
    for place, line in bare.items():
        if may_have_title and not lines and _is_title(rules, line):
            remarks.append(f"{line.strip()!r:.80} is skipped as a title.")
        elif tokens := list(_tokens(rules, line, place)):
            lines.append(tokens)
    if not lines:
        raise InputError(f"{source} has no lines of moves, such as 4453")
    if comments := [comment for _, comment in parts.values() if comment]:
        others = f", and neither are {len(comments) - 1:,} more comments" * (len(comments) > 2)
        others += f", and neither is {comments[-1]!r:.80}" * (len(comments) == 2)
        remarks.append(f"The comment {comments[0]!r:.80} is not read as moves{others}.")
    return lines, remarks


def played(rules: Rules, tokens: list[Token]) -> Position:
    """The game that these tokens spell."""
    _check_numbering(tokens)
    position, moves = Position(rules), [token for token in tokens if token.kind != "number"]
    for move in moves:
        try:
            if move.kind != moves[0].kind:
                raise InputError(f"the game began with {moves[0].text!r}, but has {move.text!r}")
            position = position.after(column := _column(move.text))
            if move.kind == "cell" and int(move.text[1:]) != (row := position.moves.count(column)):
                raise InputError(f"this stone lands on {move.text[0]}{row}, not on {move.text}")
        except InputError as error:
            raise InputError(f"{move.place}: {error}") from None
    return position


def _unwrapped(line: str) -> tuple[str, str]:
    """The moves and any comment. Spaces stand in for what was before them, to keep their places."""
    comment = ""
    for wrapping in _WRAPPINGS:
        if found := re.fullmatch(wrapping, line):
            line = " " * found.start(1) + found[1]
            comment = found.groupdict().get("comment", comment).strip()
    return line, comment


def _is_title(rules: Rules, line: str) -> bool:
    """Whether a line has words, but no digit and no word that could be moves."""
    words = re.findall(r"\w+", line)
    could_be_moves = any(all(0 <= _column(c) < rules.columns for c in word) for word in words)
    return bool(re.search(r"\w\w", line)) and not re.search(r"\d", line) and not could_be_moves


def _tokens(rules: Rules, line: str, place: str) -> Iterator[Token]:
    _refuse_counted_groups(line, place)
    for ending, fault in _ENDINGS.items():
        # In a game with numbers, the numbering's own check says more about a last full stop.
        if (last := re.search(ending, line)) and not (
            last[0] == "." and re.match(r"\s*\d\d?[.)]", line)
        ):
            raise InputError(f"{place}, character {last.start() + 1}: {last[0]!r} {fault}")
    for found in _TOKEN.finditer(line):
        if (kind := found.lastgroup) == "separator":
            continue
        texts = list(found[0]) if kind == "digits" and rules.columns < 10 else [found[0]]
        for character, text in enumerate(texts, found.start() + 1):
            here = f"{place}, character {character}"
            if kind is None or (kind != "number" and not 0 <= _column(text) < rules.columns):
                has_words = re.search(r"[^\W\d]{3}", line)
                advice = ". Take the words out, or put them on a line of their own after a #"
                hint = advice if has_words else hint_if_from_zero(rules, line)
                raise InputError(
                    f"{here}: {text!r} is not a column from 1 to {rules.columns}{hint}"
                )
            yield Token(kind, text, here)


def _column(move: str) -> int:
    return int(move) - 1 if move.isdecimal() else ord(move.lower()[0]) - ord("a")


def _refuse_bare_numbering(lines: dict[str, str]) -> None:
    """Lines such as `1 4` and `2 4` may be numbered moves, or pairs of moves."""
    places = [place for place, line in lines.items() if re.search(r"\d", line)]
    counted = (re.match(rf"\W*{n}[^\w.)]+\w", lines[place]) for n, place in enumerate(places, 1))
    if len(places) > 1 and all(counted):
        raise InputError(
            f"{places[0]}: the lines begin with 1, 2 and so on, which may be moves or may count "
            "the lines. Write a number as '1.', or a line's moves without spaces"
        )


def _refuse_counted_groups(line: str, place: str) -> None:
    """The same within a line, whose spelling makes groups, as in `1-4, 2-1` or `1 44 2 13`."""
    words, gaps = re.findall(r"\w+", line), re.findall(r"(?<=\w)\W+(?=\w)", line)
    if re.search(r"\d[.)]", line) or (len(set(gaps)) < 2 and len(set(map(len, words))) < 2):
        return
    for stride in (2, 3):
        firsts, within, between = words[::stride], gaps[::stride], gaps[stride - 1 :: stride]
        are_groups = set(within).isdisjoint(between) or (stride == 2 and len(words[1]) > 1)
        if (
            len(words) > stride + 1
            and are_groups
            and firsts == [str(n + 1) for n in range(len(firsts))]
        ):
            raise InputError(
                f"{place}: the groups begin with 1, 2 and so on, which may be moves or may count "
                "the groups. Write a number as '1.', or the moves without anything between them"
            )


def _check_numbering(tokens: list[Token]) -> None:
    """Numbers run from 1, before every move or else before every pair of moves."""
    numbers = [int(token.text[:-1]) if token.kind == "number" else None for token in tokens]
    stride = 2 if any(numbers[2:3]) else 3  # a number, and its one or two moves
    for index, token in enumerate(tokens):
        due = index // stride + 1 if numbers[0] and index % stride == 0 else None
        if numbers[index] != due or (due and token is tokens[-1]):
            raise InputError(
                f"{token.place}: {token.text!r} does not fit the moves' numbers. "
                "Number every move or every pair of moves from 1, or none"
            )
