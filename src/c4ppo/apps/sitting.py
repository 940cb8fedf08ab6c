"""`Sitting`: one game of any kind between a person and a player, however it is shown."""

from dataclasses import dataclass, field

import torch

from c4ppo.agents.players.mixture import draw_member
from c4ppo.agents.players.player import Player
from c4ppo.envs import notation
from c4ppo.envs.turn import Turn
from c4ppo.evaluation.opinions import choose_move
from c4ppo.games.batched import CHANCE
from c4ppo.games.chance import chance_outcomes, luck_from
from c4ppo.games.game import Game
from c4ppo.games.positions import padded


@dataclass
class Sitting:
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
        self.position = notation.position_after(self.game, seed=self._seed)
        self.member = draw_member(self.opponent, self.game, (), self.generator)
        """Who plays this game: the opponent or, if that is a mixture, one of its members."""

    @property
    def is_persons_turn(self) -> bool:
        return not self.position.over and bool(self.position.seat == self.seat)

    @property
    def can_undo(self) -> bool:
        return self.seat in self.movers and self.game.repeats

    @property
    def payoff(self) -> float | None:
        """The person's, once the game is over."""
        payoff = (1 - 2 * self.seat) * float(self.position.paid) + 0.0  # which is never -0.0
        return payoff if self.position.over else None

    @property
    def verdict(self) -> str | None:
        """The result as the person is told it, once the game is over."""
        if (payoff := self.payoff) is None:
            return None
        amount = f" {abs(payoff):g}" * (self.game.payoff_scale != 1)
        won, lost = f"You win{amount}!", f"You lose{amount}."
        return won if payoff > 0 else lost if payoff < 0 else "It is a draw."

    def let_others_move(self) -> list[str]:
        """One step by the opponent or by chance. It returns what the person is told of that."""
        outcome = chance_outcomes(self.position, self._luck)
        move = choose_move(self.member, self.turn()) if outcome is None else int(outcome)
        told = []
        if not self.game.has_hidden_information:  # or the person's own view tells what is public
            who = "The agent" if outcome is None else "Chance"
            told.append(f"{who} plays {notation.names_of_moves(self.position)[move]}.")
        self.make(move)
        return told

    def make(self, move: int) -> None:
        mover = int(self.position.seat)
        self.position = self.position.after(torch.tensor([move]))
        self.history.append(move)
        self.movers.append(mover)

    def undo(self) -> None:
        """Take back the person's last move, and all that followed it."""
        last = len(self.movers) - 1 - self.movers[::-1].index(self.seat)
        del self.history[last:], self.movers[last:]
        self.position = notation.position_after(self.game, self.history, self._seed)

    def turn(self) -> Turn:
        steps = zip(self.history, self.movers, strict=True)
        made = [move for move, mover in steps if mover != CHANCE]
        moves = padded([made], self.game.max_moves + 1)
        return Turn.at(self.game, self.position, moves, self.generator)
