"""A user's own network: building it, and finding the one that stored weights need."""

import copy
import inspect
import shlex
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from torch import nn

from c4ppo.envs.game import Game
from c4ppo.errors import InputError
from c4ppo.own_code import UNKNOWN_FILE, load_code, name_of, running

OWN_NETWORK = "own"
"""The `network_name` of every network that is not built in."""

NetworkLike: TypeAlias = str | nn.Module | Callable[..., nn.Module]
"""A module, a class or function that makes one, or `FILE.py:NAME` of such."""
Networks: TypeAlias = NetworkLike | Sequence[NetworkLike] | None
"""What a user offers for the weights that need a network of their own."""


class MissingNetworkError(InputError):
    """Stored weights need a network that the user has not passed."""


def build_network(network: NetworkLike, game: Game) -> nn.Module:
    """A new module. A class or function is given the game if it needs an argument or has `game`."""
    maker, name = load_code(network), name_of(network)
    if not callable(maker):
        raise InputError(
            f"a network is a name, a module, or a function that makes one, not {maker!r:.60}"
        )
    with running(f"the network {name}"):
        if isinstance(maker, nn.Module):
            return copy.deepcopy(maker)
        first = next(iter(inspect.signature(maker).parameters.values()), None)
        is_named = first and first.kind in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD)
        takes_game = first and is_named and (first.default is first.empty or first.name == "game")
        module = maker(game) if takes_game else maker()
    if not isinstance(module, nn.Module):
        raise InputError(
            f"the network {name} must make a torch module, not {type(module).__name__}"
        )
    return module


def network_for(recorded: str | None, offered: Networks) -> NetworkLike:
    """The offered network that weights with this `recorded` reference need. It loads nothing."""
    choices: list[Any] = list(offered) if isinstance(offered, list | tuple) else [offered]
    choices = [network for network in choices if network is not None]
    if len(choices) > 1 and recorded:
        same = [network for network in choices if network == recorded]
        choices = same or [network for network in choices if name_of(network) == name_of(recorded)]
    if len(choices) == 1:
        [chosen] = choices
        # Two classes may have weights of the same shapes, and then nothing else would tell.
        if recorded and not isinstance(chosen, nn.Module) and name_of(chosen) != name_of(recorded):
            warnings.warn(
                f"weights that were saved from {name_of(recorded)} are loaded into "
                f"{name_of(chosen)}: if that is another network, give both",
                stacklevel=1,
            )
        return chosen
    reference = recorded or f"{UNKNOWN_FILE}:NAME"
    raise MissingNetworkError(
        f"these weights are for a network of your own, and files hold no code: add --network "
        f"{shlex.quote(reference)} or, from Python, network={name_of(reference)}"
    )
