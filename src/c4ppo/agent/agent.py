"""`Agent`: a network, the game it is for, and its weights file."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os import PathLike
from typing import Any, NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from c4ppo import devices
from c4ppo.agent import distribution
from c4ppo.agent.fused_lines import can_fuse, run_fused, runs_own_code
from c4ppo.agent.networks import NETWORKS, LinesNetwork, choose_network
from c4ppo.agent.own_networks import OWN_NETWORK, NetworkLike, Networks, build_network, network_for
from c4ppo.agent.weights_files import WEIGHTS_FILE, read_weights
from c4ppo.envs.env import Env
from c4ppo.envs.game import Game
from c4ppo.envs.make import GameLike, game_of
from c4ppo.envs.multi_discrete import joint_logits
from c4ppo.errors import DivergedError, InputError
from c4ppo.files import locate
from c4ppo.own_code import is_reference, name_of, reference_to, running
from c4ppo.rules.bitboard import Board
from c4ppo.storage import Tree, save_tree

_ROWS_AT_ONCE = 2048
"""On a CPU, far larger batches cost more a row: each layer's output is then fresh memory."""


class Prediction(NamedTuple):
    log_probs: Tensor
    """(batch, actions), with all the probability on legal moves."""
    values: Tensor
    """The mover's expected result, (batch,)."""
    raw_logits: Tensor


def _identity(obs: Tensor) -> Tensor:
    return obs


