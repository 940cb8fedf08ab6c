"""`OwnParts`: the component that makes, calls and saves the user's own code."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import is_built_in
from c4ppo.agents.players.mixture import members_of
from c4ppo.agents.players.player import Bot, Player
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.collect.data import RolloutData
from c4ppo.league.archive import Archive
from c4ppo.league.league import League
from c4ppo.learning.objectives.own import OwnFunction, OwnObjective
from c4ppo.ppo.objective import Objective
from c4ppo.support.errors import ChangedPartError, InputError
from c4ppo.support.own_code import (
    is_class,
    is_code,
    load_code,
    made,
    name_of,
    parameters_of,
    running,
)
from c4ppo.support.storage import StateDict
from c4ppo.training.components.component import Component
from c4ppo.training.config import Config
from c4ppo.training.loss_layers import StrayWeights, build_layers, weights_to_train
from c4ppo.training.metrics import Metrics, plain_value
from c4ppo.training.own_state.part_state import PartState, Surroundings
from c4ppo.training.players import TEACHER, naming_opponents_networks
from c4ppo.training.probes.trial import on_device
from c4ppo.training.reward_bonus import RewardBonus

if TYPE_CHECKING:
    from c4ppo.training.run import Run

_LOSSES, _RULES = ("extra_loss", "objective"), ("matchmaking", "admission")


class OwnParts(Component):
    """A class is called to make an instance, with the `agent`, `game` or `archive` if it asks.

    Attributes:
        made: The parts by their settings.
        players: The fixed players and the teacher, where they need the user's code.
        states: What each part remembers, by its setting or by `the player NAME`.
    """

    name = "own parts"

    def __init__(
        self, config: Config, agent: Agent, archive: Archive, players: Mapping[str, Player]
    ) -> None:
        self.config, self.players = config, players
        self.around = Surroundings(agent, archive, config.own_network)
        self.made = {
            setting: self._make(setting, getattr(config, setting))
            for setting in (*_LOSSES, "reward_bonus", *_RULES, "measure")
            if is_code(given := getattr(config, setting)) or isinstance(given, Objective)
        }
        self.states = {
            setting: PartState(self._title(setting), part, self.around)
            for setting, part in self.made.items()
        }
        for name, player in players.items():
            if not (is_built_in(player) or isinstance(player, Bot)):
                key = f"the player {name}"
                self.states[key] = PartState(key, player, self.around)
        self._losses = {setting: self.made[setting] for setting in _LOSSES if setting in self.made}
        for loss in self._losses.values():
            build_layers(loss, self.around)
        self._strays = {s: StrayWeights(self._title(s), loss) for s, loss in self._losses.items()}
        bonus = self.made.get("reward_bonus")
        self._bonus = None if bonus is None else RewardBonus(bonus, config)
        self.needs_moves = any(map(_asks_for_moves, self._losses.values()))
        self._said_to_be_inexact: set[str] = set()

    @property
    def rules(self) -> dict[str, Any]:
        """The user's rules for the league."""
        return {setting: self.made.get(setting) for setting in _RULES}

    @property
    def titles(self) -> list[str]:
        """The names of the parts that can make training diverge, for a message."""
        settings = [setting for setting in (*_LOSSES, "reward_bonus") if setting in self.made]
        return [*map(self._title, settings + ["network"] * (self.config.own_network is not None))]

    def weights_to_train(self) -> list[Tensor]:
        agent = self.around.agent
        weights = (w for loss in self._losses.values() for w in weights_to_train(loss, agent))
        return list(dict.fromkeys(weights))

    def load_league(self, league: League, tree: StateDict) -> None:
        """A stored league, with the user's code for those of its players that need it."""
        players = {name: player for name, player in self.players.items() if name != TEACHER}
        with naming_opponents_networks():
            league.load_tree(tree, self.config.own_network, players)

    # Around an update.

    def after_rollout(self, run: "Run", data: RolloutData) -> RolloutData:
        return self._bonus.added_to(data, run.state.agent.payoff_scale) if self._bonus else data

    def main_objective(self, optimizer: torch.optim.Optimizer) -> Any:
        if (objective := self.made.get("objective")) is None:
            return self.config.objective  # which may name a built-in one
        watch = self._strays["objective"].watch(optimizer)
        return OwnObjective(objective, "objective", self.around.archive, watch)

    def objectives(self, run: "Run", data: RolloutData) -> list[Objective]:
        if (loss := self.made.get("extra_loss")) is None:
            return []
        watch = self._strays["extra_loss"].watch(run.state.optimizer)
        if isinstance(loss, Objective):
            return [OwnObjective(loss, "extra_loss", self.around.archive, watch)]
        return [OwnFunction(loss, run.state.agent, data, watch)]

    def after_update(self, run: "Run") -> Metrics:
        return {"rewards/bonus_mean": self._bonus.mean} if self._bonus else {}

    def after_rating(self, run: "Run") -> Metrics:
        """The user's measure. It gets a copy of the learner, so that it can't disturb training."""
        if (measure := self.made.get("measure")) is None:
            return {}
        with running(title := self._title("measure")):
            found = measure(run.state.agent.frozen())
        if not isinstance(found, Mapping):
            raise InputError(f"{title} must return a dict of numbers, not {type(found).__name__}")
        return {f"measures/{key}": plain_value(key, value) for key, value in found.items()}

    # Checkpoints.

    def state_dict(self) -> StateDict:
        saved = {key: state.state_dict() for key, state in self.states.items()}
        for key, state in self.states.items():
            if state.problems and key not in self._said_to_be_inexact:
                self._said_to_be_inexact.add(key)
                _say_resume_is_inexact(f"{state.title} {state.problems[0]}")
        return saved

    def load_state_dict(self, state: StateDict) -> None:
        for key, part in self.states.items():
            saved = state.get(key, {"attributes": {}, "own": None})
            if part.has_state_dict and saved["own"] is None:
                raise ChangedPartError(f"{key} has a state_dict now, and had none in this run")
            part.load_state_dict(saved)

    def _make(self, setting: str, given: Any) -> Any:
        part, (agent, archive, _) = load_code(given), self.around
        if is_class(part):
            with running(self._title(setting)):
                part = made(part, agent=agent, game=agent.game, archive=archive)
        if setting == "objective" and not isinstance(part, Objective):
            raise InputError(f"{self._title(setting)} must be a subclass of c4ppo.Objective")
        return on_device(part, agent.device)

    def _title(self, setting: str) -> str:
        return f"{setting} {name_of(getattr(self.config, setting))}"


def _asks_for_moves(loss: Any) -> bool:
    return loss.needs_moves if isinstance(loss, Objective) else "moves" in parameters_of(loss)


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
