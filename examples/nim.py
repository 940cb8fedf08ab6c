"""Nim with a `MultiDiscrete` action: take up to 3 stones from one heap. The last stone wins.

Usage: python examples/nim.py [MOVES]
"""

import sys

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv
from torch import nn

from c4ppo import Config, Trainer, match


class Nim(AECEnv):
    possible_agents = agents = ("first", "second")

    def observation_space(self, agent):
        return spaces.Box(0, 1, (3, 8))  # each heap's size, as a one-hot

    def action_space(self, agent):
        return spaces.MultiDiscrete([3, 3])  # the heap, and the stones to take less one

    def observe(self, agent):
        return np.eye(8)[self.heaps]

    def reset(self, seed=None, options=None):
        self.heaps, self.agent_selection = np.array([5, 6, 7]), "first"
        self.show(mover="second")

    def step(self, action):
        heap, more = action
        self.heaps[heap] = max(0, self.heaps[heap] - 1 - more)
        self.show(mover=self.agent_selection)

    def show(self, mover):
        over, self.agent_selection = not self.heaps.any(), self.agents[mover == "first"]
        self.rewards = {mover: int(over), self.agent_selection: -int(over)}
        self.terminations = self.truncations = dict.fromkeys(self.agents, over)
        masks = self.heaps > 0, np.arange(3) < self.heaps.max()  # one for each part
        self.infos = {agent: {"action_mask": masks} for agent in self.agents}


class TwoHeads(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.trunk = nn.Sequential(nn.LazyLinear(128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU())
        self.heap, self.stones, self.value = (nn.Linear(128, n) for n in (*game.action_parts, 1))

    def forward(self, obs):
        hidden = self.trunk(obs)
        return [self.heap(hidden), self.stones(hidden)], self.value(hidden).tanh()


if __name__ == "__main__":
    moves = sys.argv[1] if len(sys.argv) > 1 else 2e5
    config = Config(env_id=Nim, network=TwoHeads, total_timesteps=moves, num_envs=128)
    for _ in (trainer := Trainer(config)):
        pass
    print(match(trainer.agent, "random", 200))
