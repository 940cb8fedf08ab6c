"""`Agent`: a policy and a value function for one game.

An observation goes through three stages. The network's `features` have no weights, and are computed
once for each move. The network turns them into logits and a value. The agent then masks the illegal
moves, so that no network has to.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os import PathLike
from typing import Any, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from c4ppo.agents import stored
from c4ppo.agents.built_in import BuiltInNetwork, is_exactly_built_in
from c4ppo.agents.copying import frozen_copy
from c4ppo.agents.networks import built_in_network, choose_network
from c4ppo.agents.outputs import checked_outputs, explain_if_about_shapes
from c4ppo.agents.own_networks import (
    OWN_NETWORK,
    NetworkLike,
    Networks,
    build_network,
    check_can_run,
    run_module,
)
from c4ppo.agents.planes import BYTE_PLANES, planes_as_bytes
from c4ppo.agents.proof import Proof, weights_checksum
from c4ppo.agents.tables.images import NeedsRules
from c4ppo.agents.weights_files import WEIGHTS_FILE, read_weights
from c4ppo.collect import distribution
from c4ppo.collect.protocols import LOOKAHEAD_VALUE, Function, Prediction
from c4ppo.envs.env import Env
from c4ppo.envs.make import GameLike, game_of
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions
from c4ppo.games.stored import stored_game
from c4ppo.support import devices
from c4ppo.support.errors import InputError
from c4ppo.support.files import locate
from c4ppo.support.own_code import is_reference, name_of, reference_to, running
from c4ppo.support.storage import StateDict, save_tree

_ROWS_AT_ONCE = 2048
"""On a CPU, far larger batches cost more a row: each layer's output is then fresh memory."""
_BATCH_ROUNDING = 3e-5
"""Two logits that are closer than this share of their size may swap places in another batch."""


