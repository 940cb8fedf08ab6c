"""Connect Four on any board of up to 64 bits, as a `Game`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

from torch import Tensor

from c4ppo.games.connect import batches, blunders, pictures
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import LIMITS, STANDARD, Rules
from c4ppo.games.connect.solved import Positions, solved_positions
from c4ppo.games.connect.walk import Walk
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.support.kernels import can_compile
from c4ppo.support.progress import Progress
from c4ppo.support.settings import whole

_STANDARD_SIZE = {"rows": STANDARD.rows, "columns": STANDARD.columns, "x_in_row": STANDARD.connect}


@dataclass(frozen=True)
class ConnectGame(Game):
    dominant_sequence: tuple[int, ...] = ()
    """The first player also wins by playing these columns in a row."""

    @property
    def rules(self) -> Rules:
        return _rules_of(self.openspiel_name)

    @property
    def settings(self) -> dict[str, Any]:
        sequence = self.write_moves(self.dominant_sequence)
        return super().settings | ({"dominant_sequence": sequence} if sequence else {})

    @property
    def is_symmetric(self) -> bool:
        """Whether a position is worth what its mirror image is."""
        return not self.dominant_sequence

    @property
    def allows_openings(self) -> bool:
        return super().allows_openings and not self.dominant_sequence

    @property
    def has_columns(self) -> bool:
        return True

    @property
    def has_plain_rules(self) -> bool:
        return not (self.dominant_sequence or self.own_rules)

    @property
    def yardsticks(self) -> tuple[str, ...]:
        searching = ("minimax:2", "minimax:4") if self.has_plain_rules else ()
        return ("random",) if self.hides else ("random", "greedy", *searching)

    def legal_moves_in(self, obs: Tensor) -> Tensor:
        return obs[:, -2 - self.num_actions : -2] > 0  # the top row of the empty cells

    def solved_positions(self) -> Positions | None:
        can_be_solved = self.rules == STANDARD or can_compile()
        return (
            solved_positions(self.rules, self.name)
            if self.has_plain_rules and can_be_solved
            else None
        )

    def sensible_moves(self, obs: Tensor) -> Tensor:
        """The moves that win at once; or else those that allow no such win; or else all of them."""
        board = batches.from_observations(self.rules, obs)
        wins, safe = batches.winning_moves(self.rules, board), batches.safe_moves(self.rules, board)
        best = wins.where(wins.any(1, keepdim=True), safe)
        return best | ~best.any(1, keepdim=True)

    def new_walk(self, seat: int) -> Walk:
        return Walk(self.rules, seat)

    def seats_that_need_not_lose(self) -> tuple[int, ...]:
        return blunders.seats_that_need_not_lose(self.rules)

    def blunders(
        self, lost_games: Tensor, nodes: int, progress: Progress | None = None
    ) -> tuple[Tensor, Tensor]:
        return blunders.blunders(self.rules, lost_games, nodes, progress)

    def picture_html(self, moves: Tensor) -> str:
        return pictures.boards_html(self.rules, moves)

    def animation(self, moves: Iterable[int]) -> bytes:
        return pictures.animation(Position.of(self.rules, moves))


def connect_x(rows: int, columns: int, connect: int) -> Game:
    """The game of `connect` in a row on a board of this size, which need not fit in a bitboard."""
    size = {"columns": columns, "rows": rows, "x_in_row": connect}
    changed = ",".join(f"{key}={n}" for key, n in size.items() if n != _STANDARD_SIZE[key])
    name = f"c{connect}-{rows}x{columns}" if changed else "c4"
    openspiel_name = f"connect_four({changed})" if changed else "connect_four"
    kind = ConnectGame if Rules.fits(rows, columns, connect) else Game
    return kind(name, openspiel_name, (3, rows, columns), columns, rows * columns)


def game_for(rules: Rules) -> ConnectGame:
    return cast(ConnectGame, connect_x(rules.rows, rules.columns, rules.connect))


def board_size(openspiel_name: str | None) -> tuple[int, int, int] | None:
    """The rows, the columns and the winning length of a name like `connect_four(rows=7)`."""
    size_only = r"connect_four(\(((rows|columns|x_in_row)=\d+,?)+\))?"
    if not (openspiel_name and re.fullmatch(size_only, openspiel_name)):
        return None
    size = _STANDARD_SIZE | {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)", openspiel_name)}
    return size["rows"], size["columns"], size["x_in_row"]


@cache
def _rules_of(openspiel_name: str | None) -> Rules:
    return Rules(*board_size(openspiel_name) or ())


CONNECT_FOUR = game_for(STANDARD)
DOMINANT = replace(CONNECT_FOUR, name="c4-dominant", dominant_sequence=(1, 2, 6))


def require_board(game: Game, who: str) -> Rules:
    """The game's `Rules`, for something that only reads or draws its board."""
    if isinstance(game, ConnectGame):
        return game.rules
    if board_size(game.openspiel_name):
        raise InputError(f"{who} needs a board with {LIMITS}: {game.name} runs on OpenSpiel only")
    raise InputError(f"{who} needs a board of Connect Four, such as c4 or c4-7x8, not {game.name}")


def require_rules(game: Game, who: str) -> Rules:
    """The game's `Rules`, for something that works out results from them."""
    rules = require_board(game, who)
    game.require_plain_rules(who)
    return rules


def with_sequence(game: Game, columns: object) -> Game:
    """`c4-dominant` with another sequence of columns from 1: `"237"` or `[2, 3, 7]`."""
    sequence = read_sequence(columns)
    if game.name != DOMINANT.name:
        raise InputError(f"dominant_sequence is for {DOMINANT.name}, not for {game.name}")
    playable = all(sequence.count(move) <= STANDARD.rows for move in sequence)
    if not playable or not 0 < len(sequence) <= game.max_moves // 2:
        raise InputError("dominant_sequence must be 1 to 21 moves that fit on the board")
    return replace(DOMINANT, dominant_sequence=sequence)


def read_sequence(columns: object) -> tuple[int, ...]:
    words = columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    written = (w if isinstance(w, str) else str(whole("dominant_sequence", w)) for w in words)
    return tuple(read_moves(STANDARD, " ".join(written)))
