"""Tic-tac-toe for PettingZoo, with no more in it than a user would write."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class AecTicTacToe(AECEnv):
    metadata = {"name": "noughts_and_crosses", "render_modes": ["ansi"], "has_chance": False}  # noqa: RUF012
    render_mode = "ansi"
    possible_agents = agents = ("X", "O")

    def observation_space(self, agent):
        return spaces.Box(0, 1, (2, 3, 3))

    def action_space(self, agent):
        return spaces.Discrete(9)

    def observe(self, agent):
        own = self.cells == agent
        return np.stack([own, (self.cells != ".") & ~own]).astype(np.float32)

    def reset(self, seed=None, options=None):
        self.cells = np.full((3, 3), ".")
        self.hand_over("X", has_lost=False)

    def step(self, action):
        mover = self.agent_selection
        self.cells.flat[action] = mover
        own = self.cells == mover
        has_won = any(map(all, [*own, *own.T, own.diagonal(), own[::-1].diagonal()]))
        self.hand_over("O" if mover == "X" else "X", has_lost=has_won)

    def hand_over(self, mover, *, has_lost):
        self.agent_selection, empty = mover, (self.cells == ".").flatten()
        self.rewards = {agent: has_lost * (-1 if agent == mover else 1) for agent in self.agents}
        self.terminations = dict.fromkeys(self.agents, has_lost or not empty.any())
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {"action_mask": empty.astype(np.int8)} for agent in self.agents}

    def render(self):
        return "\n".join(map("".join, self.cells))
