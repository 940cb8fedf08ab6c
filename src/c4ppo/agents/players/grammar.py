"""Players by name: the `PLAYER` of the commands, and how an archive stores one."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import Networks
from c4ppo.agents.players import search
from c4ppo.agents.players.kaggle import load_bot, names_bot
from c4ppo.agents.players.mixture import Mixture, members_of, refuse_mixture
from c4ppo.agents.players.openspiel_policy import OpenSpielPlayer, is_openspiel_policy
from c4ppo.agents.players.player import Bot, Player
from c4ppo.agents.players.reference import (
    MAX_DEPTH,
    MAX_PLAYOUTS,
    GreedyPlayer,
    MctsPlayer,
    MinimaxPlayer,
    PerfectPlayer,
)
from c4ppo.agents.players.simple import AbsentPlayer, NetworkPlayer, RandomPlayer
from c4ppo.agents.weights_files import (
    ARCHIVE_FILE,
    PRETRAINED,
    WEIGHTS_FILE,
    archived_player,
    pretrained_weights,
    refuse_if_ambiguous,
    stands_for_mixture,
)
from c4ppo.ratings.mixtures import stored_mixture
from c4ppo.support.errors import InputError, suggestion
from c4ppo.support.files import locate, user_path
from c4ppo.support.own_code import is_class, is_reference, load_code, name_of, running
from c4ppo.support.settings import whole
from c4ppo.support.storage import StateDict, load_tree

GRAMMAR = (
    "random, greedy, minimax:DEPTH, mcts:SIMULATIONS, perfect, pretrained, a run folder, "
    "RUN@NAME, mix:RUN, a weights file, sample:PLAYER, search:SIMULATIONS:PLAYER, "
    "search:0.5s:PLAYER, kaggle:FILE.py or FILE.py:NAME"
)
PlayerLike = Player | Agent | str | PathLike[str]
_NAMED: dict[str, Player] = {
    str(player): player for player in (RandomPlayer(), GreedyPlayer(), PerfectPlayer())
}
_RESERVED_WORDS = (*_NAMED, PRETRAINED, "minimax", "mcts", "sample", "search")
_MIX = "mix:"
_BUILT_IN = (
    *(type(player) for player in _NAMED.values()),
    *(MinimaxPlayer, MctsPlayer, NetworkPlayer, search.SearchPlayer),
)


def load_player(name: PlayerLike, network: Networks = None) -> Player:
    """The player that a command would use for this `PLAYER`, such as `search:600:runs/first`.

    Args:
        name: As on the command line.
        network: For weights of a network of your own: its class, or a list of several.
    """
    if not isinstance(name, str | PathLike):
        return as_player(name)
    text = player_name(name)
    if isinstance(name, str) and names_code(text):
        return own_player(text)
    _check_names_one_thing(text)
    return _parse(text, lambda path: _from_disk(path, network))


def built_in_player(name: str) -> Player:
    """A player that c4ppo itself asks for, whatever the working folder holds."""
    return _parse(name, _NAMED.__getitem__)


def load_network(name: str, network: Networks, who: str) -> Agent:
    """The agent of a `PLAYER` that must have one."""
    _check_names_one_thing(name)
    return _network(name, lambda path: _from_disk(path, network), who, any_player=True)


def with_search(
    agent: PlayerLike, simulations: int | None = None, *, seconds: float | None = None
) -> Player:
    """A player that looks ahead with an agent's network. `analyze` shows what it finds.

    Args:
        agent: An agent, or the name of one.
        simulations: How many for each move: by default 600. A position always gets the same move.
        seconds: Think for this long in their place, and keep the tree from move to move.
    """
    if not (found := agent_of(as_player(agent))):
        raise InputError(f"search needs an Agent, not {agent!r:.60}")
    if seconds is None:
        count = whole("simulations", 600 if simulations is None else simulations, 1)
        if count > search.MAX_SIMULATIONS:
            raise InputError(f"simulations must be at most {search.MAX_SIMULATIONS:,}, not {count}")
        return search.SearchPlayer(found, count)
    if simulations is not None:
        raise InputError("give simulations or seconds, not both")
    if not (isinstance(seconds, int | float) and 0.001 <= seconds <= search.MAX_SECONDS):
        raise InputError(f"a search takes 0.001 to {search.MAX_SECONDS:,} seconds, not {seconds!r}")
    return search.SearchPlayer(found, None, float(seconds))


def names_own_search(name: str) -> bool:
    return bool(re.fullmatch(r"search:[^:]*:self", name, re.IGNORECASE))


def own_search(name: str, learner: Agent) -> Player:
    """The teacher `search:N:self`. It follows the learner's weights."""
    return _parse(name, lambda _: NetworkPlayer(learner))