class Agent(nn.Module):
    """A policy and a value function for one game.

    Args:
        env: A batch of games, an AEC environment, or a game as `make_env` takes it.
        network: `tables`, `lines`, `lines-large`, `patterns`, `mlp`, `mlp-small`, `counts` or
            `resnet`, which take arguments, as in `patterns(width=256)`; or your own, as a module,
            or as a class or function that makes one. It is then the attribute `network`.
    """

    def __init__(self, env: GameLike, network: NetworkLike | None = None) -> None:
        super().__init__()
        self.game = game_of(env)
        self.payoff_scale = self.game.payoff_scale
        """The largest payoff that it knows of. Its network's values are shares of that."""
        self.network: nn.Module
        self.network_source: str | None = None
        """Where a user's own network is defined, as `FILE.py:NAME`."""
        self._proof: Proof | None = None
        if network is None or (isinstance(network, str) and not is_reference(network)):
            self.network_name = choose_network(self.game, network)
            self.network = built_in_network(self.game, self.network_name)
        else:
            self.network_name, self.network_source = OWN_NETWORK, reference_to(network)
            if not isinstance(network, nn.Module):
                network = build_network(network, self.game)
            self.network = network
            check_can_run(self.network)
        if isinstance(env, Env):
            self.to(env.device)

    # From observations to a policy and a value.

    def predict(self, obs: Tensor, action_mask: Tensor | None = None) -> Prediction:
        """The `log_probs`, `values`, `raw_logits` and `outputs` for a batch of observations.

        In Connect Four, a missing mask is read off the board.
        """
        action_mask = self.game.legal_moves_in(obs) if action_mask is None else action_mask
        return self(self.compute_features(obs), action_mask)

    @property
    def features(self) -> Callable[[Any], Tensor]:
        """The network's first stage. Agents whose `features` are equal share the result."""
        features = getattr(self.network, "features", _no_features)
        # A layer that happens to be called `features` has weights, so it belongs to the network.
        return _no_features if isinstance(features, nn.Module) else features

    @property
    def temperature(self) -> float | None:
        """If its logits are its own values of the moves, what it divides those by."""
        return self.network.temperature if isinstance(self.network, BuiltInNetwork) else None

    def compute_features(self, obs: Tensor) -> Tensor:
        with self._running_users_code():
            return self.features(obs)

    def features_of(self, positions: Positions) -> Tensor | None:
        """The same as from their observations, if built-in features can read these states."""
        of_positions = getattr(self.features, "of_positions", None)
        is_ours = of_positions and is_exactly_built_in(self)
        return of_positions(positions) if of_positions and is_ours else None

    def forward(
        self, features: Tensor, action_mask: Tensor, policy_rows: Tensor | None = None
    ) -> Prediction:
        """The policy and the value, from features. A CPU runs a large batch in parts.

        Given a mask of `policy_rows`, the other rows need only their values.
        """
        is_small = devices.on_accelerator(features) or len(features) <= _ROWS_AT_ONCE
        if is_small or torch.is_grad_enabled() or self.temperature:  # which has no large layers
            return self._forward(features, action_mask, policy_rows)
        parts = map(self._forward, features.split(_ROWS_AT_ONCE), action_mask.split(_ROWS_AT_ONCE))
        return _concatenated(list(parts))

    def _forward(
        self, features: Tensor, action_mask: Tensor, policy_rows: Tensor | None = None
    ) -> Prediction:
        if features.is_floating_point():  # the network may be in float64
            features = features.to(self._first_weight.dtype)
        with self._running_users_code():
            try:
                outputs = self.run_network(features, policy_rows)
            except (RuntimeError, IndexError) as error:
                if self.network_source:
                    has_features = self.features is not _no_features
                    explain_if_about_shapes(
                        error, features, self.game, self.title, has_features=has_features
                    )
                raise
        logits, values, more = checked_outputs(outputs, action_mask, self.game, self.title)
        values = values.reshape(-1).float()
        if self.payoff_scale != 1:
            values = values * self.payoff_scale
            if LOOKAHEAD_VALUE in more:
                more = more | {LOOKAHEAD_VALUE: more[LOOKAHEAD_VALUE] * self.payoff_scale}
        return Prediction(distribution.masked_log_probs(logits, action_mask), values, logits, more)

    def run_network(self, features: Tensor, policy_rows: Tensor | None = None) -> Any:
        if policy_rows is not None and is_exactly_built_in(self):
            return self.network(features, policy_rows)
        return run_module(self.network, features, self.game.logits_of_a_network)

    def values_to_train(self, values: Tensor, opponent_id: Tensor) -> Tensor:
        """Its values as the update sees them: in shares of the largest payoff."""
        return values / self.payoff_scale

    def maybe_compiled(self, function: Function) -> Function:
        """The function as it is. With `--compile`, a `Learner` passes it to `torch.compile`."""
        return function

    # Playing.

    @torch.no_grad()
    def infer(self, features: Tensor, action_mask: Tensor) -> Prediction:
        """`forward` with no gradient, no dropout and no change to running statistics."""
        device = self.device
        with self.in_eval_mode():
            return self(features.to(device), action_mask.to(device))

    def top_moves(self, features: Tensor, action_mask: Tensor) -> Tensor:
        """The network's best legal moves, without any stored ones."""
        return self.top_moves_of(self.infer(features, action_mask), features, action_mask)

    def top_moves_of(self, prediction: Prediction, features: Tensor, action_mask: Tensor) -> Tensor:
        """The best legal moves of a prediction for these inputs. They are the same in any batch.

        Rounding depends on the batch, so a near tie is computed again, alone and on a CPU.
        """
        logits = distribution.masked(prediction.raw_logits, action_mask.to(self.device))
        best, moves = logits.max(1)
        if isinstance(self.network, BuiltInNetwork) and self.network.is_same_in_any_batch():
            return moves
        is_close = logits > (best - _BATCH_ROUNDING * (1 + best.abs()))[:, None]
        if len(tied := (is_close.sum(1) > 1).nonzero()[:, 0].cpu()):
            on_cpu = self.frozen().cpu() if devices.on_accelerator(moves) else self
            alone = on_cpu._top_moves_one_by_one(features[tied].cpu(), action_mask[tied].cpu())
            moves[tied] = moves.new_tensor(alone)
        return moves

    def _top_moves_one_by_one(self, features: Tensor, action_mask: Tensor) -> list[int]:
        known: dict[bytes, int] = {}  # a batch often holds the same position many times
        moves = []
        for row, mask in zip(features.split(1), action_mask.split(1), strict=True):
            position = row.contiguous().view(torch.uint8).numpy().tobytes() + mask.numpy().tobytes()
            if position not in known:
                logits = distribution.masked(self.infer(row, mask).raw_logits, mask)
                known[position] = int(logits.argmax())
            moves.append(known[position])
        return moves

    @contextmanager
    def in_eval_mode(self) -> Iterator[None]:
        """Put the network in eval mode for the block, and then restore each layer's mode."""
        training = [module for module in self.network.modules() if module.training]
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True

    # The two methods of CleanRL's agents.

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
        """Sample a move, or evaluate the given `action`, for one observation or a batch.

        Returns:
            `(action, logprob, entropy, value, logits)`. The logits are masked and normalized.
        """
        batch, shape = self._as_batch(obs)
        mask = None
        if action_mask is not None:
            mask = torch.as_tensor(action_mask, device=self.device).bool().reshape(len(batch), -1)
        log_probs, values, _, _ = self.predict(batch, mask)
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

    def _as_batch(self, obs: Tensor | ArrayLike) -> tuple[Tensor, torch.Size]:
        """The observations as rows, and the shape that the results should have."""
        obs = torch.as_tensor(obs, dtype=torch.float32, device=self.device)
        if obs.shape[-1:] != (self.game.observation_size,):
            raise InputError(
                f"an observation of {self.game.name} has {self.game.observation_size} values, "
                f"but this has the shape {tuple(obs.shape)}"
            )
        return obs.reshape(-1, obs.shape[-1]), obs.shape[:-1]

    # Stored moves.

    @property
    def proof(self) -> Proof | None:
        """What `prove` has stored, for as long as the weights are the ones that it has proven."""
        if self._proof and self._proof.weights_checksum == weights_checksum(self.network):
            return self._proof
        return None

    @proof.setter
    def proof(self, proof: Proof | None) -> None:
        self._proof = proof

    def without_stored_moves(self) -> "Agent":
        """This agent if it has no proof, and else a copy of its network alone."""
        if self.proof is None:
            return self
        bare = self.frozen()
        bare.proof = None
        return bare

    # Copies and files.

    def frozen(self) -> "Agent":
        """A copy that shares no tensor with this agent, and that takes no gradient."""
        with running(f"copying {self.title}"):
            return frozen_copy(self)

    def save(self, path: str | PathLike[str]) -> None:
        """To a weights file, or into a folder that exists."""
        save_tree(locate(path, WEIGHTS_FILE), "weights", self.to_tree())

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        network: Networks = None,
        *,
        env_id: "GameLike | None" = None,
    ) -> Self:
        """From a file, a run folder, `RUN@NAME` or `"pretrained"`, with your own `network`.

        A network that looks ahead in a `BoardGame` needs its rules: from `env_id`, or else from the
        first game that it is given to play.
        """
        tree = read_weights(path)
        if isinstance(network, nn.Module):
            agent = stored.with_weights(cls(stored_game(tree["game"]), network), tree)
        else:
            agent = cls.from_tree(tree, network)
        if env_id is not None:
            agent.check_plays(game_of(env_id))
        return agent

    def to_tree(self) -> StateDict:
        return stored.agent_to_tree(self)

    @classmethod
    def from_tree(cls, tree: StateDict, network: Networks = None) -> Self:
        return stored.agent_from_tree(cls, tree, network)

    # What it is, and whether it fits.

    @property
    def device(self) -> torch.device:
        return self._first_weight.device

    @property
    def title(self) -> str:
        """How a message refers to the network."""
        name = name_of(self.network_source) if self.network_source else self.network_name
        return f"the network {name}"

    def check_plays(self, game: Game) -> None:
        """Refuse another board. A network that looks ahead in a `BoardGame` takes these rules."""
        if not self.game.shares_board(game):
            raise InputError(f"these weights are for {self.game.name}, not for {game.name}")
        if isinstance(features := self.features, NeedsRules):
            features.play_by(game)

    @property
    def _first_weight(self) -> Tensor:
        """To read the device and the dtype from. A network without weights has torch's own."""
        weight = next(self.network.parameters(), None)
        return torch.empty(0) if weight is None else weight

    def _running_users_code(self) -> AbstractContextManager[None]:
        if vars(self.network).get(BYTE_PLANES):
            return planes_as_bytes()
        return running(self.title) if self.network_source else nullcontext()


def require_agent(agent: object) -> Agent:
    if not isinstance(agent, Agent):
        raise InputError(
            f"an Agent is needed here, not {type(agent).__name__}: "
            "make one with Agent(env, network) or Agent.load(path)"
        )
    return agent


def _no_features(obs: Tensor) -> Tensor:
    return obs


def _concatenated(parts: list[Prediction]) -> Prediction:
    return Prediction(
        torch.cat([part.log_probs for part in parts]),
        torch.cat([part.values for part in parts]),
        torch.cat([part.raw_logits for part in parts]),
        {name: torch.cat([part.outputs[name] for part in parts]) for name in parts[0].outputs},
    )
