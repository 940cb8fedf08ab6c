"""Players by name: the `PLAYER` of the commands, and how an archive stores one."""

from collections.abc import Callable
from os import PathLike

from torch import nn

from c4ppo.agent.agent import PRETRAINED, Agent, warn_if_passed_over
from c4ppo.errors import InputError, suggestion
from c4ppo.files import user_path
from c4ppo.players import mcts, minimax, search
from c4ppo.players.player import Player
from c4ppo.players.simple import GreedyPlayer, NetworkPlayer, RandomPlayer
from c4ppo.players.solver import PerfectPlayer
from c4ppo.storage import Tree, load_tree

ARCHIVE_FILE = "archive.safetensors"
GRAMMAR = (
    "random, greedy, minimax:DEPTH, mcts:SIMULATIONS, perfect, pretrained, a run folder, "
    "RUN@NAME, a weights file, sample:PLAYER or search:SIMULATIONS:PLAYER"
)
PlayerLike = Player | Agent | str | PathLike[str]
_NAMED: dict[str, Player] = {
    str(player): player for player in (RandomPlayer(), GreedyPlayer(), PerfectPlayer())
}
_RESERVED_WORDS = (*_NAMED, PRETRAINED, "minimax", "mcts", "sample", "search")
_STORABLE = (
    *(type(player) for player in _NAMED.values()),
    *(minimax.MinimaxPlayer, mcts.MctsPlayer, NetworkPlayer, search.SearchPlayer),
)


def load_player(name: PlayerLike) -> Player:
    """The player that a command would use for this `PLAYER`, such as `search:600:runs/first`."""
    if not isinstance(name, str | PathLike):
        return as_player(name)
    player = _parse(player_name(name), _from_disk)
    if isinstance(name, str) and name.lower() in _NAMED:
        warn_if_passed_over(name)
    return player


def player_name(name_or_path: str | PathLike[str]) -> str:
    """A name as it is, or a path spelled so that it is not taken for a built-in player."""
    text = str(name_or_path)
    is_reserved = text.partition(":")[0].lower() in _RESERVED_WORDS
    return f"./{text}" if is_reserved and isinstance(name_or_path, PathLike) else text


def as_player(player: PlayerLike, *, sample: bool = False) -> Player:
    """Load a name, or wrap an agent, which plays its top move unless `sample` is set."""
    if isinstance(player, Agent):
        return NetworkPlayer(player, sample)
    if isinstance(player, str | PathLike):
        return load_player(player)
    if not callable(player) or isinstance(player, type):
        raise InputError(f"{player!r} is not a player: pass an Agent, a name or a function")
    return player


def agent_of(player: Player) -> Agent | None:
    return player.agent if isinstance(player, NetworkPlayer | search.SearchPlayer) else None


def player_to_tree(player: Player) -> Tree:
    if not isinstance(player, _STORABLE):
        raise InputError(f"{player!r} is code of your own, which can't be saved")
    agent = agent_of(player)
    return {"player": str(player), "agent": agent.to_tree() if agent else None}


def player_from_tree(tree: Tree, network: nn.Module | None = None) -> Player:
    return _parse(
        tree["player"], lambda _: NetworkPlayer(Agent.from_tree(tree["agent"], network).frozen())
    )


def _parse(text: str, find: Callable[[str], Player]) -> Player:
    word, colon, rest = text.partition(":")
    match word.lower():
        case "minimax":
            return minimax.MinimaxPlayer(_number(rest, "minimax:DEPTH", 1, minimax.MAX_DEPTH))
        case "mcts":  # OpenSpiel's bot spends its first simulation on the root
            return mcts.MctsPlayer(_number(rest, "mcts:SIMULATIONS", 2, mcts.MAX_SIMULATIONS))
        case "sample" if colon:
            return NetworkPlayer(_network(rest, find, "sample"), sample=True)
        case "search" if colon:
            count, _, inner = rest.partition(":")
            simulations = _number(count, "search:SIMULATIONS:PLAYER", 1, search.MAX_SIMULATIONS)
            return search.SearchPlayer(_network(inner, find, "search"), simulations)
        case "pretrained" if not colon:
            return NetworkPlayer(Agent.load(PRETRAINED).frozen())
    return _NAMED.get(text.lower()) or find(text)


def _number(text: str, form: str, lowest: int, highest: int) -> int:
    if not (text.isdecimal() and len(text) < 10 and lowest <= int(text) <= highest):
        raise InputError(f"{form} needs a number from {lowest} to {highest:,}, not {text!r}")
    return int(text)


def _network(text: str, find: Callable[[str], Player], outer: str) -> Agent:
    player = _parse(text, find) if text else None
    if not isinstance(player, NetworkPlayer):
        raise InputError(f"{outer} needs a network, such as a run folder, not {text!r}")
    return player.agent


def _from_disk(text: str) -> Player:
    if text and user_path(text).exists():
        return NetworkPlayer(Agent.load(user_path(text)).frozen())
    run, _, name = text.rpartition("@")
    if not run or not user_path(run).is_dir():
        hint = suggestion(text, [*_NAMED, PRETRAINED])
        raise InputError(f"no player or file {text!r}{hint}: use {GRAMMAR}")
    players = load_tree(user_path(run) / ARCHIVE_FILE, "archive")["players"]
    if name not in players:
        raise InputError(f"{run} has no archived policy {name!r}: it has {', '.join(players)}")
    return player_from_tree(players[name])
