"""Trial games of a user's `BoardGame`: to name a mistake early, and to see what its board holds."""

import random
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from math import prod
from numbers import Real
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, StrictBool

from c4ppo.envs.backends.own_game_checks import Declared, declared_by
from c4ppo.games.board import compiler
from c4ppo.games.board.board import COUNTS, MOST_KINDS_OF_PIECES, Board
from c4ppo.games.board.board_game import BoardGame
from c4ppo.games.board.rules import Rules, Stepped, rules_of
from c4ppo.games.game import Game
from c4ppo.games.grid import SYMMETRIES, TRANSPOSE, turned
from c4ppo.support.errors import InputError
from c4ppo.support.kernels import can_compile

_MOST_CELLS, _PLAIN_MOVES, _TURNED_POSITIONS = 4096, 600, 24
_COMPILED_GAMES, _MOST_COMPILED_STEPS = 256, 300
_Value = Annotated[int, Field(ge=-128, le=127)]


class _Declared(Declared):
    hidden_information: Literal[False] = False
    cell_values: list[_Value]
    owners: dict[_Value, Literal[0, 1]] | None
    symbols: dict[_Value, Annotated[str, Field(max_length=4)]] | None
    hexagonal: StrictBool


class _Trial(NamedTuple):
    """Some moves of random games, with a row for each."""

    boards: np.ndarray
    seats: np.ndarray
    masks: np.ndarray
    moves: np.ndarray
    after: Stepped


def describe(factory: Callable[[], BoardGame]) -> Game:
    """The `Game` that these rules declare, if they keep to it."""
    game = factory()
    declared, name = declared_by(game, _Declared), type(game).__name__
    shape, trial = _first_board(game).shape, _play_plainly(game, declared)
    if not _repeats(rules_of(factory, False), trial):
        raise InputError(
            f"{name} answers differently when it is asked again: it may draw no random numbers, "
            "and must keep all of the position on its board"
        )
    if obstacle := _why_not_compiled(factory, trial):
        warnings.warn(f"{name} runs as plain Python, far more slowly. {obstacle}", stacklevel=1)
    rules, boards = rules_of(factory, not obstacle), [trial.boards, trial.after.boards]
    _check_symmetries(rules, trial, declared.symmetries)
    if not obstacle:
        boards += _random_boards(rules, declared.max_moves)
    planes = np.concatenate(boards).reshape(-1, prod(shape[:-2]), prod(shape[-2:])).swapaxes(0, 1)
    values = tuple(_values_in(plane, declared.cell_values) for plane in planes)
    board = Board(shape, values, _seats_play_alike(rules, trial, values))
    return Game(
        name,
        None,
        board.observation_shape,
        declared.num_actions,
        declared.max_moves,
        own_rules=True,
        is_batched=True,
        payoff_scale=declared.max_payoff,
        symmetries=declared.symmetries,
        board=board,
        is_compiled=not obstacle,
    )


def _fault(game: BoardGame, text: str) -> InputError:
    return InputError(f"{type(game).__name__}.{text}")


def _first_board(game: BoardGame) -> np.ndarray:
    board = game.start()
    if not (isinstance(board, np.ndarray) and board.dtype.kind in "iub"):
        found = board.dtype if isinstance(board, np.ndarray) else type(board).__name__
        example = "as np.zeros((3, 3), np.int8) is"
        raise _fault(game, f"start must return a NumPy array of integers, {example}, not {found}")
    if board.ndim not in (2, 3) or not 0 < board.size <= _MOST_CELLS:
        raise _fault(
            game,
            f"start must return (rows, columns) or (planes, rows, columns), with up to "
            f"{_MOST_CELLS:,} values, not {board.shape}",
        )
    if not np.array_equal(board.copy(), game.start()):
        raise _fault(game, "start must always give the same board: chance needs a BatchedGame")
    if game.result(board.copy(), 0) is not None:
        raise _fault(game, "result must be None while the game goes on, but is not at the start")
    return board.copy()