def own_player(code: str | Player) -> Player:
    """A user's function, a new instance of their class, or their Kaggle bot."""
    if isinstance(code, str) and names_bot(code):
        return load_bot(code)
    player = load_code(code)
    with running(f"the player {name_of(code)}"):
        return as_player(player() if is_class(player) else player, sample=True)


def player_name(name_or_path: str | PathLike[str]) -> str:
    """A name as it is, or a path spelled so that it is not taken for a built-in player."""
    text = str(name_or_path)
    return f"./{text}" if _is_reserved(text) and isinstance(name_or_path, PathLike) else text


def label_of(player: PlayerLike) -> str:
    """A short name for a player in a table or an archive. It need not be unique."""
    if isinstance(player, str | PathLike):
        return player_name(player)
    if isinstance(player, Agent):
        return "agent"
    if isinstance(player, OpenSpielPlayer):
        return name_of(player.policy)
    return str(player) if is_built_in(player) or isinstance(player, Bot) else name_of(player)


def unique_labels(players: Iterable[PlayerLike]) -> list[str]:
    """Each player's label, with a number after one that has come before."""
    labels = [label_of(player) for player in players]
    repeats = [labels[:index].count(label) for index, label in enumerate(labels)]
    return [f"{label}-{n + 1}" if n else label for label, n in zip(labels, repeats, strict=True)]


def as_player(player: PlayerLike, *, sample: bool = False) -> Player:
    """Load a name, or wrap an agent, which plays its top move unless `sample` is set."""
    if isinstance(player, Agent):
        return NetworkPlayer(player, sample)
    if isinstance(player, str | PathLike):
        return load_player(player)
    if is_openspiel_policy(player):
        return OpenSpielPlayer(player)
    if isinstance(player, Mixture) and None in player.players:
        raise InputError("a Lineup with None, which is self-play, is for rollout and is no player")
    if not callable(player) or isinstance(player, type):
        raise InputError(f"{player!r} is not a player: pass an Agent, a name or a function")
    return player


def agent_of(player: Player) -> Agent | None:
    return player.agent if isinstance(player, NetworkPlayer | search.SearchPlayer) else None


def agents_of(player: Player) -> list[Agent]:
    """All the networks that it plays with. A mixture has several."""
    return [agent for member in members_of(player)[0] if (agent := agent_of(member))]


def without_stored_moves(player: Player) -> Player:
    if isinstance(player, NetworkPlayer | search.SearchPlayer) and player.agent.proof:
        return replace(player, agent=player.agent.without_stored_moves())
    return player


def is_built_in(player: object) -> bool:
    if isinstance(player, Mixture):
        return all(map(is_built_in, player.players))
    return isinstance(player, _BUILT_IN)


def may_name_code(name: object) -> bool:
    """Whether a `PLAYER` has the form of a user's function or bot, which loading would run."""
    return is_reference(name) or names_bot(name)


def player_to_tree(player: Player) -> StateDict:
    """A player as data. Of a user's function, only its name is kept."""
    if not is_built_in(player):
        reference = player.reference if isinstance(player, AbsentPlayer) else label_of(player)
        return {"player": reference, "agent": None, "is_own_code": True}
    agent = agent_of(player)
    tree = {
        "player": str(player),
        "agent": agent.to_tree() if agent else None,
        "is_own_code": False,
    }
    if isinstance(player, Mixture):
        return tree | {"members": [*map(player_to_tree, player.players)], "weights": player.weights}
    return tree


