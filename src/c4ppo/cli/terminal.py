"""A game against a person, in the terminal."""

import os
import sys

import torch

from c4ppo.envs.bitboard import COLUMNS, ROWS
from c4ppo.envs.position import Cell, Position
from c4ppo.errors import InputError
from c4ppo.evaluation.opinions import choose_move
from c4ppo.players.grammar import load_player
from c4ppo.players.player import Player

_HINTS = "search:100:pretrained"
_KEYS = "1-7, u to undo, h for a hint, q to quit"
_COLUMN_OF_KEY = {str(column + 1): column for column in range(COLUMNS)}
_RED, _YELLOW = "\x1b[1;31m", "\x1b[1;33m"
_PLAIN = "\x1b[0m"


def play_game(opponent: Player, seat: int, generator: torch.Generator) -> Position:
    """Until the game ends or the person, who has `seat`, leaves."""
    position = Position()
    print(f"You are {'XO'[seat]}, and move {('first', 'second')[seat]}.")
    try:
        while not position.over:
            if position.seat == seat:
                print(board_text(position))
                position = _persons_turn(position, generator)
            else:
                position = position.after(choose_move(opponent, position, generator))
                print(f"{'OX'[seat]} plays {position.moves[-1] + 1}.")
    except (EOFError, KeyboardInterrupt):
        print("\nBye.")
        return position
    print(board_text(position))
    print({seat: "You win!", None: "It is a draw."}.get(position.winner, "You lose."))
    return position


def _persons_turn(position: Position, generator: torch.Generator) -> Position:
    while True:
        match key := input(f"Your move ({_KEYS}): ").strip().lower():
            case "q" | "quit":
                raise EOFError
            case "h" | "hint":
                print(f"Hint: play {choose_move(load_player(_HINTS), position, generator) + 1}.")
            case "u" | "undo" if len(position.moves) >= 2:
                return Position(position.moves[:-2])
            case "u" | "undo":
                print("There is no move of yours to undo.")
            case _ if key in _COLUMN_OF_KEY:
                try:
                    return position.after(_COLUMN_OF_KEY[key])
                except InputError as error:
                    print(f"{str(error).capitalize()}.")
            case _:
                print(f"{key!a} is not a move.")


def board_text(position: Position) -> str:
    """Brackets mark the last stone or a winning line, so colour adds nothing that is needed."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    marked = position.winning_cells or list(position.stones)[-1:]

    def text(cell: Cell) -> str:
        if (seat := position.stones.get(cell)) is None:
            return " . "
        stone = f"[{'XO'[seat]}]" if cell in marked else f" {'XO'[seat]} "
        return f"{(_RED, _YELLOW)[seat]}{stone}{_PLAIN}" if coloured else stone

    rows = [
        f"|{''.join(text((column, row)) for column in range(COLUMNS))}|"
        for row in reversed(range(ROWS))
    ]
    return "\n".join(["", *rows, f"  {'  '.join(_COLUMN_OF_KEY)}", ""])
