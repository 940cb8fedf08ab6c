"""Kuhn poker as a `BatchedGame`, with chance and hidden information.

Usage: c4ppo train --env-id examples/kuhn_poker.py:KuhnPoker --max-seconds 30
"""

import torch
import torch.nn.functional as F

from c4ppo import BatchedGame

CARDS, MOVES = ("jack", "queen", "king"), ("pass", "bet")


class KuhnPoker(BatchedGame):
    """The state is (games, 5): both cards and three moves, each -1 until it comes."""

    num_actions = 2
    max_moves = 3
    hidden_information = True
    max_payoff = 2.0

    def init(self, count):
        return (torch.full((count, 5), -1),)

    def seat(self, state):
        steps = (state[0] >= 0).sum(1)
        return (steps % 2).masked_fill(steps < 2, -1)  # -1: chance deals the two cards

    def chance(self, state):
        in_deck = torch.arange(3, device=state[0].device) != state[0][:, :1]
        return in_deck / in_deck.sum(1, keepdim=True)

    def legal(self, state):
        return torch.ones_like(state[0][:, :2], dtype=torch.bool)

    def step(self, state, actions):
        steps = (state[0] >= 0).sum(1)
        story = state[0].scatter(1, steps[:, None], actions[:, None])
        faces_bet = (state[0][:, 2:] == 1).any(1)
        folds, both_pass = faces_bet & (actions == 0), ~faces_bet & (steps == 3) & (actions == 0)
        showdown = (story[:, 0] - story[:, 1]).sign() * (1 - 2 * (steps % 2))  # for the mover
        payoffs = showdown * (2 * (faces_bet & ~folds) + both_pass) - folds.long()
        return (story,), payoffs, faces_bet | both_pass

    def observe(self, state, seat):
        seen = torch.cat([state[0].gather(1, seat[:, None]), state[0][:, 2:]], 1)
        return F.one_hot(seen + 1, 4)[..., 1:].flatten(1)

    def render(self, state):
        steps = [step for step in state[0][0].tolist() if step >= 0]
        return " ".join([CARDS[card] for card in steps[:2]] + [MOVES[move] for move in steps[2:]])

    def render_view(self, state, seat):
        story = state[0][0].tolist()
        moves = " ".join(MOVES[move] for move in story[2:] if move >= 0)
        return f"Your card: {CARDS[story[seat]]}. So far: {moves or 'nothing'}."

    def move_name(self, state, action):
        return (CARDS if self.seat(state) == -1 else MOVES)[action]
