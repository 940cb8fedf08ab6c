"""`Learner`: an agent together with the parts that only its training uses."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any, cast

import torch
from torch import Tensor, nn

from c4ppo.agents.agent import Agent, Function
from c4ppo.agents.built_in import is_unchanged
from c4ppo.agents.own_networks import run_module
from c4ppo.games.positions import Positions
from c4ppo.ppo.central_critic import CentralCritic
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
        extra_loss: If it is a module, such as an auxiliary head, its weights are trained too.
    """

    def __init__(
        self,
        agent: Agent,
        *,
        compiled: bool = False,
        in_bfloat16: bool = False,
        central_critic: bool = False,
        extra_loss: object = None,
    ) -> None:
        super().__init__(agent.game, agent.network)
        self.network_name, self.network_source = agent.network_name, agent.network_source
        self.proof = agent.proof  # a finished run has one, until it is trained further
        self.is_compiled, self._in_bfloat16 = compiled, in_bfloat16
        self.central_critic = CentralCritic().to(agent.device) if central_critic else None
        weights = extra_loss.parameters() if isinstance(extra_loss, nn.Module) else ()
        own = set(self.parameters())  # the loss may hold some of these too
        self.weights_of_loss = nn.ParameterList(w for w in weights if w not in own)
        # A CUDA graph repeats the same operations, and a user's network may vary them each time.
        can_record = compiled and self.device.type == "cuda" and is_unchanged(agent)
        self.cuda_graph = CudaGraph() if can_record and not central_critic else None
        """Replays the gradient step on a minibatch."""

    def maybe_compiled(self, function: Function) -> Function:
        is_outermost = self.is_compiled and not torch.compiler.is_compiling()
        return cast(Function, _compiled(function)) if is_outermost else function

    def compute_features(self, obs: Tensor, positions: Positions | None = None) -> Tensor:
        # A match has its few games on the CPU, which are not worth compiling for.
        if not self.is_compiled or obs.device != self.device:
            return super().compute_features(obs, positions)
        with self._running_users_code():
            return self.maybe_compiled(self.features)(obs)

    def run_network(self, features: Tensor) -> Any:
        device = features.device.type
        with torch.autocast(device, torch.bfloat16) if self._in_bfloat16 else nullcontext():
            return self.maybe_compiled(run_module)(
                self.network, features, self.game.logits_of_a_network
            )

    def frozen(self) -> Agent:
        plain = Agent(self.game, self.network)
        plain.network_name, plain.network_source = self.network_name, self.network_source
        return plain.frozen()


def central_critic_of(agent: Agent) -> CentralCritic | None:
    return agent.central_critic if isinstance(agent, Learner) else None


def cuda_graph_of(agent: Agent) -> CudaGraph | None:
    return agent.cuda_graph if isinstance(agent, Learner) else None


def is_compiled(agent: Agent) -> bool:
    return isinstance(agent, Learner) and agent.is_compiled
