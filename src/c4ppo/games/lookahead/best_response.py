"""The exact best response in a small game, which may have chance and hidden information.

The game is put in sequence form. A *situation*, or information set, is all that a player knows when
it is to move. A *sequence* is a move in a situation, and stands for the player's moves up to it.
A policy is then a *plan*: each sequence's probability, as far as it is up to that player.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.batched import CHANCE
from c4ppo.games.positions import Positions
from c4ppo.games.simulator import Simulator, as_bytes

_NEGLIGIBLE_REACH = 1e-15
"""Less likely histories are left out, so that a die that may be rolled again comes to an end. A
million of them together change no digit that is shown."""
_ENTRIES_FOR_A_HISTORY = 100
"""The mean length that is allowed, in moves and chance events. Longer histories count as more."""


class SequenceForm(NamedTuple):
    """Sequence 0 is the empty one, of both players. A situation comes after those before it."""

    histories: Tensor
    """For each situation, moves and chance outcomes that lead to it, padded with -1."""
    seats: np.ndarray
    parents: np.ndarray
    """For each situation, the player's last sequence."""
    depths: np.ndarray
    """For each situation, how many moves the player has made."""
    situations: np.ndarray
    """For each sequence but the empty one, the situation of its last move."""
    actions: np.ndarray
    """The same for that move."""
    endings: np.ndarray
    """For each end of the game, both seats' last sequences, (endings, 2)."""
    payoffs: np.ndarray
    """For each end, seat 0's payoff times the probability of its chance events."""

    def plan(self, policy: np.ndarray) -> np.ndarray:
        """From each situation's probabilities, (situations, actions), to each sequence's."""
        plan = np.append(1.0, policy[self.situations, self.actions])
        for depth in range(1, self.depths.max() + 1):
            sequences = np.flatnonzero(self.depths[self.situations] == depth)
            plan[1 + sequences] *= plan[self.parents[self.situations[sequences]]]
        return plan

    def best_response_value(self, seat: int, plan: np.ndarray) -> float:
        """The most that this seat can expect against the other seat's part of a plan."""
        gains = (1 - 2 * seat) * self.payoffs * plan[self.endings[:, 1 - seat]]
        values = np.bincount(self.endings[:, seat], gains, minlength=len(plan))
        firsts = np.searchsorted(self.situations, np.arange(len(self.seats)))
        for depth in range(self.depths.max(), -1, -1):
            own = (self.depths == depth) & (self.seats == seat)
            np.add.at(values, self.parents[own], np.maximum.reduceat(values[1:], firsts)[own])
        return float(values[0])

    def payoffs_between(self, plans: np.ndarray) -> np.ndarray:
        """What each plan wins from each other, as the mean over both seats, (plans, plans)."""
        as_first = (plans[:, self.endings[:, 0]] * self.payoffs) @ plans[:, self.endings[:, 1]].T
        return (as_first - as_first.T) / 2

    def exploitability(self, plan: np.ndarray) -> float:
        """What a best response wins, as the mean over both seats: half of NashConv."""
        return sum(self.best_response_value(seat, plan) for seat in (0, 1)) / 2


def sequence_form(simulator: Simulator, most_histories: int) -> SequenceForm | None:
    """Go through the whole game, ply by ply. `None` if it has more than so many histories."""
    positions, builder = Positions.start(simulator, 1), _Builder()
    histories, reach = torch.zeros(1, 0, dtype=torch.int32), np.ones(1)
    last_sequences, endings, payoffs = np.zeros((1, 2), np.int64), [], []
    while len(positions):
        over, seats = positions.over.numpy(), positions.seat.numpy()
        endings.append(last_sequences[over])
        payoffs.append(positions.paid.numpy()[over] * reach[over])
        size = 1 + histories.shape[1] // _ENTRIES_FOR_A_HISTORY
        if (most_histories := most_histories - size * len(positions.options()[0])) < 0:
            return None
        first_sequences = np.zeros(len(positions), np.int64)
        if len(moving := np.flatnonzero(~over & (seats != CHANCE))):
            first_sequences[moving] = builder.first_sequences(
                positions.select(torch.from_numpy(moving)),
                last_sequences[moving, seats[moving]],
                histories[moving],
            )
        rows, actions, probabilities, positions = positions.children()
        histories, parents = torch.cat([histories[rows], actions.int()[:, None]], 1), rows.numpy()
        reach, last_sequences = reach[parents] * probabilities.numpy(), last_sequences[parents]
        made = first_sequences[parents] + np.arange(len(parents)) - parents.searchsorted(parents)
        is_move = seats[parents] != CHANCE
        last_sequences[is_move, seats[parents][is_move]] = made[is_move]
        if len(likely := np.flatnonzero(reach > _NEGLIGIBLE_REACH)) < len(reach):
            positions, histories = positions.select(torch.from_numpy(likely)), histories[likely]
            reach, last_sequences = reach[likely], last_sequences[likely]
    return builder.finish(np.concatenate(endings), np.concatenate(payoffs))


class _Builder:
    """Numbers the situations and their sequences as they are met."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, bytes], int] = {}
        self._histories: list[Tensor] = []
        self._situations: list[tuple[int, int, int]] = []
        """The seat, the parent and the depth of each."""
        self._sequences: list[tuple[int, int]] = []
        """The situation and the action of each, but for the empty one."""

    def first_sequences(
        self, movers: Positions, parents: np.ndarray, histories: Tensor
    ) -> list[int]:
        """The sequence of each mover's first legal move. Those of its other moves follow on.

        A player remembers its own moves, and all that it has seen at its turns.
        """
        legal, hides = movers.legal().numpy(), movers.simulator.hidden_information
        seen = (movers.observe(), movers.legal()) if hides else (movers.seat, histories)
        views = np.hstack([as_bytes(part) for part in seen])
        seats, firsts, new_rows = movers.seat.tolist(), [], []
        for row, parent in enumerate(parents.tolist()):
            if (key := (parent, views[row].tobytes())) not in self._known:
                self._known[key] = 1 + len(self._sequences)
                depth = self._situations[self._sequences[parent - 1][0]][2] + 1 if parent else 0
                self._sequences += [(len(self._situations), a) for a in legal[row].nonzero()[0]]
                self._situations.append((seats[row], parent, depth))
                new_rows.append(row)
            firsts.append(self._known[key])
        self._histories.append(histories[new_rows])
        return firsts

    def finish(self, endings: np.ndarray, payoffs: np.ndarray) -> SequenceForm:
        width, pad = self._histories[-1].shape[1], torch.nn.functional.pad
        histories = torch.cat([pad(h, (0, width - h.shape[1]), value=-1) for h in self._histories])
        seats, parents, depths = np.array(self._situations).T
        situations, actions = np.array(self._sequences).T
        return SequenceForm(
            histories, seats, parents, depths, situations, actions, endings, payoffs
        )
