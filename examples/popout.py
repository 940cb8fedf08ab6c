"""PopOut as a `BatchedGame`: Connect Four in which you may also pull your own bottom stone out.

Usage: c4ppo train --env-id examples/popout.py:PopOut --max-seconds 60
"""

import torch

from c4ppo import BatchedGame

COLUMN = 0b111111  # bit 7 * column + row is a cell; each column's seventh bit stays clear


def has_four(stones):
    steps = torch.tensor([1, 6, 7, 8], device=stones.device)  # up, across and both diagonals
    pairs = stones[..., None] & (stones[..., None] >> steps)
    return (pairs & (pairs >> 2 * steps)).any(-1)


def as_planes(stones):
    columns = (stones[..., None] >> 7 * torch.arange(7, device=stones.device)).byte()
    return torch.stack([columns >> row & 1 for row in range(6)], -2)


class PopOut(BatchedGame):
    """The state is the mover's stones, the other player's, and the mover's seat."""

    num_actions = 14  # seven drops, and then seven pops
    max_moves = 100

    def init(self, count):
        return tuple(torch.zeros(3, count, dtype=torch.long))

    def seat(self, state):
        return state[2]

    def legal(self, state):
        own, other, _ = state
        bottoms = 7 * torch.arange(7, device=own.device)
        is_full = (own | other)[:, None] >> (bottoms + 5) & 1
        return torch.cat([is_full == 0, (own[:, None] >> bottoms & 1) == 1], 1)

    def step(self, state, actions):
        own, other, seat = state
        bottom = 1 << 7 * (actions % 7)
        column, pops = COLUMN * bottom, actions >= 7
        dropped = own | (((own | other) & column) + bottom)
        popped = [s & ~column | (s & column) >> 1 & column for s in (own, other)]
        own, other = popped[0].where(pops, dropped), popped[1].where(pops, other)
        won, lost = has_four(own), has_four(other)  # a pop that makes both lines wins
        after = other, own, 1 - seat
        return after, won.float() - (lost & ~won).float(), won | lost | ~self.legal(after).any(1)

    def observe(self, state, seat):
        stones = torch.stack(state[:2], 1)
        return as_planes(stones.where((seat == state[2])[:, None], stones.flip(1)))

    def render(self, state):
        first, second = self.observe(state, torch.zeros_like(state[2]))[0]
        rows = (first + 2 * second).flip(0).tolist()
        return "\n".join(
            [*(" ".join(".XO"[cell] for cell in row) for row in rows), "1 2 3 4 5 6 7"]
        )

    def move_name(self, state, action):
        return f"pop {action - 6}" if action >= 7 else str(action + 1)
