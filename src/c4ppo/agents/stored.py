"""An agent as data, and back again.

A file holds no code. So unless a network is exactly a built-in one, its answers on a few positions
are stored with its weights, and only a network that repeats them can take those weights.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn

from c4ppo.agents.built_in import is_exactly_built_in
from c4ppo.agents.networks import built_in_network
from c4ppo.agents.own_networks import (
    OWN_NETWORK,
    MissingNetworkError,
    NetworkLike,
    Networks,
    build_network,
    missing_network,
    network_by_name,
    networks_for,
)
from c4ppo.agents.planes import BYTE_PLANES
from c4ppo.agents.proof import Proof
from c4ppo.envs.samples import sample_positions
from c4ppo.games.game import Game
from c4ppo.games.stored import stored_game
from c4ppo.support.answers import are_alike
from c4ppo.support.errors import DivergedError, InputError
from c4ppo.support.own_code import reference_to
from c4ppo.support.seeding import globally_seeded
from c4ppo.support.storage import StateDict

_ROUNDING_ON_ONE_CPU = 1e-4


class Storable(Protocol):
    """What this module needs of an `Agent`."""

    game: Game
    network: nn.Module
    payoff_scale: float
    network_name: str
    network_source: str | None

    @property
    def proof(self) -> Proof | None: ...

    @proof.setter
    def proof(self, proof: Proof | None) -> None: ...

    @property
    def title(self) -> str: ...

    def frozen(self) -> Any: ...


AnAgent = TypeVar("AnAgent", bound=Storable)
NewAgent = Callable[[Game, nn.Module], AnAgent]


def agent_to_tree(agent: Storable) -> StateDict:
    network, probe = agent.network, None
    finite = all(weight.isfinite().all() for weight in network.parameters())
    if not finite or any(b.isnan().any() for b in network.buffers()):  # a mask may have inf
        raise DivergedError("the weights are not finite, so they were not saved")
    if agent.network_source or not is_exactly_built_in(agent):
        obs, mask = sample_positions(agent.game)
        probe = {"obs": obs, "mask": mask, "answers": answers_of(agent, obs, mask)}
    return {
        "game": agent.game.to_tree(),
        "payoff_scale": agent.payoff_scale,
        "network": agent.network_name,
        "network_source": agent.network_source,
        "options": {} if agent.network_source else getattr(network, "options", {}),
        "weights": network.state_dict(),
        "probe": probe,
        "byte_planes": bool(vars(network).get(BYTE_PLANES)),
        "proof": proof.to_tree() if (proof := agent.proof) else None,
    }


@torch.no_grad()
def answers_of(agent: Storable, obs: Tensor, action_mask: Tensor, seed: int = 0) -> Tensor:
    """Each row's log-probabilities and then its value, by a copy, on a CPU and in float32."""
    with globally_seeded(seed):
        prediction = agent.frozen().cpu().float().predict(obs.clone(), action_mask)
    return torch.cat([prediction.log_probs, prediction.values[:, None]], 1)


def what_else_decides(agent: Storable) -> str | None:
    """`chance` or `batch`, if a user's network does not answer by the position alone."""
    if not agent.network_source:
        return None
    obs, mask = sample_positions(agent.game)
    mask, half = torch.ones_like(mask), len(obs) // 2
    answers = answers_of(agent, obs, mask)

    def differ(again: Tensor) -> bool:
        gaps = (again - answers[: len(again)]).abs()
        return bool((gaps > _ROUNDING_ON_ONE_CPU * (1 + answers.abs().max())).any())

    if differ(answers_of(agent, obs, mask, seed=1)):
        return "chance"
    return "batch" if differ(answers_of(agent, obs[:half], mask[:half])) else None


def agent_from_tree(kind: NewAgent[AnAgent], tree: StateDict, offered: Networks) -> AnAgent:
    """If the network is not a built-in one, a new one is made from one of those `offered`."""
    source, is_own = tree["network_source"], tree["network"] == OWN_NETWORK
    makers: list[NetworkLike | None] = [] if is_own else [None]
    if tree["probe"]:
        makers += networks_for(source, offered)
    elif is_own:
        makers.append(network_by_name(source, offered))
    failures = []
    for maker in makers:
        try:
            with torch.random.fork_rng(devices=[]):  # loading must not move the global generator
                return with_weights(_made_by(maker, kind, tree), tree)
        except InputError as failure:
            failures.append(failure)
    if is_own or not tree["probe"]:
        raise failures[0] if failures else missing_network(source)
    raise MissingNetworkError(
        f"these weights are from a {tree['network']} network that was changed, and files hold "
        "no code: pass one with the same changes, as in Agent.load(path, network)"
    )


def with_weights(agent: AnAgent, tree: StateDict) -> AnAgent:
    try:
        agent.network.load_state_dict(tree["weights"])
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()
        raise InputError(f"the weights do not fit {agent.title}: {detail}") from None
    agent.payoff_scale = tree.get("payoff_scale", agent.game.payoff_scale)  # from version 5
    if probe := tree["probe"]:
        if tree.get("byte_planes", True):  # before version 5, any network may have had them
            _keep_byte_planes_if_needed(agent, probe)
        if not _repeats(agent, probe):
            raise InputError(
                f"{agent.title} does not repeat the answers that were saved with these weights, "
                f"by {tree['network_source'] or tree['network']}: it is another network, or "
                "its code has changed, or it has state that is not in its state_dict"
            )
    if proof := tree.get("proof"):
        agent.proof = Proof(**proof)
    return agent


def _repeats(agent: Storable, probe: StateDict) -> bool:
    return are_alike([probe["answers"]], [answers_of(agent, probe["obs"], probe["mask"])])


def _keep_byte_planes_if_needed(agent: Storable, probe: StateDict) -> None:
    with suppress(RuntimeError, InputError):  # as from `|` between floats
        if _repeats(agent, probe):
            return
    vars(agent.network)[BYTE_PLANES] = True
    if _repeats(agent, probe):
        warnings.warn(
            f"{agent.title} was trained with planes as bytes, in which 0 - 1 is 255, and keeps "
            "them. A new run gets floats",
            stacklevel=1,
        )
    else:
        del vars(agent.network)[BYTE_PLANES]


def _made_by(maker: NetworkLike | None, kind: NewAgent[AnAgent], tree: StateDict) -> AnAgent:
    """With no `maker`, the built-in network that the tree names. That never loads code."""
    game = stored_game(tree["game"])
    if maker is not None:
        agent = kind(game, build_network(maker, game))
        agent.network_source = reference_to(maker)
        return agent
    agent = kind(game, built_in_network(game, tree["network"], **tree["options"]))
    agent.network_name, agent.network_source = tree["network"], None
    return agent