def _play_plainly(game: BoardGame, declared: Declared) -> _Trial:
    chance, rows = random.Random(0), list[tuple[Any, ...]]()
    while len(rows) < _PLAIN_MOVES:
        board, seat, result, history = _first_board(game), 0, None, list[str]()
        while result is None and len(history) < min(declared.max_moves, _PLAIN_MOVES):
            where = f"after the moves {' '.join(history)}" if history else "at the start"
            legal, before = _legal_moves(game, board, seat, where), board.copy()
            mask, move = np.isin(np.arange(declared.num_actions), legal), chance.choice(legal)
            history.append(str(game.move_name(before.copy(), seat, move)))
            mover, seat = seat, game.play(board, seat, move)
            result = _result(game, board, seat, f"after the moves {' '.join(history)}")
            paid = np.nan if result is None else result
            rows.append((before.ravel(), mover, mask, move, board.flatten(), seat, paid))
    boards, seats, masks, moves, after, next_seats, results = map(np.array, zip(*rows, strict=True))
    if (boards == after).all():
        raise _fault(game, "play must change the board in place, as in board[row, column] = 1")
    if not -128 <= after.min() <= after.max() <= 127:
        raise _fault(game, "play put a value on the board that is not from -128 to 127")
    stepped = Stepped(after.astype(np.int8), next_seats, results)
    return _Trial(boards.astype(np.int8), seats, masks, moves, stepped)


def _legal_moves(game: BoardGame, board: np.ndarray, seat: int, where: str) -> list[int]:
    moves = game.moves(copy := board.copy(), seat)
    if not np.array_equal(copy, board):
        raise _fault(game, f"moves changed the board {where}: only play may")
    if not isinstance(moves, Collection):
        raise _fault(game, f"moves must return a list, not {type(moves).__name__}")
    if not len(moves):
        advice = "end it in result, or give the player a pass"
        raise _fault(game, f"moves has no move {where}, though the game goes on: {advice}")
    for move in moves:
        if type(move) in (bool, np.bool_) or not isinstance(move, int | np.integer):
            raise _fault(game, f"moves gave {move!r} {where}, but a move is one whole number")
        if not 0 <= move < game.num_actions:
            raise _fault(game, f"moves gave {move} {where}, but num_actions is {game.num_actions}")
    return sorted(map(int, moves))


def _result(game: BoardGame, board: np.ndarray, seat: object, where: str) -> float | None:
    if not (isinstance(seat, int | np.integer) and seat in (0, 1)):
        found = "the board" if isinstance(seat, np.ndarray) else f"{seat!r:.40}"
        raise _fault(game, f"play must return who moves next, 0 or 1, not {found}")
    result = game.result(copy := board.copy(), int(seat))
    if not np.array_equal(copy, board):
        raise _fault(game, f"result changed the board {where}: only play may")
    is_payoff = isinstance(result, Real) and not isinstance(result, bool)
    if result is not None and not (is_payoff and abs(result) <= game.max_payoff):
        raise _fault(
            game,
            f"result gave {result!r:.40} {where}: give None while the game goes on, and then seat "
            "0's payoff, which is 1, 0 or -1 unless max_payoff is set",
        )
    return result


def _repeats(rules: Rules, trial: _Trial) -> bool:
    """The positions come in the opposite order, so that any memory of the last one shows."""
    boards, seats, masks, moves = (column[::-1] for column in trial[:4])
    again = zip(rules.step(boards, seats, moves), trial.after, strict=True)
    are_equal = all(np.allclose(new[::-1], old, equal_nan=True) for new, old in again)
    return are_equal and np.array_equal(rules.legal(boards, seats), masks)


