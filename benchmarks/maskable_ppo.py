"""Stable-Baselines3's MaskablePPO, with its defaults, in self-play on PettingZoo's Connect Four.

The opponent's reply is inside the environment. If one learner made both sides' moves in turn, its
advantages would run from one player's move into the other's, and it would learn nothing.
"""

import time
from typing import Any

import gymnasium
import numpy as np
import torch
from pettingzoo.classic.connect_four import connect_four
from sb3_contrib import MaskablePPO

from c4ppo.evaluation.mistakes import assess
from c4ppo.evaluation.solved_positions import solved_positions
from c4ppo.players.player import Turn
from c4ppo.rules.rules import STANDARD


class SelfPlay(gymnasium.Env):
    """The learner changes seats each game, and meets its own current policy."""

    model: MaskablePPO

    def __init__(self) -> None:
        self.game, self.moves, self.games = connect_four.env(), 0, 0
        self.observation_space = self.game.observation_space("player_0")["observation"]
        self.action_space = self.game.action_space("player_0")

    def reset(self, **_: Any) -> tuple[np.ndarray, dict]:
        self.game.reset()
        self.games += 1
        if self.games % 2:
            self._reply()
        return self._view()["observation"], {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        learner = self.game.agent_selection
        self._move(action)
        if not self.game.terminations[learner]:
            self._reply()
        obs = self.game.observe(learner)["observation"]
        return obs, self.game.rewards[learner], self.game.terminations[learner], False, {}

    def action_masks(self) -> np.ndarray:
        return self._view()["action_mask"]

    def _view(self) -> dict[str, np.ndarray]:
        return self.game.observe(self.game.agent_selection)

    def _reply(self) -> None:
        view = self._view()
        self._move(self.model.predict(view["observation"], action_masks=view["action_mask"])[0])

    def _move(self, action: int) -> None:
        self.game.step(int(action))
        self.moves += 1


def pettingzoo_observations(turn: Turn) -> np.ndarray:
    """PettingZoo has the top row first, and the mover's stones in the first channel."""
    stones = turn.obs[:, :84].view(-1, 2, 6, 7).flip(2)
    stones = stones.where(turn.obs[:, -2, None, None, None] == 1, stones.flip(1))
    return stones.permute(0, 2, 3, 1).numpy().astype(np.int8)


def train(seconds: float) -> tuple[float, list[tuple[float, float]]]:
    """Its moves a second, by either side, and its mistakes over time. Measuring is not timed."""
    env = SelfPlay()
    model = env.model = MaskablePPO("MlpPolicy", env, seed=1, device="cpu")

    def player(turn: Turn) -> np.ndarray:
        obs, masks = pettingzoo_observations(turn), turn.action_mask.numpy()
        return model.predict(obs, action_masks=masks, deterministic=True)[0]

    threads, elapsed, curve = torch.get_num_threads(), 0.0, []
    torch.set_num_threads(1)  # its operations are too small to share
    while elapsed < seconds:
        start = time.perf_counter()
        model.learn(model.n_steps, reset_num_timesteps=False)
        elapsed += time.perf_counter() - start
        curve.append((elapsed, assess(player, solved_positions(STANDARD)).mistake_rate))
    torch.set_num_threads(threads)
    return env.moves / elapsed, curve
