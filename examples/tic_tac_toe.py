"""Tic-tac-toe as a `BatchedGame`. Each method answers for a whole batch of games at once.

Usage: c4ppo train --env-id examples/tic_tac_toe.py:TicTacToe --config proof
"""

import torch

from c4ppo import BatchedGame


class TicTacToe(BatchedGame):
    """The state is one tensor, (games, 2, 3, 3): each player's marks."""

    num_actions = 9
    max_moves = 9  # a game that gets this far is a draw

    def init(self, count):
        return (torch.zeros(count, 2, 3, 3, dtype=torch.bool),)

    def seat(self, state):
        return state[0].sum((1, 2, 3)) % 2

    def legal(self, state):
        return ~state[0].any(1).flatten(1)

    def step(self, state, actions):
        games, seat = torch.arange(len(actions), device=actions.device), self.seat(state)
        marks = state[0].clone()  # the state that was passed in must stay as it is
        marks[games, seat, actions // 3, actions % 3] = True
        own = marks[games, seat]
        diagonals = torch.stack([own.diagonal(0, 1, 2), own.flip(2).diagonal(0, 1, 2)], 1)
        won = torch.cat([own, own.mT, diagonals], 1).all(2).any(1)
        return (marks,), won.float(), won

    def observe(self, state, seat):
        """Two planes: the seat's own marks, and then the other's."""
        return state[0].where(seat[:, None, None, None] == 0, state[0].flip(1))

    def render(self, state):
        crosses, noughts = state[0][0].flatten(1).tolist()
        cells = ["X" if crosses[n] else "O" if noughts[n] else str(n + 1) for n in range(9)]
        return "\n".join(" ".join(cells[start : start + 3]) for start in (0, 3, 6))
