"""`Sitting`: one game of any kind between a person and a player, however it is shown."""

from dataclasses import dataclass, field

import torch

from c4ppo.agents.players.mixture import draw_member
from c4ppo.agents.players.player import Player
from c4ppo.apps.narration import is_shown, moves_are_public
from c4ppo.envs import notation
from c4ppo.envs.turn import Turn
from c4ppo.evaluation.opinions import adviser, choose_move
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
        self._names: list[str] = []
        self._told: dict[int, str] = {}
        """What the person knows of each step of the history."""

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

    def story(self) -> list[str]:
        """What the person knows of the steps: all if something is hidden, and else the latest."""
        own = [step for step, mover in enumerate(self.movers) if mover == self.seat]
        first = own[-1] + 1 if own and not self.game.has_hidden_information else 0
        return [text for step, text in sorted(self._told.items()) if step >= first]

    def hint(self) -> int:
        """A mixture's member is drawn anew: the one that plays would give its own choice away."""
        member = draw_member(self.opponent, self.game, self.history, self.generator)
        return choose_move(adviser(self.game, member), self.turn())

    def let_others_move(self) -> list[str]:
        """One step by the opponent or by chance. It returns what `make` does."""
        outcome = chance_outcomes(self.position, self._luck)
        return self.make(choose_move(self.member, self.turn()) if outcome is None else int(outcome))

    def make(self, move: int) -> list[str]:
        """It returns what the person learns of the others' steps, this one or the one before."""
        step, mover = len(self.history), int(self.position.seat)
        name = self.position.simulator.move_name(self.position.state, move)
        self.position = self.position.after(torch.tensor([move]))
        self.history.append(move)
        self.movers.append(mover)
        self._names.append(name)
        if mover == self.seat:
            self._told[step] = f"You play {name}."
        untold = [
            earlier for earlier in (step - 1, step) if earlier >= 0 and earlier not in self._told
        ]
        news = {each: self._sentence(each) for each in filter(self._may_tell, untold)}
        self._told |= news
        return list(news.values())

    def _sentence(self, step: int) -> str:
        who = "Chance" if self.movers[step] == CHANCE else "The agent"
        return f"{who} plays {self._names[step]}."

    def _may_tell(self, step: int) -> bool:
        game, before, later = self.game, self.history[:step], self.history[step + 1 :]
        if not game.has_hidden_information:
            return True
        if self.movers[step] == CHANCE:  # a last card has no alternative, and may yet be a secret
            has_choice = len(notation.position_after(game, before, self._seed).options()[1]) > 1
            return has_choice and is_shown(game, self._seed, before, [], self.seat)
        is_public = moves_are_public(game, game.factory, self.seat)
        return is_public and is_shown(game, self._seed, before, later, self.seat)

    def undo(self) -> None:
        """Take back the person's last move, and all that followed it."""
        last = len(self.movers) - 1 - self.movers[::-1].index(self.seat)
        del self.history[last:], self.movers[last:], self._names[last:]
        self._told = {step: text for step, text in self._told.items() if step < last}
        self.position = notation.position_after(self.game, self.history, self._seed)

    def turn(self) -> Turn:
        steps = zip(self.history, self.movers, strict=True)
        made = [move for move, mover in steps if mover != CHANCE]
        moves = padded([made], self.game.max_moves + 1)
        return Turn.at(self.game, self.position, moves, self.generator)
