"""Any game against a person, in the terminal."""

import os
import sys

from c4ppo.apps.sitting import Sitting
from c4ppo.envs import notation
from c4ppo.games.game import SEATS
from c4ppo.support.errors import InputError


class TerminalGame(Sitting):
    def play(self) -> None:
        """Until the game ends or the person leaves."""
        print(f"You have the {SEATS[self.seat]} seat in {self.game.name}.")
        try:
            while not self.position.over:
                for event in (
                    self._persons_turn() if self.is_persons_turn else self.let_others_move()
                ):
                    print(event)
        except (EOFError, KeyboardInterrupt):
            print("\nBye.")
            return
        self._show_board()
        print(self.verdict)

    def _persons_turn(self) -> list[str]:
        names = notation.names_of_moves(self.position)
        self._show_board()
        print(f"Your moves: {notation.listed(names, most=len(names))}")
        while True:
            typed = input("Your move (u to undo, h for a hint, q to quit): ").strip()
            # A move that is called u, h or q goes first.
            match "" if typed.lower() in map(str.lower, names.values()) else typed.lower():
                case "q" | "quit":
                    raise EOFError
                case "h" | "hint":
                    print(f"Hint: play {names[self.hint()]}.")
                case "u" | "undo" if self.can_undo:
                    self.undo()
                    return []
                case "u" | "undo":
                    print("There is no move of yours that can be undone.")
                case _:
                    try:
                        return self.make(notation.read_move(names, typed))
                    except InputError as error:
                        print(f"{error}.")

    def _show_board(self) -> None:
        in_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        board = notation.text_of(self.position, self.history, self.seat, in_colour=in_colour)
        print(f"\n{board}\n")
