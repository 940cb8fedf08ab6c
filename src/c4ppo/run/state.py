"""Everything that changes while a run trains, which is what a checkpoint holds."""

import uuid
from dataclasses import asdict, dataclass, field
from typing import cast

import torch

from c4ppo.agent.agent import Agent
from c4ppo.envs.env import Env
from c4ppo.envs.make import make_env
from c4ppo.errors import InputError
from c4ppo.league.league import League
from c4ppo.players.grammar import agent_of, load_player
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.run.config import Config
from c4ppo.seeding import derive_seed
from c4ppo.storage import Tree


@dataclass
class Clock:
    updates: int = 0
    global_step: int = 0
    seconds: float = 0.0
    league_seconds: float = 0.0

    def advance(self, moves: int, seconds: float) -> None:
        self.updates += 1
        self.global_step += moves
        self.seconds = seconds

    def metrics(self) -> dict[str, float]:
        return {
            "global_step": self.global_step,
            "charts/SPS": round(self.global_step / self.seconds),
            "charts/seconds": round(self.seconds, 3),
            "charts/league_seconds": round(self.league_seconds, 3),
        }

    def progress(self, config: Config) -> float:
        """How much of the run is done, in 0..1."""
        if config.max_seconds is not None:
            return min(1.0, self.seconds / config.max_seconds)
        return min(1.0, self.global_step / config.total_timesteps)


@dataclass
class TrainingState:
    """The games have a generator. All other chance is derived from the seed and the clock."""

    config: Config
    env: Env
    agent: Agent
    optimizer: MuonAdam
    league: League
    clock: Clock = field(default_factory=Clock)
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])

    @classmethod
    def begin(cls, config: Config) -> "TrainingState":
        env = _make_env(config)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(config.seed, "weights"))
            agent = Agent(env, config.network)
        if config.initial_weights is not None:
            _copy_weights(config.initial_weights, agent)
        league = League.found(agent, config, config.seed)
        return cls(config, env, agent, _make_optimizer(agent, config), league)

    def to_tree(self) -> Tree:
        return {
            "config": self.config.to_plain(),
            "agent": self.agent.to_tree(),
            "optimizer": list(self.optimizer.state_dict()["state"].items()),
            "league": self.league.to_tree(),
            "env": self.env.state_dict(),
            "seating": self.env.seating.state_dict(self.league.pack_opponent),
            "clock": asdict(self.clock),
            "run_id": self.run_id,
        }

    @classmethod
    def from_tree(cls, tree: Tree, config: Config) -> "TrainingState":
        env, league = _make_env(config), League.from_tree(tree["league"], config, config.seed)
        env.load_state_dict(tree["env"])
        env.seating.load_state_dict(tree["seating"], league.unpack_opponent)
        for name in league.archive.snapshots:
            cast(Agent, league.archive[name]).to(env.device)
        agent = Agent.from_tree(tree["agent"]).to(env.device)
        optimizer = _make_optimizer(agent, config)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(tree["optimizer"])})
        return cls(config, env, agent, optimizer, league, Clock(**tree["clock"]), tree["run_id"])


def _make_env(config: Config) -> Env:
    return make_env(
        config.game,
        config.num_envs,
        backend=config.backend,
        seed=derive_seed(config.seed, "games"),
        device="cuda" if config.cuda and torch.cuda.is_available() else "cpu",
        opening_moves=config.opening_moves or 0,
        illegal_moves=config.illegal_moves,
    )


def _make_optimizer(agent: Agent, config: Config) -> MuonAdam:
    return MuonAdam(agent, config.learning_rate, muon=config.optimizer == "muon")


def _copy_weights(name: str, agent: Agent) -> None:
    source = agent_of(load_player(name))
    if source is None:
        raise InputError(f"initial_weights needs a network, such as a run folder, not {name!r}")
    source.check_plays(agent.game)
    if source.network_name != agent.network_name:
        raise InputError(f"initial_weights {name} need network = {source.network_name}")
    agent.load_state_dict(source.state_dict())
