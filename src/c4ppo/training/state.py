"""Everything that changes while a run trains, which is what a checkpoint holds."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import torch

from c4ppo.agents.players.grammar import agents_of, as_player, player_to_tree
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.agents.weights_files import RUN_IS_MIXTURE
from c4ppo.envs.env import Env
from c4ppo.league.league import League
from c4ppo.learning.learner import Learner
from c4ppo.learning.objectives.tactics import needs_moves_for_tactics
from c4ppo.learning.settings import LossSettings
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.support.ranks import Ranks
from c4ppo.support.seeding import derive_seed, globally_seeded, seeded
from c4ppo.support.storage import StateDict, pack_tree, unpack_tree
from c4ppo.training.actor import Actor
from c4ppo.training.clock import Clock
from c4ppo.training.components.component import Component
from c4ppo.training.config import Config
from c4ppo.training.own_parts import OwnParts
from c4ppo.training.players import teaches_itself


@dataclass
class TrainingState:
    """The learner, its optimizer, its games, its league, its components and its clock.

    Under `torchrun` each process, or rank, has games and components of its own, and an equal copy
    of everything else. Only the games have a random generator to save: all other random numbers are
    derived from the seed and the number of the update.
    """

    config: Config
    ranks: Ranks
    env: Env
    actor: Actor
    agent: Learner
    optimizer: MuonAdam
    league: League
    teacher: Player | None
    parts: OwnParts
    """The user's own code. It is also the last of the components."""
    components: list[Component]
    clock: Clock = field(default_factory=Clock)
    learning_rate: float = 0.0
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    probes: StateDict = field(default_factory=dict)
    """How the user's own parts behaved when the run began."""

    # Around one update.

    @property
    def is_finished(self) -> bool:
        return self.clock.progress(self.config) == 1

    @property
    def needs_moves(self) -> bool:
        """Whether a rollout has to record how each of its positions came about."""
        teacher_does = self.teacher is not None and not isinstance(self.teacher, NetworkPlayer)
        tactics_do = bool(self.config.tactics_coef) and needs_moves_for_tactics(self.env.game)
        return teacher_does or tactics_do or any(each.needs_moves for each in self.components)

    @contextmanager
    def next_update(self) -> Iterator[None]:
        """Set the learning rate, and seed the global generators for the user's own parts."""
        self.learning_rate = self.clock.learning_rate(self.config)
        self.optimizer.set_learning_rate(self.learning_rate)
        seed = derive_seed(self.config.seed, self.ranks.rank, self.clock.updates)
        with globally_seeded(seed, self.env.device):
            yield

    @contextmanager
    def in_training_mode(self) -> Iterator[None]:
        """Put the network in training mode. Afterwards, the ranks average its buffers."""
        self.agent.network.train()
        try:
            yield
        finally:
            self.agent.network.eval()
        if self.config.own_network is not None:
            self.ranks.average([b for b in self.agent.buffers() if b.is_floating_point()])

    def loss_settings(self) -> dict[str, Any]:
        """The settings for `update_model`, at this point of the schedule."""
        settings = {name: getattr(self.config, name) for name in LossSettings.model_fields}
        return settings | {"ent_coef": self.clock.entropy_coef(self.config)}

    def shuffle_generator(self) -> torch.Generator:
        return seeded(derive_seed(self.config.seed, "shuffle", self.clock.updates), self.env.device)

    def share_league(self) -> None:
        """Give the other ranks the league as rank 0 has it."""
        if self.ranks.count == 1:
            return
        own = pack_tree("checkpoint", self.league.to_tree()) if self.ranks.leads else b""
        packed = self.ranks.from_leader(own)
        if not self.ranks.leads:
            self.parts.load_league(self.league, unpack_tree("checkpoint", packed))
            self.place_opponents()

    def place_opponents(self) -> None:
        """Move the opponents' networks, which are loaded onto the CPU, to the games' device."""
        archive, seated = self.league.archive, self.env.seating.opponents.values()
        for player in filter(None, [*(archive[name] for name in archive), *seated, self.teacher]):
            for agent in agents_of(as_player(player)):
                agent.to(self.env.device)

    # Checkpoints.

    def of_this_rank(self) -> StateDict:
        return {
            "env": self.env.state_dict(),
            "seating": self.env.seating.state_dict(self.env.resets, self.league.pack_opponent),
            "ahead": self.actor.state_dict(),
            "components": {each.name: each.state_dict() for each in self.components},
        }

    def to_tree(self, of_each_rank: list[StateDict]) -> StateDict:
        weights, critic, teacher = self.agent.to_tree(), self.agent.central_critic, None
        if self.league.result_is_mixture:
            weights[RUN_IS_MIXTURE] = True
        if self.teacher and not teaches_itself(self.config):
            teacher = player_to_tree(self.teacher)
        return {
            "config": self.config.to_plain(),
            "agent": weights,
            "central_critic": critic.state_dict() if critic else None,
            "optimizer": list(self.optimizer.state_dict()["state"].items()),
            "league": self.league.to_tree(),
            "teacher": teacher,
            "games": of_each_rank,
            "clock": asdict(self.clock),
            "run_id": self.run_id,
            "probes": self.probes,
            "metrics_have_run_id": True,
            "replaces": {},
        }

    def load_progress(self, checkpoint: StateDict) -> None:
        """The rest of a checkpoint, once its agent and its players are in place."""
        if self.agent.central_critic:
            self.agent.central_critic.load_state_dict(checkpoint["central_critic"])
        moments = {"state": dict(checkpoint["optimizer"])}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | moments)

        # A rank that the run did not have before starts new games, with rank 0's components.
        is_new_rank = self.ranks.rank >= len(checkpoint["games"])
        stored = checkpoint["games"][0 if is_new_rank else self.ranks.rank]
        if not is_new_rank:
            self.env.load_state_dict(stored["env"])
            unpack = partial(self.league.unpack_opponent, network=self.config.own_network)
            self.env.seating.load_state_dict(self.env.resets, stored["seating"], unpack)
            self.actor.load_state_dict(stored["ahead"], self.agent)
            self.place_opponents()
        for component in self.components:
            if saved := stored["components"].get(component.name):
                component.load_state_dict(saved)
