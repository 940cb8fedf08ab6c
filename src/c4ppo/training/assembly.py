"""Making a run's games, learner and players from its settings."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from c4ppo.agents.agent import Agent, require_agent
from c4ppo.agents.layer_roles import roles_in
from c4ppo.agents.networks import initialize
from c4ppo.agents.own_networks import OWN_NETWORK, MissingNetworkError, build_network
from c4ppo.agents.players.grammar import (
    agent_of,
    agents_of,
    built_in_player,
    is_built_in,
    load_network,
    load_player,
    names_own_search,
    own_player,
    own_search,
    player_from_tree,
)
from c4ppo.agents.players.mixture import refuse_mixture
from c4ppo.agents.players.player import Player, Turn, ask
from c4ppo.envs.env import Env
from c4ppo.envs.make import make_env, resumed_game
from c4ppo.games.game import Game
from c4ppo.league.league import League, snapshot_name
from c4ppo.league.psro import PsroLeague
from c4ppo.ppo.learner import Learner
from c4ppo.ppo.network_checks import check_suits_ppo
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import reference_to
from c4ppo.support.ranks import Ranks, local_rank
from c4ppo.support.seeding import derive_seed, globally_seeded
from c4ppo.support.storage import StateDict
from c4ppo.training.config import Config
from c4ppo.training.own_parts import OwnParts

TEACHER = "the teacher"
"""Its name among a run's players."""


def new_games(config: Config, ranks: Ranks, updates: int, stored: Game | None = None) -> Env:
    device = f"cuda:{local_rank()}" if config.cuda and torch.cuda.is_available() else "cpu"
    return make_env(
        resumed_game(config.game, stored) if stored else config.game,
        config.num_envs,
        backend=config.backend,
        seed=derive_seed(config.seed, "games", ranks.rank, updates),
        device=device,
        opening_moves=config.opening_moves or 0,
        illegal_moves=config.illegal_moves,
    )


def new_agent(config: Config, env: Env) -> Agent:
    if (own := config.own_network) is None:
        agent = Agent(env.game, config.network)
    else:
        agent = Agent(env.game, build_network(own, env.game))
        agent.network_source = reference_to(own)
        # One pass gives lazy layers their sizes, and shows a wrong shape before any work is done.
        agent.infer(agent.compute_features(env.observe()[:2].to(agent.device)), env.legal()[:2])
    if config.weights_init:
        initialize(agent.network, config.weights_init, roles_in(agent).hidden)
    if name := config.initial_weights:
        source = load_network(name, own, "initial_weights")
        source.check_plays(agent.game)
        if source.network_name != agent.network_name:
            raise InputError(f"initial_weights {name} need network = {source.network_name}")
        if own is None and getattr(source.network, "options", None):
            agent.network = source.frozen().network.requires_grad_()
        # Under other rules, a network may have more weights, which keep their first values.
        agent.load_state_dict(source.state_dict(), strict=False)
    if own is not None:  # or the run's files would turn out useless only when they are opened
        check_suits_ppo(agent)
        Agent.from_tree(agent.to_tree(), own)
    return agent.to(env.device)


def weights_for_a_round(config: Config, env: Env, league: League) -> StateDict:
    """What a round of PSRO starts from: new weights, or the run's `initial_weights` again."""
    if config.initial_weights:  # the archive has them, and their file may have changed
        return require_agent(league.archive[snapshot_name(0)]).network.state_dict()
    with globally_seeded(derive_seed(config.seed, "weights", league.reviews)):
        return new_agent(config, env).network.state_dict()


def as_learner(agent: Agent, parts: OwnParts) -> Learner:
    config = parts.config
    return Learner(
        agent,
        compiled=config.compile,
        in_bfloat16=config.precision == "bfloat16",
        central_critic=config.central_critic,
        extra_loss=parts.extra_loss,
    )


def fixed_player(config: Config, given: str | Player) -> Player:
    if given == "random" and given not in (*config.opponents, *config.reference_players):
        return built_in_player("random")
    if isinstance(given, str):
        with _naming_opponents_networks():
            return load_player(given, config.own_network)
    return own_player(given.frozen() if isinstance(given, Agent) else given)


def teaches_itself(config: Config) -> bool:
    return isinstance(config.teacher, str) and names_own_search(config.teacher)


def new_teacher(config: Config, agent: Agent) -> Player | None:
    if config.teacher is None:
        return None
    is_own = teaches_itself(config)
    teacher = (
        own_search(str(config.teacher), agent) if is_own else fixed_player(config, config.teacher)
    )
    refuse_mixture(teacher, "teacher")
    # A first question shows at once if it can't play this game.
    ask(teacher, Turn.of(make_env(agent.game, seed=0, opening_moves=agent.game.max_moves // 2)))
    return teacher


def stored_teacher(checkpoint: StateDict, parts: OwnParts) -> Player | None:
    if not (stored := checkpoint["teacher"]):
        return new_teacher(parts.config, parts.agent)
    if stored["is_own_code"]:
        return parts.players[TEACHER]
    # An agent that is passed again lends only its network. The stored weights stay.
    lender = agent_of(parts.players[TEACHER]) if TEACHER in parts.players else None
    with _naming_opponents_networks():
        return player_from_tree(stored, lender.network if lender else parts.config.own_network)


def needs_own_code(player: Player) -> bool:
    has_own_network = any(agent.network_name == OWN_NETWORK for agent in agents_of(player))
    return has_own_network or not is_built_in(player)


def players_with_code(checkpoint: StateDict, config: Config) -> dict[str, Player]:
    """The fixed players that bring code: a user's functions, and agents that were passed again."""
    stored = checkpoint["league"]["archive"]["players"] | {TEACHER: checkpoint["teacher"]}
    given: StateDict = config.fixed_players | (
        {TEACHER: config.teacher} if checkpoint["teacher"] else {}
    )
    if lacking := given.keys() - stored.keys():
        raise InputError(f"the checkpoint is damaged: its archive lacks {min(lacking)}")
    passed = {
        name: own_player(player)
        for name, player in given.items()
        if stored[name]["is_own_code"] or not isinstance(player, str)
    }
    return {name: player for name, player in passed.items() if needs_own_code(player)}


def kind_of_league(config: Config) -> type[League]:
    return PsroLeague if config.psro else League


def load_league(tree: StateDict, env: Env, parts: OwnParts) -> League:
    config, network = parts.config, parts.config.own_network
    with _naming_opponents_networks():
        players = {name: player for name, player in parts.players.items() if name != TEACHER}
        kind = kind_of_league(config)
        league = kind.from_tree(tree, config, config.seed, env.game, network, players)
    league.rules = parts.rules
    return league


@contextmanager
def _naming_opponents_networks() -> Iterator[None]:
    """The usual advice, to add `--network`, would change the learner's network here."""
    try:
        yield
    except MissingNetworkError:
        raise InputError(
            "an opponent or the teacher has a network of your own that is not the learner's: pass "
            "it from Python, as in opponents=[Agent.load(path, network)]"
        ) from None
