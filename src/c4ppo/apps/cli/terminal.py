"""Any game against a person, in the terminal."""

import os
import sys
from dataclasses import dataclass, field

import torch

from c4ppo.agents.players.mixture import draw_member
from c4ppo.agents.players.player import Player, Turn
from c4ppo.envs import notation
from c4ppo.evaluation.opinions import adviser, choose_move
from c4ppo.games.batched import CHANCE
from c4ppo.games.chance import chance_outcomes, luck_from
from c4ppo.games.game import SEATS, Game
from c4ppo.games.positions import padded
from c4ppo.support.errors import InputError


@dataclass
class TerminalGame:
    game: Game
    opponent: Player
    seat: int
    """The person's."""
    generator: torch.Generator
    history: list[int] = field(default_factory=list)
    movers: list[int] = field(default_factory=list)
    """Who made each step of the history: a seat, or `CHANCE`."""

    def __post_init__(self) -> None:
        seeds = torch.randint(2**31, (1,), generator=self.generator)
        self._seed, self._luck = int(seeds), luck_from(seeds)
        self._position = notation.position_after(self.game, seed=self._seed)
        self.opponent = draw_member(self.opponent, self.game, (), self.generator)

    @property
    def payoff(self) -> float | None:
        """The person's, once the game is over."""
        payoff = (1 - 2 * self.seat) * float(self._position.paid) + 0.0  # which is never -0.0
        return payoff if self._position.over else None

    def play(self) -> None:
        """Until the game ends or the person leaves."""
        print(f"You have the {SEATS[self.seat]} seat in {self.game.name}.")
        try:
            while not self._position.over:
                if self._position.seat == self.seat:
                    self._persons_turn()
                else:
                    self._others_turn()
        except (EOFError, KeyboardInterrupt):
            print("\nBye.")
            return
        self._show_board()
        payoff = self.payoff or 0
        amount = f" {abs(payoff):g}" * (self.game.payoff_scale != 1)
        won, lost = f"You win{amount}!", f"You lose{amount}."
        print(won if payoff > 0 else lost if payoff < 0 else "It is a draw.")

    def _others_turn(self) -> None:
        outcome = chance_outcomes(self._position, self._luck)
        move = choose_move(self.opponent, self._turn()) if outcome is None else int(outcome)
        if (
            not self.game.has_hidden_information
        ):  # or else the person's own view tells what is public
            who = "The agent" if outcome is None else "Chance"
            print(f"{who} plays {notation.names_of_moves(self._position)[move]}.")
        self._make(move)

    def _persons_turn(self) -> None:
        names = notation.names_of_moves(self._position)
        self._show_board()
        print(f"Your moves: {notation.listed(names, most=len(names))}")
        while True:
            typed = input("Your move (u to undo, h for a hint, q to quit): ").strip()
            # A move that is called u, h or q goes first.
            match "" if typed.lower() in map(str.lower, names.values()) else typed.lower():
                case "q" | "quit":
                    raise EOFError
                case "h" | "hint":
                    advice = choose_move(adviser(self.game, self.opponent), self._turn())
                    print(f"Hint: play {names[advice]}.")
                case "u" | "undo" if self.seat in self.movers and self.game.repeats:
                    return self._undo()
                case "u" | "undo":
                    print("There is no move of yours that can be undone.")
                case _:
                    try:
                        return self._make(notation.read_move(names, typed))
                    except InputError as error:
                        print(f"{error}.")

    def _make(self, move: int) -> None:
        self.history.append(move)
        self.movers.append(int(self._position.seat))
        self._position = self._position.after(torch.tensor([move]))

    def _undo(self) -> None:
        last = len(self.movers) - 1 - self.movers[::-1].index(self.seat)
        del self.history[last:], self.movers[last:]
        self._position = notation.position_after(self.game, self.history, self._seed)

    def _turn(self) -> Turn:
        steps = zip(self.history, self.movers, strict=True)
        made = [move for move, mover in steps if mover != CHANCE]
        moves = padded([made], self.game.max_moves + 1)
        return Turn.at(self.game, self._position, moves, self.generator)

    def _show_board(self) -> None:
        in_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        board = notation.text_of(self._position, self.history, self.seat, in_colour=in_colour)
        print(f"\n{board}\n")
