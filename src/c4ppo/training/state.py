"""Everything that changes while a run trains, which is what a checkpoint holds."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import (
    agents_of,
    as_player,
    is_built_in,
    player_to_tree,
)
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.agents.weights_files import RUN_IS_MIXTURE
from c4ppo.collect.seating import seating_of
from c4ppo.envs.env import Env
from c4ppo.league.league import League
from c4ppo.ppo.extra_loss import ExtraLoss
from c4ppo.ppo.learner import Learner
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.ppo.settings import PpoSettings
from c4ppo.support.errors import InputError
from c4ppo.support.ranks import Ranks
from c4ppo.support.seeding import derive_seed, globally_seeded, seeded
from c4ppo.support.storage import StateDict, pack_tree, unpack_tree
from c4ppo.training.actor import Actor
from c4ppo.training.assembly import (
    TEACHER,
    as_learner,
    fixed_player,
    kind_of_league,
    load_league,
    needs_own_code,
    new_agent,
    new_games,
    new_teacher,
    players_with_code,
    stored_teacher,
    teaches_itself,
    weights_for_a_round,
)
from c4ppo.training.clock import Clock
from c4ppo.training.config import Config
from c4ppo.training.loss_layers import watched
from c4ppo.training.own_parts import OwnParts, say_which_players_vary
from c4ppo.training.probes.parts import check_game, check_parts, take_probes
from c4ppo.training.proof.proof import ProofTraining
from c4ppo.training.replay.replay import Replay


@dataclass
class TrainingState:
    """The learner, its optimizer, its games, its league and its clock.

    Under `torchrun` each process, or rank, has games of its own and an equal copy of everything
    else. Only the games have a random generator to save: all other random numbers are derived from
    the seed and the number of the update.
    """

    config: Config
    ranks: Ranks
    env: Env
    agent: Learner
    league: League
    parts: OwnParts
    teacher: Player | None
    clock: Clock = field(default_factory=Clock)
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    probes: StateDict = field(default_factory=dict)
    """How the user's own parts behaved when the run began."""

    def __post_init__(self) -> None:
        config, agent = self.config, self.agent
        if config.central_critic and self.ranks.count > 1:
            raise InputError(
                "central_critic needs one process: each rank numbers its own opponents"
            )
        self._place_opponents()
        agent.network.eval()  # only the update runs in training mode
        muon = config.optimizer == "muon"
        self.optimizer = MuonAdam(agent, config.learning_rate, muon=muon, value_lr=config.value_lr)
        loss = self.parts.extra_loss
        self.extra_loss = None if loss is None else watched(loss, agent, self.optimizer)
        seed = derive_seed(config.seed, self.ranks.rank)
        self.replay = Replay(config, self.env, config.gamma, seed)
        self.proof = ProofTraining(config, self.env.game, seed)
        # A user's player or game may draw from the global generators, as their loss may.
        opponents = [as_player(self.league.archive[name]) for name in config.opponent_names]
        takes_turns = not (self.env.game.repeats and all(map(is_built_in, opponents)))
        self.actor = Actor(self.env, overlap=bool(config.overlap), takes_turns=takes_turns)

    @property
    def is_finished(self) -> bool:
        return self.clock.progress(self.config) == 1

    @property
    def needs_moves(self) -> bool:
        """Whether a rollout has to record how each of its positions came about."""
        teacher_does = self.teacher and not isinstance(self.teacher, NetworkPlayer)
        return bool(self.replay.memories or self.parts.need_moves or teacher_does)

    @contextmanager
    def next_update(self) -> Iterator[None]:
        """Set the learning rate and the replayed starts, and seed the global generators.

        A user's dropout, loss or bonus may draw from those. Where a round of PSRO begins, the
        learner may also get new weights: the last round's policy is too certain to learn any more.
        """
        config, updates = self.config, self.clock.updates
        if self.league.needs_new_learner(updates):
            self.agent.network.load_state_dict(weights_for_a_round(config, self.env, self.league))
            self.optimizer.forget()
        self.learning_rate = self.clock.learning_rate(config)
        self.optimizer.set_learning_rate(self.learning_rate)
        with globally_seeded(derive_seed(config.seed, self.ranks.rank, updates), self.env.device):
            self.replay.offer_starts(updates)
            yield

    def ppo_settings(self) -> dict[str, Any]:
        """The settings for `update_model`, at this point of the schedule."""
        settings = {name: getattr(self.config, name) for name in PpoSettings.model_fields}
        return settings | {"ent_coef": self.clock.entropy_coef(self.config)}

    def extra_losses(self) -> list[ExtraLoss | None]:
        agent, updates = self.agent, self.clock.updates
        imitation = self.replay.imitation_loss(agent, updates)
        return [self.extra_loss, imitation, *self.proof.losses(agent, updates)]

    def shuffle_generator(self) -> torch.Generator:
        return seeded(derive_seed(self.config.seed, "shuffle", self.clock.updates), self.env.device)

    @classmethod
    def begin(cls, config: Config, ranks: Ranks) -> "TrainingState":
        config.check_has_objective()
        with globally_seeded(derive_seed(config.seed, "games")):
            env = new_games(config, ranks, updates=0)
        with globally_seeded(derive_seed(config.seed, "weights")):
            agent = new_agent(config, env)
            fixed = {name: fixed_player(config, p) for name, p in config.fixed_players.items()}
            teacher = new_teacher(config, agent)
            players = fixed | ({TEACHER: teacher} if teacher and not teaches_itself(config) else {})
            parts = OwnParts.load(
                config, agent, {n: p for n, p in players.items() if needs_own_code(p)}
            )
            probes = take_probes(parts)
            say_which_players_vary(fixed | ({TEACHER: teacher} if teacher else {}))
            league = kind_of_league(config).create(agent, config, config.seed, fixed)
        league.rules = parts.rules
        return cls(
            config, ranks, env, as_learner(agent, parts), league, parts, teacher, probes=probes
        )

    def share_league(self) -> None:
        """Give the other ranks the league as rank 0 has it."""
        if self.ranks.count == 1:
            return
        own = pack_tree("checkpoint", self.league.to_tree()) if self.ranks.leads else b""
        packed = self.ranks.from_leader(own)
        if not self.ranks.leads:
            self.league = load_league(unpack_tree("checkpoint", packed), self.env, self.parts)
            self._place_opponents()

    def games(self) -> StateDict:
        """This rank's part of a checkpoint."""
        return {
            "env": self.env.state_dict(),
            "seating": seating_of(self.env).state_dict(self.env, self.league.pack_opponent),
            "ahead": self.actor.state_dict(),
            "replay": {"memories": self.replay.state_dict(), "holes": self.proof.state_dict()},
            "own_parts": self.parts.state_dict(),
        }

    def to_tree(self, games: list[StateDict]) -> StateDict:
        critic = self.agent.central_critic
        return {
            "config": self.config.to_plain(),
            "agent": self.agent.to_tree() | ({RUN_IS_MIXTURE: True} if self.config.psro else {}),
            "central_critic": critic.state_dict() if critic else None,
            "optimizer": list(self.optimizer.state_dict()["state"].items()),
            "league": self.league.to_tree(),
            "teacher": player_to_tree(self.teacher)
            if self.teacher and not teaches_itself(self.config)
            else None,
            "games": games,
            "clock": asdict(self.clock),
            "run_id": self.run_id,
            "probes": self.probes,
            "metrics_have_run_id": True,
            "replaces": {},
        }

    @classmethod
    def from_tree(
        cls, tree: StateDict, config: Config, ranks: Ranks, *, check: bool = False
    ) -> "TrainingState":
        """The stored state. A rank for which the tree has no games starts new ones.

        With `check`, a part of the user's that behaves differently now is refused.
        """
        probes = tree["probes"]
        if check:
            check_game(config, probes)
        clock, network = Clock(**tree["clock"]), config.own_network
        agent = Agent.from_tree(tree["agent"], network)
        env = new_games(config, ranks, clock.updates, agent.game)
        grown_scale, agent.game = agent.game.payoff_scale, env.game
        agent.to(env.device)
        with globally_seeded(derive_seed(config.seed, "weights")):
            parts = OwnParts.load(config, agent, players_with_code(tree, config))
        if check:
            check_parts(parts, probes)
            probes = probes or take_probes(parts)  # a checkpoint before version 4 has none
        agent.game = env.game.covering(grown_scale)  # the probes are from before it grew
        league, teacher = load_league(tree["league"], env, parts), stored_teacher(tree, parts)
        learner = as_learner(agent, parts)
        state = cls(config, ranks, env, learner, league, parts, teacher, clock, tree["run_id"])
        state.probes = probes
        if learner.central_critic:
            learner.central_critic.load_state_dict(tree["central_critic"])
        moments = {"state": dict(tree["optimizer"])}
        state.optimizer.load_state_dict(state.optimizer.state_dict() | moments)
        games = tree["games"][ranks.rank if ranks.rank < len(tree["games"]) else 0]
        if ranks.rank < len(tree["games"]):
            env.load_state_dict(games["env"])
            unpack = partial(league.unpack_opponent, network=network)
            seating_of(env).load_state_dict(env, games["seating"], unpack)
            state.actor.load_state_dict(games["ahead"], learner)
            state._place_opponents()
        state.replay.load_state_dict(games["replay"]["memories"])
        state.proof.load_state_dict(games["replay"]["holes"])
        parts.load_state_dict(games["own_parts"])
        return state

    @contextmanager
    def in_training_mode(self) -> Iterator[None]:
        """Put the network in training mode. Afterwards, the ranks average its buffers."""
        self.agent.network.train()
        try:
            yield
        finally:
            self.agent.network.eval()
        self.parts.agent.game = self.agent.game  # its payoff scale may have grown
        if self.config.own_network is not None:
            buffers = [b for b in self.agent.buffers() if b.is_floating_point()]
            self.ranks.average(buffers)

    def _place_opponents(self) -> None:
        """Move the opponents' networks, which are loaded onto the CPU, to the games' device."""
        archive, seated = self.league.archive, seating_of(self.env).opponents.values()
        for player in filter(None, [*(archive[name] for name in archive), *seated, self.teacher]):
            for agent in agents_of(as_player(player)):
                agent.to(self.env.device)
