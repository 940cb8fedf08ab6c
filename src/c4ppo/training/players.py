"""A run's fixed players and its teacher: from its settings, or from its checkpoint."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import OWN_NETWORK, MissingNetworkError
from c4ppo.agents.players.grammar import (
    agent_of,
    agents_of,
    built_in_player,
    is_built_in,
    load_player,
    names_own_search,
    own_player,
    own_search,
    player_from_tree,
)
from c4ppo.agents.players.mixture import refuse_mixture
from c4ppo.agents.players.player import Player, ask
from c4ppo.envs.make import make_env
from c4ppo.support.errors import InputError
from c4ppo.support.storage import StateDict
from c4ppo.training.config import Config

TEACHER = "the teacher"
"""Its name among a run's players."""


def fixed_player(config: Config, given: str | Player) -> Player:
    if given == "random" and given not in (*config.opponents, *config.reference_players):
        return built_in_player("random")
    if isinstance(given, str):
        with naming_opponents_networks():
            return load_player(given, config.own_network)
    return own_player(given.frozen() if isinstance(given, Agent) else given)


def teaches_itself(config: Config) -> bool:
    return isinstance(config.teacher, str) and names_own_search(config.teacher)


def new_teacher(config: Config, agent: Agent) -> Player | None:
    if config.teacher is None:
        return None
    if teaches_itself(config):
        teacher = own_search(str(config.teacher), agent)
    else:
        teacher = fixed_player(config, config.teacher)
    refuse_mixture(teacher, "teacher")
    # A first question shows at once if it can't play this game.
    ask(teacher, make_env(agent.game, seed=0, opening_moves=agent.game.max_moves // 2).turn())
    return teacher


def stored_teacher(
    stored: StateDict | None, config: Config, agent: Agent, passed: Player | None
) -> Player | None:
    """`passed` is the teacher as the user has given it again, if it needs their code."""
    if not stored:
        return new_teacher(config, agent)
    if stored["is_own_code"]:
        return passed
    # An agent that is passed again lends only its network. The stored weights stay.
    lender = agent_of(passed) if passed else None
    with naming_opponents_networks():
        return player_from_tree(stored, lender.network if lender else config.own_network)


def those_with_own_code(players: Mapping[str, Player]) -> dict[str, Player]:
    """A user's functions and bots, and the players with a network of theirs."""
    return {
        name: player
        for name, player in players.items()
        if not is_built_in(player) or any(a.network_name == OWN_NETWORK for a in agents_of(player))
    }


def passed_again(checkpoint: StateDict, config: Config) -> dict[str, Player]:
    """The players that the checkpoint alone can't bring back, since files hold no code."""
    stored, given = dict(checkpoint["league"]["archive"]["players"]), config.fixed_players
    if checkpoint["teacher"]:
        stored[TEACHER], given[TEACHER] = checkpoint["teacher"], config.teacher
    if lacking := given.keys() - stored.keys():
        raise InputError(f"the checkpoint is damaged: its archive lacks {min(lacking)}")
    return those_with_own_code(
        {
            name: own_player(player)
            for name, player in given.items()
            if stored[name]["is_own_code"] or not isinstance(player, str)
        }
    )


@contextmanager
def naming_opponents_networks() -> Iterator[None]:
    """The usual advice, to add `--network`, would change the learner's network here."""
    try:
        yield
    except MissingNetworkError:
        raise InputError(
            "an opponent or the teacher has a network of your own that is not the learner's: pass "
            "it from Python, as in opponents=[Agent.load(path, network)]"
        ) from None
