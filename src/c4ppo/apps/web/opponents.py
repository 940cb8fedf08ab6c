"""Whom the page offers to play against, and at what strengths."""

from enum import StrEnum
from functools import lru_cache, partial
from pathlib import Path

from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import Networks
from c4ppo.agents.players.grammar import agent_of, as_player, player_name
from c4ppo.agents.players.player import Player, ask, uniform_over
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.agents.weights_files import ARCHIVE_FILE
from c4ppo.envs.turn import Turn
from c4ppo.league.archive import Archive
from c4ppo.support.files import printable, user_path

GENTLE_SLIPS = 0.42
"""The share of its moves that are random. A player who only takes wins and blocks fours then wins
about half of its games against `pretrained`."""


class Strength(StrEnum):
    GENTLE = "gentle"
    NORMAL = "normal"
    STRONG = "strong"
    STRONGEST = "strongest"


_STRONG_SIMULATIONS, _STRONGEST_SECONDS = 100, 0.7


def offered(name: str, player: Player, network: Networks = None) -> dict[str, Player]:
    """The player itself and, if it is a run, its snapshots from the newest back."""
    opponents = {printable(name): player}
    is_built_in = name == Path(name).name != player_name(Path(name))
    if not is_built_in and (user_path(name) / ARCHIVE_FILE).is_file():
        archive = Archive.load(name, network)
        ratings = archive.rating.stats
        for snapshot in reversed(archive.snapshots):
            opponents[f"{snapshot}, rated {ratings[snapshot]}"] = as_player(archive[snapshot])
    return opponents


def at_strength(player: Player, strength: Strength) -> Player:
    """A player without a network has only one."""
    agent = agent_of(player)
    if agent is None or strength == Strength.NORMAL:
        return player
    if strength == Strength.GENTLE:
        return partial(_gently, NetworkPlayer(agent, sample=True))
    return (
        SearchPlayer(agent, _STRONG_SIMULATIONS) if strength == Strength.STRONG else _timed(agent)
    )


def _gently(player: Player, turn: Turn) -> Tensor:
    return ask(player, turn)[0].lerp(uniform_over(turn.action_mask), GENTLE_SLIPS)


@lru_cache(maxsize=1)
def _timed(agent: Agent) -> Player:
    """The same player for each request, so that it keeps its tree."""
    return SearchPlayer(agent, None, _STRONGEST_SECONDS)
