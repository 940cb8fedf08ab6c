"""Stable-Baselines3's MaskablePPO, in self-play on c4ppo's batched games and random openings.

The opponent's reply is inside the environment. If one learner made both sides' moves in turn, its
advantages would run from one player's move into the other's, and it would learn nothing.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from peers import Result, planes, train_for
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv

from c4ppo import make_env
from c4ppo.envs.turn import Turn

SETTINGS = {
    "n_envs": 512,
    "n_steps": 8,
    "batch_size": 512,
    "n_epochs": 1,
    "rate": 7e-4,
    "width": 256,
}
"""With the two changes that did best in `tune_peers.py`."""


class SelfPlay(VecEnv):
    """The learner moves first after each opening, and meets its own current policy."""

    model: MaskablePPO
    render_mode = None

    def __init__(self, count: int, seed: int) -> None:
        self.games, self.moves = make_env(num_envs=count, opening_moves=20, seed=seed), 0
        super().__init__(count, spaces.Box(0, 1, (6, 7, 2)), spaces.Discrete(7))

    def reset(self) -> np.ndarray:
        self.games.reset()
        return planes(self.games.observe())

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict]]:
        won = self._move(self.actions)
        obs, masks = planes(self.games.observe()), self.action_masks()
        lost = self._move(self.model.predict(obs, action_masks=masks)[0])
        over = self.games.over
        self.games.reset(over)
        return planes(self.games.observe()), won - lost, over.numpy(), [{} for _ in won]

    def action_masks(self) -> np.ndarray:
        return self.games.legal().numpy()

    def _move(self, actions: np.ndarray) -> np.ndarray:
        self.moves += int((~self.games.over).sum())
        return self.games.step(torch.from_numpy(actions))[0].numpy()

    def env_method(self, method_name: str, *_: Any, **__: Any) -> Any:
        return getattr(self, method_name)()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        """There is nothing to release."""


def train(seconds: float, seed: int = 1, **changes: Any) -> Result:
    settings = SETTINGS | changes
    env, rate, width = (
        SelfPlay(settings.pop("n_envs"), seed),
        settings.pop("rate"),
        settings.pop("width"),
    )
    network = {"net_arch": [width, width], "activation_fn": torch.nn.ReLU}
    fixed = {"gamma": 1, "gae_lambda": 0.9, "ent_coef": 0.02, "seed": seed, "device": "cpu"}
    model = env.model = MaskablePPO("MlpPolicy", env, policy_kwargs=network, **fixed | settings)

    def update(progress: float) -> int:
        before, model.lr_schedule = env.moves, lambda _: rate * (1 - progress)
        model.learn(model.n_steps * env.num_envs, reset_num_timesteps=False)
        return env.moves - before

    def player(turn: Turn) -> np.ndarray:
        masks = turn.action_mask.numpy()
        return model.predict(planes(turn.obs), action_masks=masks, deterministic=True)[0]

    return train_for(seconds, update, player)
