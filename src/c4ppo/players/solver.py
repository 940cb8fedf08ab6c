"""The exact solver. This is the only module that imports BitBully, which is AGPL-licensed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from torch import Tensor

from c4ppo.envs.bitboard import COLUMNS
from c4ppo.envs.game import NO_MOVE, require_connect_four
from c4ppo.errors import InputError
from c4ppo.players.player import Turn, uniform_over

FULL_COLUMN = -99


def has_solver() -> bool:
    return find_spec("bitbully") is not None


def require_solver(purpose: str) -> None:
    if not has_solver():
        raise InputError(
            f'{purpose} needs the solver extra: in c4ppo\'s folder, run pip install ".[solver]"'
        )


@cache
def _engine() -> Any:
    import bitbully

    return bitbully.BitBully()


@lru_cache(maxsize=2**16)
def _solve(moves: tuple[int, ...]) -> tuple[int, ...]:
    import bitbully

    board = bitbully.Board()
    for move in moves:
        board.play(move)
    scores = _engine().score_all_moves(board)
    return tuple(scores.get(column, FULL_COLUMN) for column in range(COLUMNS))


def solve(moves: Sequence[int]) -> tuple[int, ...]:
    """Each column's exact score for the mover of an unfinished game, or `FULL_COLUMN`.

    Positive wins, 0 draws and negative loses. The further from 0, the sooner the game ends.
    """
    return _solve(tuple(move for move in moves if move != NO_MOVE))


@dataclass(frozen=True)
class PerfectPlayer:
    """Draws at random among the moves that win soonest, or else draw, or else lose latest."""

    def __call__(self, turn: Turn) -> Tensor:
        require_connect_four(turn.game, "the solver")
        require_solver("the perfect player")
        scores = turn.moves.new_tensor([solve(moves) for moves in turn.moves.tolist()])
        return uniform_over(scores == scores.amax(1, keepdim=True))

    def __str__(self) -> str:
        return "perfect"