def _seats_play_alike(rules: Rules, trial: _Trial, values: tuple[tuple[int, ...], ...]) -> bool:
    """Without captures, the seat tells who is due to get the last cell, which sharing hides."""
    has_captures = ((trial.boards != 0) & (trial.boards != trial.after.boards)).any()
    if not has_captures or [*map(len, values)] != [2]:
        return False

    def swapped(boards: np.ndarray) -> np.ndarray:
        return np.where(boards == 0, 0, sum(values[0]) - boards).astype(np.int8)

    boards, seats, results = trial.after
    after = Stepped(swapped(boards), 1 - seats, -results)
    image = _Trial(swapped(trial.boards), 1 - trial.seats, trial.masks, trial.moves, after)
    with suppress(Exception):  # the rules were not written for such boards
        return _repeats(rules, image)
    return False


def _why_not_compiled(factory: Callable[[], BoardGame], trial: _Trial) -> str | None:
    if not can_compile():
        return "Numba does not work here"
    try:
        if _repeats(rules_of(factory, True), trial):
            return None
    except Exception as error:  # the plain rules have just passed, so it is Numba's
        return compiler.obstacle_in(error)
    return "Compiled, it gives other results, as it may where integers overflow"


def _check_symmetries(rules: Rules, trial: _Trial, name: str | None) -> None:
    """The moves of a turned position must lead to the turned positions, with the same results."""
    rows, columns = rules.shaped(trial.boards[:1]).shape[-2:]
    if TRANSPOSE in SYMMETRIES[name] and rows != columns:
        raise _fault(rules.game, f"symmetries is square, but the board is {rows} by {columns}")

    def turn(boards: np.ndarray, symmetry: int) -> np.ndarray:
        return turned(boards.reshape(-1, rows, columns), symmetry).reshape(boards.shape)

    def children(board: np.ndarray, seat: np.ndarray, symmetry: int) -> set[tuple[Any, ...]]:
        moves = rules.legal(board, seat)[0].nonzero()[0]
        boards, seats, results = rules.step(
            board.repeat(len(moves), 0), seat.repeat(len(moves)), moves
        )
        return set(
            zip(map(bytes, turn(boards, symmetry)), seats, map(str, results + 0.0), strict=True)
        )

    last_moves = np.flatnonzero(~np.isnan(trial.after.results))[:_TURNED_POSITIONS]
    spread = np.linspace(0, len(trial.boards) - 1, _TURNED_POSITIONS).astype(int)
    for row in (*spread, *last_moves):
        board, seat = trial.boards[row, None], trial.seats[row, None]
        for symmetry in {"square": (1, TRANSPOSE)}.get(name or "", SYMMETRIES[name][1:]):
            if children(board, seat, symmetry) != children(turn(board, symmetry), seat, 0):
                raise _fault(
                    rules.game,
                    f"symmetries is {name}, but the image of this board has other moves or "
                    f"results, with seat {seat[0]} to move: {rules.shaped(board)[0].tolist()}",
                )


def _random_boards(rules: Rules, max_moves: int) -> list[np.ndarray]:
    chance, found = np.random.RandomState(0), []  # this generator never changes its numbers
    boards, seats = rules.start(_COMPILED_GAMES), np.zeros(_COMPILED_GAMES, int)
    for _ in range(min(max_moves, _MOST_COMPILED_STEPS)):
        masks = rules.legal(boards, seats)
        moves, can_move = (masks + chance.rand(*masks.shape)).argmax(1), masks.any(1)
        boards, seats, results = rules.step(boards[can_move], seats[can_move], moves[can_move])
        found.append(boards)
        boards, seats = boards[np.isnan(results)], seats[np.isnan(results)]
    return found


def _values_in(plane: np.ndarray, declared: list[int]) -> tuple[int, ...]:
    seen = np.flatnonzero(np.bincount(plane.view(np.uint8).ravel())).astype(np.uint8).view(np.int8)
    values = tuple(sorted({*seen.tolist(), *declared} - {0}))
    return values if len(values) <= MOST_KINDS_OF_PIECES else COUNTS