class Agent(nn.Module):
    """A policy and a value function for one game.

    Args:
        env: A batch of games, an AEC environment, or a game as `make_env` takes it.
        network: `lines`, `lines-large`, `mlp` or `resnet`; or your own, as a module, or as a class
            or function that makes one. The module is then the attribute `network`.
    """

    def __init__(self, env: GameLike, network: NetworkLike | None = None) -> None:
        super().__init__()
        self.game = game_of(env)
        self.network_source: str | None = None
        """Where a user's own network is defined, as `FILE.py:NAME`."""
        if network is None or (isinstance(network, str) and not is_reference(network)):
            self.network_name = choose_network(self.game, network)
            self.network = NETWORKS[self.network_name](self.game)
        else:
            module = (
                network if isinstance(network, nn.Module) else build_network(network, self.game)
            )
            if type(module).forward is nn.Module.forward and "forward" not in vars(module):
                raise InputError(f"{type(module).__name__} needs a forward method")
            self.network_name, self.network = OWN_NETWORK, module
            self.network_source = reference_to(network)
        if isinstance(env, Env):
            self.to(env.device)

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    @property
    def title(self) -> str:
        """How a message refers to the network."""
        return f"the network {name_of(self.network_source or self.network_name)}"

    @property
    def features(self) -> Callable[[Any], Tensor]:
        """The network's parameter-free first stage. Agents with equal ones share its result."""
        features = getattr(self.network, "features", _identity)
        # A layer that happens to be called `features` has to stay inside the gradient.
        return _identity if isinstance(features, nn.Module) else features

    def compute_features(self, positions: Tensor | Board) -> Tensor:
        """`features` of observations. Those of a `lines` network also take bitboards."""
        with self._naming_errors():
            return self.features(positions)

    def run_network(self, features: Tensor) -> Any:
        return self.network(features)

    def forward(self, features: Tensor, action_mask: Tensor) -> Prediction:
        whole = torch.is_grad_enabled() or torch.compiler.is_compiling()
        if whole or devices.on_accelerator(features) or len(features) <= _ROWS_AT_ONCE:
            return self._forward(features, action_mask)
        parts = map(self._forward, features.split(_ROWS_AT_ONCE), action_mask.split(_ROWS_AT_ONCE))
        return Prediction(*map(torch.cat, zip(*parts, strict=True)))

    def fusable_network(self) -> LinesNetwork | None:
        """The network, if the kernels of `c4ppo.fused` compute the same as this agent does."""
        is_ours = type(self).__module__.startswith("c4ppo.") and not runs_own_code(self)
        return self.network if is_ours and can_fuse(self.network) else None

    def forward_fused(self, features: Tensor, action_mask: Tensor) -> Prediction:
        """`forward`, by the fused kernels where they can stand in for it."""
        network = self.fusable_network()
        if not (network and network.reads(features)):
            return self(features, action_mask)
        logits, values = run_fused(network, features)
        return Prediction(distribution.masked_log_probs(logits, action_mask), values, logits)

    def _forward(self, features: Tensor, action_mask: Tensor) -> Prediction:
        if features.is_floating_point():  # the network may be in float64
            features = features.to(next(self.network.parameters(), features).dtype)
        with self._naming_errors():
            outputs = self.run_network(features)
        if not isinstance(outputs, tuple | list) or len(outputs) != 2:
            raise InputError(f"{self.title} must return two tensors: the logits and the values")
        logits, values = outputs
        if self.game.action_parts:
            logits = joint_logits(logits, self.game.action_parts)
        if not (isinstance(logits, Tensor) and isinstance(values, Tensor)):
            raise InputError(f"{self.title} must return two tensors: the logits and the values")
        if logits.shape != action_mask.shape or values.numel() != logits.shape[0]:
            raise InputError(
                f"{self.title} must return logits {tuple(action_mask.shape)} and one value a row, "
                f"not {tuple(logits.shape)} and {tuple(values.shape)}"
            )
        log_probs = distribution.masked_log_probs(logits, action_mask)
        return Prediction(log_probs, values.reshape(-1).float(), logits)

    def predict(self, obs: Tensor, action_mask: Tensor | None = None) -> Prediction:
        """The outputs for observations. On Connect Four a missing mask is read off the board."""
        if action_mask is None and self.game.rules:
            action_mask = (
                obs[:, -2 - self.game.num_actions : -2] > 0
            )  # the top row of the empty cells
        elif action_mask is None:
            action_mask = obs.new_ones(len(obs), self.game.num_actions, dtype=torch.bool)
        return self(self.compute_features(obs), action_mask)

    @torch.no_grad()
    def infer(self, features: Tensor, action_mask: Tensor) -> Prediction:
        """The outputs for playing: in eval mode, with no dropout and no change to statistics."""
        with self.in_eval_mode():
            return self.forward_fused(features.to(self.device), action_mask.to(self.device))

    @contextmanager
    def in_eval_mode(self) -> Iterator[None]:
        training = [module for module in self.network.modules() if module.training]
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True

    def get_value(self, obs: Tensor | ArrayLike) -> Tensor:
        """The mover's expected result: a scalar for one observation, (batch,) for a batch."""
        batch, shape = self._as_batch(obs)
        return self.predict(batch).values.view(shape)

    def get_action_and_value(
        self,
        obs: Tensor | ArrayLike,
        action: Tensor | ArrayLike | None = None,
        action_mask: Tensor | ArrayLike | None = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Draw a move, or judge `action`, for one observation or a batch.

        Returns:
            `(action, logprob, entropy, value, logits)`. The logits are masked and normalized.
        """
        batch, shape = self._as_batch(obs)
        mask = None
        if action_mask is not None:
            mask = torch.as_tensor(action_mask, device=self.device).bool().reshape(len(batch), -1)
        log_probs, values, _ = self.predict(batch, mask)
        if action is None:
            action = distribution.sample(log_probs.exp())
        actions = torch.as_tensor(action, device=self.device).long().reshape(-1)
        return (
            actions.view(shape),
            distribution.pick(log_probs, actions).view(shape),
            distribution.entropy(log_probs).view(shape),
            values.view(shape),
            log_probs.view(*shape, -1),
        )

    def check_plays(self, game: Game) -> None:
        if not self.game.shares_board(game):
            raise InputError(f"these weights are for {self.game.name}, not for {game.name}")

    def frozen(self) -> "Agent":
        """A copy that shares no tensor with this agent, and that takes no gradient."""
        snapshot = copy.deepcopy(self).requires_grad_(False).eval()
        snapshot.zero_grad()
        return snapshot

    def to_tree(self) -> Tree:
        network = self.network
        finite = all(weight.isfinite().all() for weight in network.parameters())
        if not finite or any(
            buffer.isnan().any() for buffer in network.buffers()
        ):  # a mask has inf
            raise DivergedError("the weights are not finite, so they were not saved")
        tree = {"game": self.game.to_tree(), "network": self.network_name}
        source = {"network_source": self.network_source} if self.network_source else {}
        return tree | source | {"weights": network.state_dict()}

    @classmethod
    def from_tree(cls, tree: Tree, network: Networks = None) -> "Agent":
        """The stored agent. If its network is a user's own, a new one is made from `network`."""
        game, name = Game.from_tree(tree["game"]), tree["network"]
        with torch.random.fork_rng(devices=[]):  # loading must not move the global generator
            if name == OWN_NETWORK:
                chosen = network_for(tree.get("network_source"), network)
                agent = cls(game, build_network(chosen, game))
                agent.network_source = reference_to(chosen)
            else:
                agent = cls(game, choose_network(game, name))  # a stored name never loads code
        return agent._with_weights(tree["weights"])

    def _with_weights(self, weights: Tree) -> "Agent":
        try:
            self.network.load_state_dict(weights)
        except RuntimeError as error:
            detail = str(error).splitlines()[-1].strip()
            raise InputError(f"the weights do not fit {self.title}: {detail}") from None
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """To a weights file, or into a folder that exists."""
        save_tree(locate(path, WEIGHTS_FILE), "weights", self.to_tree())

    @classmethod
    def load(cls, path: str | PathLike[str], network: Networks = None) -> "Agent":
        """From a file, a run folder, `RUN@NAME` or `"pretrained"`, with your own `network`."""
        tree = read_weights(path)
        if isinstance(network, nn.Module):
            return cls(Game.from_tree(tree["game"]), network)._with_weights(tree["weights"])
        return cls.from_tree(tree, network)

    def _naming_errors(self) -> AbstractContextManager[None]:
        return running(self.title) if self.network_source else nullcontext()

    def _as_batch(self, obs: Tensor | ArrayLike) -> tuple[Tensor, torch.Size]:
        obs = torch.as_tensor(obs, dtype=torch.float32, device=self.device)
        if obs.shape[-1:] != (self.game.observation_size,):
            raise InputError(
                f"an observation of {self.game.name} has {self.game.observation_size} values, "
                f"but this has the shape {tuple(obs.shape)}"
            )
        return obs.reshape(-1, obs.shape[-1]), obs.shape[:-1]


def require_agent(agent: object) -> Agent:
    if not isinstance(agent, Agent):
        raise InputError(
            f"an Agent is needed here, not {type(agent).__name__}: "
            "make one with Agent(env, network) or Agent.load(path)"
        )
    return agent
