"""Connect Four for PettingZoo, with a step that takes about 200 µs, as many people's games do."""

import time

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

STEP_SECONDS = 200e-6


class SlowGame(AECEnv):
    metadata = {"name": "slow_game", "has_chance": False}  # noqa: RUF012
    possible_agents = agents = ("X", "O")

    def observation_space(self, agent: str) -> spaces.Box:
        return spaces.Box(0, 1, (2, 6, 7))

    def action_space(self, agent: str) -> spaces.Discrete:
        return spaces.Discrete(7)

    def observe(self, agent: str) -> np.ndarray:
        return self.stones if agent == "X" else self.stones[::-1]

    def reset(self, seed: int | None = None, options: None = None) -> None:
        self.stones, self.heights = np.zeros((2, 6, 7), np.float32), np.zeros(7, int)
        self.bits = [0, 0]
        self.hand_over(0, has_lost=False)

    def step(self, action: int) -> None:
        end, seat = time.thread_time() + STEP_SECONDS, self.agents.index(self.agent_selection)
        self.stones[seat, self.heights[action], action] = 1
        self.bits[seat] = own = self.bits[seat] | 1 << int(7 * action + self.heights[action])
        self.heights[action] += 1
        fours = (own & own >> n & own >> 2 * n & own >> 3 * n for n in (1, 6, 7, 8))
        self.hand_over(1 - seat, has_lost=any(fours))
        while time.thread_time() < end:  # work, and not sleep, which would free the core
            pass

    def hand_over(self, seat: int, *, has_lost: bool) -> None:
        self.agent_selection, legal = self.agents[seat], self.heights < 6
        self.rewards = {self.agents[seat]: -has_lost, self.agents[1 - seat]: +has_lost}
        self.terminations = dict.fromkeys(self.agents, has_lost or not legal.any())
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {"action_mask": legal.astype(np.int8)} for agent in self.agents}
