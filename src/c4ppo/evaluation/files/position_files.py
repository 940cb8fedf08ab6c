"""Positions of Connect Four from a file or a list, with any scores that they come with."""

import warnings
from collections.abc import Iterable
from itertools import islice
from os import PathLike
from pathlib import Path

from c4ppo.envs import notation
from c4ppo.evaluation.files.boards import rows_of_boards_or_games
from c4ppo.evaluation.files.position_lines import UNNAMED, Row, at_line, rows_of_moves
from c4ppo.games.answers import ILLEGAL
from c4ppo.games.connect import batches
from c4ppo.games.connect.exact import has_solver, solve
from c4ppo.games.connect.game import ConnectGame, game_for, require_rules
from c4ppo.games.connect.notation import first_fault, pad_moves, read_moves
from c4ppo.games.connect.rules import STANDARD, Rules
from c4ppo.games.game import Game, write_moves
from c4ppo.games.positions import padded
from c4ppo.games.scored import ScoredPositions
from c4ppo.support.errors import InputError
from c4ppo.support.files import read_text, user_path

_ROWS_TO_CHECK = 20


def given_positions(game: Game, given: str | PathLike[str] | Iterable[str]) -> ScoredPositions:
    """From a file, which must be of Connect Four, or from a list of typed positions of any game."""
    if isinstance(given, str | PathLike):
        return read_positions(user_path(given), require_rules(game, "a file of positions"))
    texts = list(given)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError('a position is a string of its moves, such as "4453"')
    if isinstance(game, ConnectGame) and game.has_plain_rules:
        return listed_positions(game.rules, texts)
    histories = [notation.read_history(game, text) for text in texts]
    for history in histories:
        notation.require_a_mover(notation.position_after(game, history))
    return ScoredPositions(game, padded(histories), [UNNAMED] * len(texts), [None] * len(texts))


def listed_positions(rules: Rules, texts: list[str]) -> ScoredPositions:
    moves = pad_moves(rules, [read_moves(rules, text) for text in texts])
    if fault := first_fault(rules, moves):
        raise InputError(fault[1])
    return ScoredPositions(game_for(rules), moves, [UNNAMED] * len(texts), [None] * len(texts))


def read_positions(path: Path, rules: Rules = STANDARD) -> ScoredPositions:
    text = read_text(path)
    boards = rows_of_boards_or_games(rules, text, path)
    rows = boards or rows_of_moves(rules, text, path)
    sets, moves, scores, _ = zip(*rows, strict=True)
    spellings = {name.casefold(): name for name in reversed(sets)}
    positions = ScoredPositions(
        game_for(rules),
        pad_moves(rules, moves),
        [spellings[name.casefold()] for name in sets],
        [given if len(given) == rules.columns else None for given in scores],
        {
            index: (row.scores[0], f"{path}, line {row.line}")
            for index, row in enumerate(rows)
            if len(row.scores) == 1
        },
    )
    if fault := first_fault(rules, positions.moves) or _first_misplaced_x(rules, positions):
        with at_line(path, rows[fault[0]].line):
            raise InputError(fault[1])
    if not boards:
        _check_counts_from_one(rules, path, {row.line: row for row in rows})
    return positions


def _agrees(given: tuple[int, ...], exact: tuple[int, ...]) -> bool:
    """Whether a file's scores are right. Some files give only the outcome, as 1, 0 or -1."""
    exact = exact if len(given) > 1 else (max(exact),)
    return given in (exact, tuple(s if s == ILLEGAL else max(-1, min(1, s)) for s in exact))


def _check_counts_from_one(rules: Rules, path: Path, rows: dict[int, Row]) -> None:
    """Refuse a file whose scores show that it counts columns from 0, though it has no 0."""
    scored = dict(islice(((n, row) for n, row in rows.items() if row.scores), _ROWS_TO_CHECK))
    if not scored or any(rules.columns - 1 in row.moves for row in rows.values()):
        return
    if rules != STANDARD or not has_solver():  # only BitBully is quick on every position
        if any(len(row.scores) > 1 for row in scored.values()):  # a lone score is never used
            warnings.warn(
                f"{path} has no column {rules.columns}: does it count from 1?", stacklevel=1
            )
        return
    wrong = [n for n, row in scored.items() if not _agrees(row.scores, solve(rules, row.moves))]
    shifted = {n: [move + 1 for move in row.moves] for n, row in scored.items()}
    if wrong and all(_agrees(row.scores, solve(rules, shifted[n])) for n, row in scored.items()):
        meant = write_moves(shifted[wrong[0]], rules.columns)
        raise InputError(
            f"{path}, line {wrong[0]}: the score is that of {meant}, so "
            "the file seems to be 0-based: add 1 to each move"
        )


def warn_of_false_claims(solved: ScoredPositions) -> None:
    claims, scores = solved.claims, solved.scores
    wrong = [
        f"{place}: the file's score is {claim}, but the solver's is {max(exact)}"
        for index, (claim, place) in claims.items()
        if (exact := scores[index]) and not _agrees((claim,), exact)
    ]
    if wrong:
        more = f" ({len(wrong) - 1:,} more lines differ)" if len(wrong) > 1 else ""
        warnings.warn(f"{wrong[0]}{more}. The solver's scores are used", stacklevel=1)


def _first_misplaced_x(rules: Rules, positions: ScoredPositions) -> tuple[int, str] | None:
    legal = batches.legal_moves(rules, batches.from_moves(rules, positions.moves))
    for index, (scores, has_room) in enumerate(zip(positions.scores, legal.tolist(), strict=True)):
        for column, score in enumerate(scores or ()):
            if has_room[column] == (score == ILLEGAL):
                state = "has room, but no score" if has_room[column] else "is full: its score is x"
                return index, f"column {column + 1} {state}"
    return None
