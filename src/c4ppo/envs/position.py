"""One game of Connect Four as plain data, for showing it to a person. It may be finished."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from c4ppo.envs.bitboard import CELLS, COLUMNS, ROWS
from c4ppo.errors import InputError

Cell = tuple[int, int]
"""Its column and its row. Row 0 is the bottom."""


@dataclass(frozen=True)
class Position:
    moves: tuple[int, ...] = ()

    @classmethod
    def of(cls, moves: Iterable[int]) -> "Position":
        """After these moves, each checked against the rules."""
        position = cls()
        for move in moves:
            position = position.after(move)
        return position

    def after(self, column: int) -> "Position":
        if self.over:
            raise InputError(f"the game is over after {len(self.moves)} moves")
        if column not in self.legal:
            raise InputError(
                f"column {column + 1} is {'full' if column in self.moves else 'off the board'}"
            )
        return Position((*self.moves, column))

    @property
    def seat(self) -> int:
        """Who is to move: 0 or 1."""
        return len(self.moves) % 2

    @property
    def legal(self) -> list[int]:
        return [column for column in range(COLUMNS) if self.moves.count(column) < ROWS]

    @cached_property
    def stones(self) -> dict[Cell, int]:
        """Whose stone each taken cell holds, in the order of play."""
        return {
            (move, self.moves[:ply].count(move)): ply % 2 for ply, move in enumerate(self.moves)
        }

    @cached_property
    def winning_cells(self) -> set[Cell]:
        lines = (
            [(column + step * across, row + step * up) for step in range(4)]
            for column, row in self.stones
            for across, up in ((1, 0), (0, 1), (1, 1), (1, -1))
        )
        made = (line for line in lines if all(self.stones.get(c) == 1 - self.seat for c in line))
        return {cell for line in made for cell in line}

    @property
    def winner(self) -> int | None:
        return 1 - self.seat if self.winning_cells else None

    @property
    def over(self) -> bool:
        return self.winner is not None or len(self.moves) == CELLS
