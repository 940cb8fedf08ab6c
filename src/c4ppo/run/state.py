"""Everything that changes while a run trains, which is what a checkpoint holds."""

import uuid
from dataclasses import asdict, dataclass, field

import torch

from c4ppo.agent.agent import Agent
from c4ppo.agent.networks import initialize
from c4ppo.collect.seating import seating_of
from c4ppo.envs.env import Env
from c4ppo.envs.make import make_env
from c4ppo.errors import InputError
from c4ppo.league.league import League
from c4ppo.players.grammar import agent_of, as_player, load_player
from c4ppo.ppo.learner import Learner
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.ranks import Ranks, local_rank
from c4ppo.run.actor import Actor
from c4ppo.run.clock import Clock
from c4ppo.run.config import Config
from c4ppo.seeding import derive_seed
from c4ppo.storage import Tree, pack_tree, unpack_tree


@dataclass
class TrainingState:
    """The learner, its optimizer, its games, its league and its clock.

    Each rank has games of its own, and an equal copy of everything else. Only the games have a
    random generator to save: all other chance is derived from the seed and the clock.
    """

    config: Config
    ranks: Ranks
    env: Env
    agent: Learner
    league: League
    clock: Clock = field(default_factory=Clock)
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])

    def __post_init__(self) -> None:
        config, agent = self.config, self.agent
        if config.central_critic and self.ranks.count > 1:
            raise InputError(
                "central_critic needs one process: each rank numbers its own opponents"
            )
        self._place_opponents()
        muon = config.optimizer == "muon"
        self.optimizer = MuonAdam(agent, config.learning_rate, muon=muon, value_lr=config.value_lr)
        self.actor = Actor(self.env, config.num_steps, overlap=bool(config.overlap))

    @classmethod
    def begin(cls, config: Config, ranks: Ranks) -> "TrainingState":
        env = _make_env(config, ranks, updates=0)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(config.seed, "weights"))
            agent = Agent(env.game, config.network)
            if config.weights_init:
                initialize(agent.network, config.weights_init)
        agent.to(env.device)
        if config.initial_weights is not None:
            _copy_weights(config.initial_weights, agent)
        league = League.found(agent, config, config.seed)
        return cls(config, ranks, env, _as_learner(agent, config), league)

    def share_league(self) -> None:
        """Give the other ranks the league as rank 0 has it."""
        if self.ranks.count == 1:
            return
        own = pack_tree("checkpoint", self.league.to_tree()) if self.ranks.leads else b""
        packed = self.ranks.from_leader(own)
        if not self.ranks.leads:
            tree = unpack_tree("checkpoint", packed)
            self.league = League.from_tree(tree, self.config, self.config.seed)
            self._place_opponents()

    def games(self) -> Tree:
        """This rank's part of a checkpoint."""
        seating = seating_of(self.env).state_dict(self.env, self.league.pack_opponent)
        return {"env": self.env.state_dict(), "seating": seating, "ahead": self.actor.state_dict()}

    def to_tree(self, games: list[Tree]) -> Tree:
        return {
            "config": self.config.to_plain(),
            "agent": self.agent.to_tree(),
            "central_critic": critic.state_dict()
            if (critic := self.agent.central_critic)
            else None,
            "optimizer": list(self.optimizer.state_dict()["state"].items()),
            "league": self.league.to_tree(),
            "games": games,
            "clock": asdict(self.clock),
            "run_id": self.run_id,
        }

    @classmethod
    def from_tree(cls, tree: Tree, config: Config, ranks: Ranks) -> "TrainingState":
        """A rank for which the tree has no games starts new ones."""
        clock = Clock(**tree["clock"])
        env = _make_env(config, ranks, clock.updates)
        league = League.from_tree(tree["league"], config, config.seed)
        agent = _as_learner(Agent.from_tree(tree["agent"]).to(env.device), config)
        state = cls(config, ranks, env, agent, league, clock, tree["run_id"])
        if agent.central_critic:
            agent.central_critic.load_state_dict(tree["central_critic"])
        moments = {"state": dict(tree["optimizer"])}
        state.optimizer.load_state_dict(state.optimizer.state_dict() | moments)
        if ranks.rank < len(tree["games"]):
            games = tree["games"][ranks.rank]
            env.load_state_dict(games["env"])
            seating_of(env).load_state_dict(env, games["seating"], league.unpack_opponent)
            state.actor.load_state_dict(games["ahead"], agent)
            state._place_opponents()
        return state

    def _place_opponents(self) -> None:
        """Networks are loaded onto the CPU, wherever the games are."""
        archive = self.league.archive
        for player in [
            *(archive[name] for name in archive),
            *seating_of(self.env).opponents.values(),
        ]:
            if agent := agent_of(as_player(player)):
                agent.to(self.env.device)


def _as_learner(agent: Agent, config: Config) -> Learner:
    in_bfloat16 = config.precision == "bfloat16"
    return Learner(
        agent,
        compiled=config.compile,
        in_bfloat16=in_bfloat16,
        central_critic=config.central_critic,
    )


def _make_env(config: Config, ranks: Ranks, updates: int) -> Env:
    device = f"cuda:{local_rank()}" if config.cuda and torch.cuda.is_available() else "cpu"
    return make_env(
        config.game,
        config.num_envs,
        backend=config.backend,
        seed=derive_seed(config.seed, "games", ranks.rank, updates),
        device=device,
        opening_moves=config.opening_moves or 0,
        illegal_moves=config.illegal_moves,
    )


def _copy_weights(name: str, agent: Agent) -> None:
    source = agent_of(load_player(name))
    if source is None:
        raise InputError(f"initial_weights needs a network, such as a run folder, not {name!r}")
    source.check_plays(agent.game)
    if source.network_name != agent.network_name:
        raise InputError(f"initial_weights {name} need network = {source.network_name}")
    # Only in c4-dominant has the lines network a bias for each column, and it starts at zero.
    agent.load_state_dict(source.state_dict(), strict=False)
