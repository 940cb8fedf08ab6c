"""A user's own network: building it, and finding the one that stored weights need."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from c4ppo.agents.copying import deep_copy
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import UNKNOWN_FILE, load_code, name_of, running
from c4ppo.support.shell import pasteable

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
            return deep_copy(maker)
        module = _call(maker, game)
    if not isinstance(module, nn.Module):
        raise InputError(
            f"the network {name} must make a torch module, not {type(module).__name__}"
        )
    return module


def check_can_run(module: nn.Module) -> None:
    if _has_forward(module):
        return
    children, name = dict(module.named_children()), type(module).__name__
    if not {"actor", "critic"} <= children.keys():
        raise InputError(f"{name} needs a forward method, or else an actor and a critic")
    if len(children) > 2:
        if not hasattr(module, "get_action_and_value"):
            raise InputError(f"{name} needs a forward method, or else get_action_and_value")
        _arguments_of_own_method(module)


def run_module(module: Any, features: Tensor, actions: int) -> Any:
    """`forward`, or what stands for it in an `Agent` class in CleanRL's style."""
    if _has_forward(module):
        return module(features)
    if len(list(module.children())) == 2:
        return module.actor(features), module.critic(features)
    # Only its own method knows what comes before the two heads, and that returns no logits.
    found: dict[nn.Module, Tensor] = {}
    with ExitStack() as hooks:
        for head in (module.actor, module.critic):
            hooks.enter_context(
                head.register_forward_hook(lambda h, _, out: found.update({h: out}))
            )
        call_own_method(module, features, actions)
    return found[module.actor], found[module.critic]


def call_own_method(module: Any, features: Tensor, actions: int) -> Any:
    """`get_action_and_value` for the first action, with all allowed: `Agent` does the masking."""
    rows = features.shape[0]
    offered = {
        "action": features.new_zeros(rows, dtype=torch.long),
        "mask": features.new_ones(rows, actions, dtype=torch.bool),
    }
    given = {name: offered[kind] for name, kind in _arguments_of_own_method(module).items()}
    return module.get_action_and_value(features, **given)


def _arguments_of_own_method(module: Any) -> dict[str, str]:
    """Which of the parameters after the observation take the `action`, and which the `mask`."""
    kinds = {}
    for parameter in list(inspect.signature(module.get_action_and_value).parameters.values())[1:]:
        name = parameter.name.lower()
        if any(word in name for word in ("mask", "legal", "valid", "avail")):
            kinds[parameter.name] = "mask"
        elif name in ("a", "act", "acts") or "action" in name:
            kinds[parameter.name] = "action"
        elif parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL:
            raise InputError(
                f"{type(module).__name__}.get_action_and_value needs {parameter.name}, but gets "
                "only an observation, an action and a mask: add a forward method"
            )
    return kinds


def is_in_cleanrl_style(module: nn.Module) -> bool:
    return not _has_forward(module) and hasattr(module, "get_action_and_value")


def _has_forward(module: nn.Module) -> bool:
    return type(module).forward is not nn.Module.forward or "forward" in vars(module)


def _call(maker: Callable[..., Any], game: Game) -> Any:
    parameters = inspect.signature(maker).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    needed = [p.name for p in named if p.default is p.empty]
    if not needed:
        return maker(game=game) if named and named[0].name == "game" else maker()
    try:
        return maker(game)
    except (TypeError, AttributeError) as error:
        if needed in (["game"], ["env"], ["envs"]):
            raise
        raise InputError(
            f"the network {name_of(maker)} needs {' and '.join(needed)}, but is given only the "
            f"game ({error}): add default values, or name a function that makes the network"
        ) from error


def networks_for(recorded: str | None, offered: Networks) -> list[NetworkLike]:
    """The offered networks, with the likeliest for this `recorded` reference first."""
    choices: list[Any] = list(offered) if isinstance(offered, list | tuple) else [offered]
    return sorted(
        (network for network in choices if network is not None),
        key=lambda network: (network != recorded, name_of(network) != name_of(recorded)),
    )


def network_by_name(recorded: str | None, offered: Networks) -> NetworkLike:
    """The offered network that has the `recorded` name, or else the only one. It loads nothing."""
    choices: list[Any] = networks_for(recorded, offered)
    if len(choices) > 1 and recorded:
        same = [network for network in choices if network == recorded]
        choices = same or [network for network in choices if name_of(network) == name_of(recorded)]
    if len(choices) != 1:
        raise missing_network(recorded)
    [chosen] = choices
    # Two classes may have weights of the same shapes, and then nothing else would tell.
    if recorded and not isinstance(chosen, nn.Module) and name_of(chosen) != name_of(recorded):
        warnings.warn(
            f"weights that were saved from {name_of(recorded)} are loaded into "
            f"{name_of(chosen)}: if that is another network, give both",
            stacklevel=1,
        )
    return chosen


def missing_network(recorded: str | None) -> MissingNetworkError:
    reference = recorded or f"{UNKNOWN_FILE}:NAME"
    return MissingNetworkError(
        f"these weights are for a network of your own, and files hold no code: add --network "
        f"{pasteable(reference)} or, from Python, network={name_of(reference)}"
    )
