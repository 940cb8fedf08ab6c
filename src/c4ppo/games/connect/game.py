"""Connect Four on any board of up to 64 bits, as a `Game`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, cast

import torch
from torch import Tensor

from c4ppo.games.connect import batches, blunders, exact, pictures
from c4ppo.games.connect.graph import KeyGraph
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.playouts import open_openings
from c4ppo.games.connect.rules import LIMITS, STANDARD, Rules
from c4ppo.games.connect.search.searcher import Searcher
from c4ppo.games.connect.simulator import ConnectFour
from c4ppo.games.connect.solved import solved_positions
from c4ppo.games.extras import Extras
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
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
    def is_in_openspiel(self) -> bool:
        return self.has_plain_rules

    @property
    def extras(self) -> Extras:
        return _extras(self.rules, self.has_plain_rules)

    def legal_moves_in(self, obs: Tensor) -> Tensor:
        return obs[:, -2 - self.num_actions : -2] > 0  # the top row of the empty cells


@cache
def _extras(rules: Rules, has_plain_rules: bool) -> Extras:
    of_the_board = Extras(
        wins_and_blocks=partial(batches.wins_and_blocks, rules),
        board_text=partial(pictures.board_text, rules),
        picture_html=partial(pictures.boards_html, rules),
        animation=partial(pictures.animation, rules),
    )
    if not has_plain_rules:
        return of_the_board
    simulator = ConnectFour(game_for(rules), rules, torch.device("cpu"))
    return replace(
        of_the_board,
        sensible_moves=partial(batches.sensible_moves, rules),
        undecided_openings=partial(open_openings, rules),
        baselines=("random", "greedy", "minimax:2", "minimax:4"),
        ladder=("random", "greedy", "minimax:4", "mcts:1000"),
        solve=partial(exact.solve, rules),
        require_solver=partial(exact.require_solver, rules=rules),
        first_seats_outcome=partial(blunders.first_seats_outcome, rules),
        scored_positions=partial(solved_positions, simulator),
        blunders=partial(blunders.blunders, rules),
        graph=partial(KeyGraph, simulator),
        searcher=partial(Searcher, simulator),
    )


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
    if not cast(ConnectGame, game).has_plain_rules:
        raise InputError(f"{who} knows the ordinary rules of Connect Four only, not {game.name}")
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
