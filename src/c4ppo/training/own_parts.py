"""A run's parts that are the user's own code: checking what they return, and saving their state."""

import logging
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import is_built_in
from c4ppo.agents.players.mixture import members_of
from c4ppo.agents.players.player import Bot, Player
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.collect.data import RolloutData
from c4ppo.ppo.extra_loss import check_result, parameters_of
from c4ppo.ppo.gae import compute_gae
from c4ppo.support.own_code import is_code, load_code, name_of, running
from c4ppo.support.storage import StateDict
from c4ppo.training.config import Config
from c4ppo.training.loss_layers import build_layers
from c4ppo.training.own_state.part_state import PartState
from c4ppo.training.probes.answers import ChangedPartError

_SHARE_OUT_OF_RANGE = 0.02


_PARTS = ("extra_loss", "reward_bonus", "matchmaking", "admission")


@dataclass
class OwnParts:
    config: Config
    agent: Agent
    extra_loss: Any
    reward_bonus: Any
    matchmaking: Any
    admission: Any
    players: Mapping[str, Player]
    """The fixed players and the teacher, where they need the user's code."""
    has_warned: bool = False
    states: dict[str, PartState] = field(default_factory=dict)
    """By the setting, or by `the player NAME`."""
    _said_to_be_inexact: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        parts = {setting: getattr(self, setting) for setting in _PARTS}
        for name, player in self.players.items():
            if not (is_built_in(player) or isinstance(player, Bot)):
                parts[f"the player {name}"] = player
        for key, part in parts.items():
            if part is not None:
                title = f"{key} {name_of(getattr(self.config, key))}" if key in _PARTS else key
                self.states[key] = PartState(title, part, self.agent, self.config.own_network)
        build_layers(self.extra_loss, self.agent)

    @classmethod
    def load(cls, config: Config, agent: Agent, players: Mapping[str, Player]) -> "OwnParts":
        """A class is called to make an instance, with the `agent` or the `game` if it asks."""
        parts: dict[str, Any] = {}
        offered = {"agent": agent, "game": agent.game}
        for setting in _PARTS:
            given = getattr(config, setting)
            part = load_code(given) if is_code(given) else None
            with running(f"{setting} {name_of(part)}"):
                if isinstance(part, type):
                    part = part(
                        **{name: offered[name] for name in parameters_of(part) & {*offered}}
                    )
            parts[setting] = part.to(agent.device) if isinstance(part, nn.Module) else part
        return cls(config, agent, players=players, **parts)

    @property
    def rules(self) -> dict[str, Any]:
        """The user's rules for the league."""
        return {"matchmaking": self.matchmaking, "admission": self.admission}

    @property
    def need_moves(self) -> bool:
        return self.extra_loss is not None and "moves" in parameters_of(self.extra_loss)

    @property
    def titles(self) -> list[str]:
        """The names of the parts that can make training diverge, for a message."""
        given = {name: getattr(self.config, name) for name in ("extra_loss", "reward_bonus")}
        given["network"] = self.config.own_network
        return [f"{setting} {name_of(code)}" for setting, code in given.items() if code is not None]

    def with_reward_bonus(self, data: RolloutData) -> RolloutData:
        """A copy of the rollout whose rewards have the bonus added."""
        if self.reward_bonus is None:
            return data
        title = f"reward_bonus {name_of(self.config.reward_bonus)}"
        with running(title), torch.no_grad():
            bonus = self.reward_bonus(replace(data, rewards=data.rewards.clone()))
            bonus = torch.as_tensor(bonus) if isinstance(bonus, np.ndarray) else bonus
        check_result(title, bonus, data.rewards.shape, "one value a row")
        bonus = bonus.to(data.rewards)
        # The last move of self-play bootstraps from minus the other seat's value. That is right
        # only in a zero-sum game, so with a bonus the move waits for its reply like any other.
        awaits = data.awaits_reply | (data.bootstraps_from_reply & bonus.any())
        shaped = replace(data, rewards=data.rewards + bonus, awaits_reply=awaits)
        self._warn_if_value_is_bounded(title, shaped)
        return shaped

    def state_dict(self) -> StateDict:
        saved = {key: state.state_dict() for key, state in self.states.items()}
        for state in self.states.values():
            if state.problems and state.title not in self._said_to_be_inexact:
                self._said_to_be_inexact.add(state.title)
                _say_resume_is_inexact(f"{state.title} {state.problems[0]}")
        return saved

    def load_state_dict(self, stored: StateDict) -> None:
        for key, state in self.states.items():
            saved = stored.get(key, {"attributes": {}, "own": None})
            if state.has_state_dict and saved["own"] is None:
                raise ChangedPartError(f"{key} has a state_dict now, and had none in this run")
            state.load_state_dict(saved)

    def _warn_if_value_is_bounded(self, title: str, data: RolloutData) -> None:
        """Warn of returns that a value in tanh can't reach. A user's is one if it peaks at 1."""
        reach = (
            1.0
            if self.has_warned
            else float(data.values.abs().max()) / self.agent.game.payoff_scale
        )
        if self.has_warned or (self.config.own_network is not None and not 0.99 < reach <= 1):
            return
        targets = compute_gae(data, self.config.gamma, self.config.gae_lambda)[1].abs()
        targets = targets / self.agent.game.payoff_scale
        if (targets > 1.05).float().mean() > _SHARE_OUT_OF_RANGE:
            self.has_warned = True
            warnings.warn(
                f"with {title}, returns reach {targets.max():.2f} in size, but a value that ends "
                "in tanh stays within 1: scale the rewards down, or give a network a linear value",
                stacklevel=1,
            )


def say_which_players_vary(players: Mapping[str, Player]) -> None:
    """Name those whose moves go by a clock, or by a memory in a process of their own."""
    for name, player in players.items():
        for member in members_of(player)[0]:
            if isinstance(member, Bot):
                _say_resume_is_inexact(f"{name} is a bot, whose memory is in no checkpoint")
            elif isinstance(member, SearchPlayer) and member.seconds:
                _say_resume_is_inexact(f"{name} searches by the clock. Give it simulations instead")


def _say_resume_is_inexact(reason: str) -> None:
    logging.getLogger("c4ppo").warning(f"A resume of this run may not be exact: {reason}.")
