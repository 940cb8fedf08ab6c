"""`Learner`: an agent together with the parts that only its training uses."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any, cast

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.built_in import BuiltInNetwork, is_exactly_built_in
from c4ppo.agents.layer_roles import roles_in
from c4ppo.agents.own_networks import run_module
from c4ppo.collect.protocols import Function
from c4ppo.learning.central_critic import CentralCritic
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.support.compile_time import compile_time
from c4ppo.support.cuda_graphs import CudaGraph


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    _time_torchs_compiler()
    return torch.compile(function, options=getattr(function, "compile_options", None))


@cache
def _time_torchs_compiler() -> None:
    from torch._dynamo import on_compile_end, on_compile_start

    on_compile_start(compile_time.on_start)
    on_compile_end(compile_time.on_end)


class Learner(Agent):
    """The agent that a run trains. Its snapshots and its files are plain agents.

    Args:
        agent: Whose network it trains. The two share their weights.
        compiled: Run each step of the games and each minibatch through `torch.compile`.
        in_bfloat16: Run the network under autocast.
        central_critic: Learn a correction of the value for each opponent.
    """

    def __init__(
        self,
        agent: Agent,
        *,
        compiled: bool = False,
        in_bfloat16: bool = False,
        central_critic: bool = False,
    ) -> None:
        super().__init__(agent.game, agent.network)
        _copy_identity(agent, self)
        self.proof = agent.proof  # a finished run has one, until it is trained further
        self.is_compiled, self._in_bfloat16 = compiled, in_bfloat16
        self.central_critic = CentralCritic().to(agent.device) if central_critic else None
        # A CUDA graph repeats the same operations, and a user's network may vary them each time.
        can_record = compiled and self.device.type == "cuda" and is_exactly_built_in(agent)
        self.cuda_graph = CudaGraph() if can_record and not central_critic else None
        """Replays the gradient step on a minibatch."""

    def maybe_compiled(self, function: Function) -> Function:
        is_outermost = self.is_compiled and not torch.compiler.is_compiling()
        return cast(Function, _compiled(function)) if is_outermost else function

    def compute_features(self, obs: Tensor) -> Tensor:
        # A match has its few games on the CPU, which are not worth compiling for.
        if not self.is_compiled or obs.device != self.device:
            return super().compute_features(obs)
        with self._running_users_code():
            return self.maybe_compiled(self.features)(obs)

    def run_network(self, features: Tensor, policy_rows: Tensor | None = None) -> Any:
        if not (self.is_compiled or self._in_bfloat16):
            return super().run_network(features, policy_rows)
        device, logits = features.device.type, self.game.logits_of_a_network
        with torch.autocast(device, torch.bfloat16) if self._in_bfloat16 else nullcontext():
            return self.maybe_compiled(run_module)(self.network, features, logits)

    def values_to_train(self, values: Tensor, opponent_id: Tensor) -> Tensor:
        values = super().values_to_train(values, opponent_id)
        return self.central_critic(values, opponent_id) if self.central_critic else values

    def frozen(self) -> Agent:
        _copy_identity(self, plain := Agent(self.game, self.network))
        return plain.frozen()


def _copy_identity(source: Agent, target: Agent) -> None:
    target.network_name, target.network_source = source.network_name, source.network_source
    target.payoff_scale = source.payoff_scale


def optimizer_for(
    agent: Agent,
    lr: float,
    *,
    muon: bool = True,
    value_lr: float | None = None,
    more_weights: Sequence[Tensor] = (),
) -> MuonAdam:
    """Muon and Adam, or Adam alone. With `value_lr`, a separate critic has that rate."""
    roles, network = roles_in(agent), agent.network
    return MuonAdam(
        [*agent.parameters(), *more_weights],
        lr,
        by_muon=roles.hidden if muon else set(),
        lr_multipliers=dict.fromkeys(roles.critic, value_lr / lr) if value_lr else {},
        maybe_compiled=agent.maybe_compiled,
        eps=network.adam_epsilon if isinstance(network, BuiltInNetwork) else 1e-5,
    )