def player_from_tree(tree: StateDict, network: Networks = None) -> Player:
    if tree["is_own_code"]:
        return AbsentPlayer(tree["player"])
    if "members" in tree:
        mixture = Mixture([player_from_tree(m, network) for m in tree["members"]], tree["weights"])
        mixture.weights = tree["weights"]  # to the last bit, for an exact resume
        return mixture
    return _parse(
        tree["player"], lambda _: NetworkPlayer(Agent.from_tree(tree["agent"], network).frozen())
    )


def _is_reserved(text: str) -> bool:
    return text.partition(":")[0].lower() in _RESERVED_WORDS or text.lower().startswith(_MIX)


def _check_names_one_thing(text: str) -> None:
    while _is_reserved(text):
        refuse_if_ambiguous(text)
        text = re.sub(r"sample:|search:[^:]*:|.*", "", text, count=1, flags=re.IGNORECASE)


def names_code(text: str) -> bool:
    if not may_name_code(text) or _is_reserved(text) or user_path(text).exists():
        return False
    return not archived_player(text)


def _parse(text: str, find: Callable[[str], Player]) -> Player:
    word, colon, rest = text.partition(":")
    match word.lower():
        case "minimax":
            return MinimaxPlayer(_number(rest, "minimax:DEPTH", 1, MAX_DEPTH))
        case "mcts":
            return MctsPlayer(_number(rest, "mcts:SIMULATIONS", 2, MAX_PLAYOUTS))
        case "sample" if colon:
            return NetworkPlayer(_network(rest, find, "sample"), sample=True)
        case "search" if colon:
            count, _, inner = rest.partition(":")
            if timed := re.fullmatch(r"(\d+\.?\d*|\.\d+)(m?)s", count, re.IGNORECASE):
                seconds = float(timed[1]) / (1000 if timed[2] else 1)
                return with_search(_network(inner, find, "search"), seconds=seconds)
            simulations = _number(count, "search:SIMULATIONS:PLAYER", 1, search.MAX_SIMULATIONS)
            return search.SearchPlayer(_network(inner, find, "search"), simulations)
        case "pretrained" if not colon:
            return NetworkPlayer(Agent.from_tree(pretrained_weights()).frozen())
    return _NAMED.get(text.lower()) or find(text)


def _number(text: str, form: str, lowest: int, highest: int) -> int:
    if not (text.isdecimal() and len(text) < 10 and lowest <= int(text) <= highest):
        timed = ", or a time such as 0.5s" if form.startswith("search") else ""
        raise InputError(f"{form} needs a number from {lowest} to {highest:,}{timed}, not {text!r}")
    return int(text)


def _network(text: str, find: Callable[[str], Player], who: str, any_player: bool = False) -> Agent:
    player = _parse(text, find) if text else None
    refuse_mixture(player, who)
    agent = agent_of(player) if player else None
    if not agent or not (any_player or isinstance(player, NetworkPlayer)):
        raise InputError(f"{who} needs a network, such as a run folder, not {text!r}")
    return agent


def _from_disk(text: str, network: Networks) -> Player:
    if text.lower().startswith(_MIX):
        return _archived_mixture(text[len(_MIX) :], network, is_runs_own=False)
    if text and user_path(text).exists():
        weights = load_tree(locate(text, WEIGHTS_FILE), "weights")
        if stands_for_mixture(text, weights):
            return _archived_mixture(text, network, is_runs_own=True)
        return NetworkPlayer(Agent.from_tree(weights, network).frozen())
    if stored := archived_player(text):
        return player_from_tree(stored, network)
    hint = suggestion(text, [*_NAMED, PRETRAINED])
    raise InputError(f"no player or file {text!r}{hint}: use {GRAMMAR}")


def _archived_mixture(run: str, network: Networks, *, is_runs_own: bool) -> Mixture:
    if not run:
        raise InputError("mix: needs a run folder, as in mix:runs/first")
    archive = load_tree(locate(run, ARCHIVE_FILE), "archive")
    weights = stored_mixture(archive, is_runs_own=is_runs_own)
    members = [player_from_tree(archive["players"][name], network) for name in weights]
    return Mixture(members, list(weights.values()))
