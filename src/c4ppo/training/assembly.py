"""Putting a run's state together: from its settings, or from its checkpoint."""

from collections.abc import Callable

import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import as_player, is_built_in
from c4ppo.agents.players.player import Player
from c4ppo.envs.env import Env
from c4ppo.envs.make import make_env, resumed_game
from c4ppo.evaluation.opinions import check_may_look_ahead
from c4ppo.games.game import Game
from c4ppo.league.league import League
from c4ppo.league.psro import PsroLeague
from c4ppo.learning.learner import Learner, optimizer_for
from c4ppo.support.compile_time import now
from c4ppo.support.errors import InputError
from c4ppo.support.ranks import Ranks, local_rank
from c4ppo.support.seeding import derive_seed, globally_seeded
from c4ppo.support.storage import StateDict
from c4ppo.training import players
from c4ppo.training.actor import Actor
from c4ppo.training.clock import Clock
from c4ppo.training.components.choice import components_for
from c4ppo.training.config import Config
from c4ppo.training.new_agent import new_agent
from c4ppo.training.own_parts import OwnParts, say_which_players_vary
from c4ppo.training.probes.parts import check_game, check_parts, take_probes
from c4ppo.training.sharing import share_boards, start_workers
from c4ppo.training.state import TrainingState


def new_state(
    config: Config, ranks: Ranks, say: Callable[[], None] = lambda: None
) -> TrainingState:
    """`say` is called once the settings have worked, and before the first matches."""
    config.check_has_objective()
    env = _new_games(config, ranks, updates=0)
    workers = start_workers(config, env)
    with globally_seeded(derive_seed(config.seed, "weights")):
        learner, league = _as_learner(new_agent(config, env), config), _empty_league(config, env)
        fixed = {name: players.fixed_player(config, p) for name, p in config.fixed_players.items()}
        teacher = players.new_teacher(config, learner)
        everyone = fixed | ({players.TEACHER: teacher} if teacher else {})
        for player in everyone.values():
            check_may_look_ahead(player, env.game)
        say_which_players_vary(everyone)
        others = fixed if players.teaches_itself(config) else everyone
        parts = OwnParts(config, learner, league.archive, players.those_with_own_code(others))
        probes = take_probes(parts)  # before the first matches, which may change a player's state
        say()
        start = now()
        league.admit_founders(learner, fixed)
        clock = Clock(league_seconds=now() - start)
    share_boards(config, env, workers)
    state = _assembled(config, ranks, env, learner, league, parts, teacher)
    state.clock, state.probes = clock, probes
    return state


def stored_state(
    checkpoint: StateDict, config: Config, ranks: Ranks, *, check_code: bool = False
) -> TrainingState:
    """With `check_code`, a part of the user's that behaves differently now is refused."""
    probes, clock = checkpoint["probes"], Clock(**checkpoint["clock"])
    if check_code:
        check_game(config, probes)
    agent = Agent.from_tree(checkpoint["agent"], config.own_network)
    env = _new_games(config, ranks, clock.updates, agent.game)
    workers = start_workers(config, env)
    agent.game = env.game  # which has the rules
    agent.check_plays(env.game)
    agent.payoff_scale = max(agent.payoff_scale, env.game.payoff_scale)
    learner, league = _as_learner(agent.to(env.device), config), _empty_league(config, env)
    with globally_seeded(derive_seed(config.seed, "weights")):
        parts = OwnParts(config, learner, league.archive, players.passed_again(checkpoint, config))
    if check_code:
        check_parts(parts, probes)
        probes = probes or take_probes(parts)  # a checkpoint before version 4 has none
    parts.load_league(league, checkpoint["league"])
    passed = parts.players.get(players.TEACHER)
    teacher = players.stored_teacher(checkpoint["teacher"], config, learner, passed)
    share_boards(config, env, workers)
    state = _assembled(config, ranks, env, learner, league, parts, teacher)
    state.clock, state.run_id, state.probes = clock, checkpoint["run_id"], probes
    state.load_progress(checkpoint)
    return state


def _assembled(
    config: Config,
    ranks: Ranks,
    env: Env,
    learner: Learner,
    league: League,
    parts: OwnParts,
    teacher: Player | None,
) -> TrainingState:
    if config.central_critic and ranks.count > 1:
        raise InputError("central_critic needs one process: each rank numbers its own opponents")
    league.rules = parts.rules
    optimizer = optimizer_for(
        learner,
        config.learning_rate,
        muon=config.optimizer == "muon",
        value_lr=config.value_lr,
        more_weights=parts.weights_to_train(),
    )
    # A user's player or game may draw from the global generators, as their loss may.
    opponents = [as_player(league.archive[name]) for name in config.opponent_names]
    takes_turns = not (env.game.repeats and all(map(is_built_in, opponents)))
    actor = Actor(env, overlap=bool(config.overlap), takes_turns=takes_turns)
    components = [*components_for(config, env, learner, ranks), parts]
    state = TrainingState(
        config, ranks, env, actor, learner, optimizer, league, teacher, parts, components
    )
    state.place_opponents()
    return state


def _new_games(config: Config, ranks: Ranks, updates: int, stored: Game | None = None) -> Env:
    seed = derive_seed(config.seed, "games", ranks.rank, updates)
    with globally_seeded(seed):  # for a user's game that draws from the global generators
        env = make_env(
            resumed_game(config.game, stored) if stored else config.game,
            config.num_envs,
            backend=config.backend,
            seed=seed,
            device=f"cuda:{local_rank()}" if config.cuda and torch.cuda.is_available() else "cpu",
            opening_moves=config.opening_moves or 0,
            illegal_moves=config.illegal_moves,
        )
    env.openings.empty_share = config.empty_board_share
    if config.undecided_openings and (undecided := env.game.extras.undecided_openings):
        env.openings.make = undecided
    if config.undecided_openings or config.empty_board_share:
        env.openings.discard()
        env.reset()
    return env


def _as_learner(agent: Agent, config: Config) -> Learner:
    agent.network.eval()  # only the update runs in training mode
    return Learner(
        agent,
        compiled=config.compile,
        in_bfloat16=config.precision == "bfloat16",
        central_critic=config.central_critic,
    )


def _empty_league(config: Config, env: Env) -> League:
    kind = PsroLeague if config.psro else League
    return kind.empty(env.game, config, config.seed)
