"""A user's addition to the rewards."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from c4ppo.collect.data import RolloutData
from c4ppo.learning.objectives.own import check_result
from c4ppo.ppo.gae import compute_gae
from c4ppo.support.own_code import name_of, running
from c4ppo.training.config import Config

_SHARE_OUT_OF_RANGE = 0.02


class RewardBonus:
    def __init__(self, function: Any, config: Config) -> None:
        self._function, self._config, self._has_warned = function, config, False
        self._title = f"reward_bonus {name_of(config.reward_bonus)}"
        self.mean = 0.0
        """For a move of the last rollout."""

    def added_to(self, data: RolloutData, payoff_scale: float) -> RolloutData:
        """A copy of the rollout."""
        with running(self._title), torch.no_grad():
            bonus = self._function(replace(data, rewards=data.rewards.clone()))
            bonus = torch.as_tensor(bonus) if isinstance(bonus, np.ndarray) else bonus
        check_result(self._title, bonus, data.rewards.shape, "one value a row")
        bonus = bonus.to(data.rewards)
        self.mean = bonus.mean().item()
        # The last move of self-play bootstraps from minus the other seat's value. That is right
        # only in a zero-sum game, so with a bonus the move waits for its reply like any other.
        awaits = data.awaits_reply | (data.bootstraps_from_reply & bonus.any())
        shaped = replace(data, rewards=data.rewards + bonus, awaits_reply=awaits)
        if not self._has_warned:
            self._warn_if_value_is_bounded(shaped, payoff_scale)
        return shaped

    def _warn_if_value_is_bounded(self, data: RolloutData, payoff_scale: float) -> None:
        """Warn of returns that a value in tanh can't reach. A user's is one if it peaks at 1."""
        config, reach = self._config, float(data.values.abs().max()) / payoff_scale
        if config.own_network is not None and not 0.99 < reach <= 1:
            return
        returns = compute_gae(data, config.gamma, config.gae_lambda)[1].abs() / payoff_scale
        if (returns > 1.05).float().mean() > _SHARE_OUT_OF_RANGE:
            self._has_warned = True
            warnings.warn(
                f"with {self._title}, returns reach {returns.max():.2f} in size, but a value that "
                "ends in tanh stays within 1: scale the rewards down, or give a network a linear "
                "value",
                stacklevel=1,
            )
