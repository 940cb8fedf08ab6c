"""The agent that Kaggle calls.

It searches with Numba if that can be imported and compiles in time, and otherwise with NumPy alone.
In a position that its proof covers, it does not search, but plays the proof's move.
"""

import base64
import io
from functools import cache
from threading import Event, Thread
from time import perf_counter
from typing import Any

import numpy as np

from c4ppo.games.connect.bitboard import Board, column_cells, legal, play
from c4ppo.games.connect.rules import Rules, cell_bits
from c4ppo.games.connect.search.engine import (
    MOST_SIMULATIONS_A_SECOND,
    Engine,
    Evaluator,
    think_together,
)
from c4ppo.games.connect.search.simulation import Tuning
from c4ppo.support.kernels import can_compile, without_numba

SECONDS = 1.0  # of search for each move, of the 2 that Kaggle allows; 0 plays the top move
RULES = Rules(rows=6, columns=7, connect=4)
EVALUATOR: Any = None
MODEL = ""
PROVEN_SEATS: tuple[int, ...] = ()
STORED_MOVES = ""

_BANK_TO_KEEP = 15  # of Kaggle's 60 spare seconds; the rest may be spent waiting for the compiler
_WITHOUT_NUMBA = Tuning(solver_rate=20)  # plain Python slows the solver more than the network
_is_compiled = Event()


def _arrays_in(text: str) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(base64.b64decode(text))))


def new_evaluator() -> Evaluator:
    return EVALUATOR(RULES, _arrays_in(MODEL))


@cache
def _stored_moves() -> dict[tuple[int, ...], int]:
    if not STORED_MOVES:
        return {}
    arrays = _arrays_in(STORED_MOVES)
    return dict(zip(map(tuple, arrays["boards"].tolist()), arrays["moves"].tolist(), strict=True))


def _legal_columns(board: Board) -> list[int]:
    return [c for c in range(RULES.columns) if legal(RULES, board) & column_cells(RULES, c)]


@cache
def _top_column(board: Board) -> int:
    """The stored move, or else the network's favourite."""
    if board in _stored_moves():
        return _stored_moves()[board]
    logits = _searcher()[1](np.array([board]))[0][0]
    return max(_legal_columns(board), key=lambda column: logits[column])


def _is_within_proof(board: Board) -> bool:
    """Whether this seat's top moves, and some replies to them, lead to the board.

    Kaggle gives no history. So this goes through all the games whose stones are on the board.
    """
    if board.seat not in PROVEN_SEATS:
        return False
    stones = {board.seat: board.mover, 1 - board.seat: board.opponent}
    reached = {Board(*np.zeros(3, np.int64))}
    while reached and board not in reached:
        following = set()
        for earlier in reached:
            is_own_turn = earlier.seat == board.seat
            for column in [_top_column(earlier)] if is_own_turn else _legal_columns(earlier):
                after = play(RULES, earlier, column)
                if not after.opponent & ~stones[earlier.seat]:
                    following.add(after)
        reached = following
    return bool(reached)


@cache
def _searcher() -> tuple[Engine, Evaluator]:
    return Engine(RULES, int(SECONDS * MOST_SIMULATIONS_A_SECOND)), new_evaluator()


@cache
def _compiler() -> Thread:
    def compile_search() -> None:
        if can_compile():
            Engine(RULES, simulations=1).compile(new_evaluator())
        if can_compile():
            _is_compiled.set()

    (thread := Thread(target=compile_search, daemon=True)).start()
    return thread


@np.errstate(over="ignore")  # on a board of 64 bits, a carry may reach the sign
def _best_column(board: Board, seconds: float, bank: float) -> int:
    start, (engine, evaluator) = perf_counter(), _searcher()
    without_numba.set(True)
    if not seconds or _is_within_proof(board):
        return _top_column(board)
    _compiler().join(max(0, bank - _BANK_TO_KEEP))
    without_numba.set(not _is_compiled.is_set())
    engine.tuning = _WITHOUT_NUMBA if without_numba.get() else Tuning()
    seconds = max(seconds - (perf_counter() - start), seconds / 2)
    return think_together([engine], [engine.think(board, None, seconds)], evaluator)[0].move


def agent(observation: Any, configuration: Any) -> int:
    """Kaggle calls the last function in the file."""
    if tuple(configuration[key] for key in ("rows", "columns", "inarow")) != RULES[:3]:
        raise ValueError(
            f"this agent plays {RULES.connect} in a row, "
            f"on {RULES.rows} rows and {RULES.columns} columns"
        )
    marks, mark = np.reshape(observation["board"], (RULES.rows, -1))[::-1], observation["mark"]
    mover, opponent = (
        (1 << cell_bits(RULES)[marks == player]).sum() for player in (mark, 3 - mark)
    )
    seconds = min(SECONDS, 0.75 * configuration.get("actTimeout", 2))
    bank = observation.get("remainingOverageTime", 60)
    return int(_best_column(Board(mover, opponent, np.int64(mark - 1)), seconds, bank))
