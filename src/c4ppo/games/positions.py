"""`Positions`: a batch of states, with what follows from the moves that led to them.

Environments, searches, solvers and walks all go through this class, whatever runs the rules.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c4ppo.games import rule_checks
from c4ppo.games.batched import CHANCE, State
from c4ppo.games.game import NO_MOVE
from c4ppo.games.simulator import Simulator, as_bytes, select_rows, where_rows
from c4ppo.support import devices


class Children(NamedTuple):
    """What each legal move, or each outcome of a chance event, leads to."""

    parents: Tensor
    """The row that each came from, in rising order."""
    actions: Tensor
    probabilities: Tensor
    """Of a chance event's outcome, and 1 for a move."""
    positions: "Positions"


@dataclass(eq=False)
class Positions:
    simulator: Simulator
    state: State
    seat: Tensor
    """Who is to move, or `CHANCE`. In a finished game, the player who did not move last."""
    length: Tensor
    """How many moves the players have made."""
    paid: Tensor
    """What the game has paid to seat 0 so far."""
    over: Tensor
    _legal: Tensor | None = field(default=None, init=False)

    @classmethod
    def start(cls, simulator: Simulator, count: int) -> "Positions":
        return cls.at(simulator, simulator.init(count))

    @classmethod
    def at(cls, simulator: Simulator, state: State) -> "Positions":
        """Running games in these states. Their moves and payoffs are counted from here on."""
        seat = simulator.seat(state)
        kinds = torch.long, torch.float64, torch.bool
        return cls(simulator, state, seat, *(torch.zeros_like(seat, dtype=kind) for kind in kinds))

    @classmethod
    def of(cls, simulator: Simulator, histories: Tensor) -> "Positions":
        """Unfinished games, after legal moves and chance outcomes that are padded with -1."""
        histories = histories.to(simulator.device).long()
        if simulator.state_after:
            reached = cls.at(simulator, simulator.state_after(histories))
            return replace(reached, length=(histories != NO_MOVE).sum(1))
        positions = cls.start(simulator, len(histories))
        if not devices.on_accelerator(histories):  # where the host would have to wait for this
            histories = without_padding(histories)
        for actions in histories.T:
            positions = positions.after(actions)
        return positions

    def __len__(self) -> int:
        return len(self.seat)

    @property
    def sign(self) -> Tensor:
        """Turns a payoff of seat 0 into one of the player to move, and back."""
        return 1 - 2 * (self.seat == 1)

    def legal(self) -> Tensor:
        """The legal moves, (games, actions). They mean nothing in a game that is over."""
        if self._legal is None:
            self._legal = self.simulator.legal(self.state)
            if self._needs_checks:
                self._refuse_if_stuck(self._legal)
        return self._legal

    def observe(self, seat: Tensor | None = None) -> Tensor:
        """What a network gets: the flat board, and a one-hot of the seat, by default the mover's.

        The one-hot lets one network play both seats.
        """
        seat = self.seat if seat is None else seat
        second = seat[:, None].float()
        return torch.cat([self.simulator.observe(self.state, seat), 1 - second, second], 1)

    def after(self, actions: Tensor) -> "Positions":
        """One move, chance outcome or `NO_MOVE` later. It may use these up: see `copy`."""
        stepped = self.simulator.step_some(self.state, actions)
        return self._stepped(actions != NO_MOVE, *stepped)

    def played_through(self, rows: Tensor, histories: Tensor) -> "Positions":
        """These new games after their moves, on a backend that plays one board after another."""
        simulator = self.simulator
        assert simulator.play_through
        found = simulator.play_through(select_rows(self.state, rows), histories)
        pairs = zip(self._columns, found, strict=True)
        return Positions(
            simulator, self.state, *(old.index_copy(0, rows, new) for old, new in pairs)
        )

    def options(self) -> tuple[Tensor, Tensor, Tensor]:
        """The rows, the actions and the probabilities of `children`, without making the moves."""
        is_drawn = self.seat == CHANCE
        rows, actions = (self.legal() & ~(self.over | is_drawn)[:, None]).nonzero().unbind(1)
        probabilities = torch.ones_like(rows, dtype=torch.float64)
        if not (self.simulator.game.has_chance and is_drawn.any()):
            return rows, actions, probabilities
        drawn = is_drawn.nonzero()[:, 0]
        outcomes, chances = self.simulator.outcomes(select_rows(self.state, drawn))
        possible = chances > 0
        rows, order = torch.cat([rows, drawn[possible.nonzero()[:, 0]]]).sort(stable=True)
        actions = torch.cat([actions, outcomes[possible]])
        return rows, actions[order], torch.cat([probabilities, chances[possible]])[order]

    def children(self) -> Children:
        """A finished game has none."""
        rows, actions, probabilities = self.options()
        parents = self.select(rows).copy()
        if len(rows):
            stepped = self.simulator.step(parents.state, actions)
            parents = parents._stepped(torch.ones_like(parents.over), *stepped)
        return Children(rows, actions, probabilities, parents)

    def select(self, rows: Tensor) -> "Positions":
        """The games with these indices. They may share their states with these: see `copy`."""
        columns = select_rows(self._columns, rows)
        return Positions(self.simulator, select_rows(self.state, rows), *columns)

    def copy(self) -> "Positions":
        """Positions that can be played on while these stay as they are."""
        return replace(self, state=self.simulator.copy(self.state))

    def where(self, mask: Tensor, other: "Positions") -> "Positions":
        """These games where the mask holds, and else the others. The state must be tensors."""
        columns = where_rows(mask, self._columns, other._columns)
        return Positions(self.simulator, where_rows(mask, self.state, other.state), *columns)

    def restarted(self, which: Tensor, seeds: Tensor) -> "Positions":
        state = self.simulator.restart(self.state, which, seeds)
        new = self.at(self.simulator, state)
        return Positions(self.simulator, state, *where_rows(which, new._columns, self._columns))

    def keys(self) -> np.ndarray | None:
        """Bytes for each, equal only for equal positions; or `None` if that is unknown."""
        if (of_states := self.simulator.keys(self.state)) is None:
            return None
        rows = np.hstack([of_states, *map(as_bytes, (self.length.int(), self.paid, self.over))])
        return rows.view(f"V{rows.shape[1]}")[:, 0]

    @property
    def _columns(self) -> tuple[Tensor, ...]:
        return self.seat, self.length, self.paid, self.over

    @property
    def _needs_checks(self) -> bool:
        """A GPU would have to wait for them. Walks and matches run on the CPU."""
        return self.simulator.game.own_rules and not devices.on_accelerator(self.seat)

    def _refuse_if_stuck(self, legal: Tensor) -> None:
        is_stuck = ~(legal.any(1) | self.over | (self.seat == CHANCE))
        if is_stuck.any():
            stuck = self.select(is_stuck.nonzero()[0])
            board = self.simulator.render(stuck.state)
            raise rule_checks.stuck_game(self.simulator.game.name, int(stuck.length), board)

    def _stepped(self, moved: Tensor, state: State, payoffs: Tensor, ended: Tensor) -> "Positions":
        simulator, seat = self.simulator, self.simulator.seat(state)
        length = self.length + (moved & (self.seat != CHANCE))
        ended = ended | (moved & (length >= simulator.max_moves) & (seat != CHANCE))
        seat = (self.seat == 0).long().where(ended, seat).where(moved, self.seat)
        paid = self.paid + payoffs * self.sign
        if self._needs_checks and ended.any():
            name = simulator.game.name
            paid[ended] = rule_checks.final_payoffs(paid[ended], simulator.max_payoff, name)
        return Positions(simulator, state, seat, length, paid, self.over | ended)


def without_padding(histories: Tensor) -> Tensor:
    """Without the last columns, which are all -1."""
    used = (histories != NO_MOVE).any(0).nonzero()
    return histories[:, : int(used[-1]) + 1 if len(used) else 0]


def padded(histories: Sequence[Sequence[int]], width: int = 0) -> Tensor:
    width = max([width, *map(len, histories)])
    rows = [[*history, *[NO_MOVE] * (width - len(history))] for history in histories]
    return torch.tensor(rows, dtype=torch.long).view(len(rows), width)
