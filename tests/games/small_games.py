"""Games whose answers can be worked out by hand or by plain recursion."""

from dataclasses import dataclass
from typing import NamedTuple

import torch

from c4ppo import BatchedGame, make_env
from c4ppo.games.chance import random_legal_moves


class Row(NamedTuple):
    left: torch.Tensor
    right: torch.Tensor
    seat: torch.Tensor


@dataclass
class Coins(BatchedGame):
    """Take the left or the right coin of a row, and win its value. After a 1, go again.

    The last coin can only be taken from the left. As a dataclass, an instance has no hash.
    """

    values: tuple[int, ...] = (2, 7, 1, 4, 1, 9, 3, 1, 5)
    num_actions, max_moves, max_payoff = 2, 9, 33.0

    def init(self, count):
        zeros = torch.zeros(count, dtype=torch.long)
        return Row(zeros, zeros + len(self.values) - 1, zeros)

    def seat(self, state):
        return state.seat

    def legal(self, state):
        return torch.stack([state.left <= state.right, state.left < state.right], 1)

    def step(self, state, actions):
        places = state.left.where(actions == 0, state.right)
        coins = torch.tensor(self.values, device=places.device)[places]
        after = Row(state.left + 1 - actions, state.right - actions, state.seat ^ (coins != 1))
        return after, coins, after.left > after.right

    def observe(self, state, seat):
        return torch.stack(state[:2], 1) / 8

    def gains(self, left, right):
        """What each legal move wins from here on, with the best play."""
        found = []
        for place, rest in [(left, (left + 1, right)), (right, (left, right - 1))]:
            if len(found) <= right - left:
                coin, later = self.values[place], max(self.gains(*rest), default=0)
                found.append(coin + later if coin == 1 else coin - later)
        return found


@dataclass
class Bet(BatchedGame):
    """The first player pays 0.2 to leave, or bets on a coin that wins 1 with some probability."""

    probability: float = 0.5
    num_actions, max_moves = 2, 1

    def init(self, count):
        return (torch.zeros(count, dtype=torch.long),)

    def seat(self, state):
        return -(state[0] == 1).long()

    def legal(self, state):
        return torch.ones(len(state[0]), 2, dtype=torch.bool)

    def chance(self, state):
        return torch.tensor([1 - self.probability, self.probability]).expand(len(state[0]), 2)

    def step(self, state, actions):
        is_toss = state[0] == 1
        payoffs = (2.0 * actions - 1).where(is_toss, -0.2 * (actions == 0))
        over = is_toss | (actions == 0)
        return (1 + over.long(),), payoffs, over

    def observe(self, state, seat):
        return state[0][:, None]


def turn_after_random_moves(game, games, plies):
    """Those of so many games that are still running."""
    env = make_env(game, games, seed=0)
    for _ in range(plies):
        env.step(random_legal_moves(env.legal(), env.generator))
    return env.turn().select((~env.over).nonzero()[:, 0])
