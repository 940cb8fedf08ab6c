"""One step of the optimizer on one minibatch, with the guards that keep a run alive."""

from collections.abc import Callable

import torch
from torch import Tensor

from c4ppo.collect.protocols import Policy
from c4ppo.ppo.objective import Columns, Terms
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.ppo.settings import PpoSettings
from c4ppo.support.cuda_graphs import CudaGraph
from c4ppo.support.errors import InputError
from c4ppo.support.ranks import Ranks


class GradientStep:
    """Call it with a minibatch. It returns the terms of its loss, and whether it was `taken`.

    Args:
        compute_loss: From a minibatch to its `loss` and other terms.
        graph: Replays the step, if that is safe with this optimizer.
    """

    def __init__(
        self,
        agent: Policy,
        optimizer: torch.optim.Optimizer,
        compute_loss: Callable[[Columns], Terms],
        ppo: PpoSettings,
        ranks: Ranks,
        graph: CudaGraph | None,
    ) -> None:
        self._agent, self._optimizer, self._compute_loss = agent, optimizer, compute_loss
        in_optimizer = [weight for group in optimizer.param_groups for weight in group["params"]]
        self._weights = list(dict.fromkeys([*agent.parameters(), *in_optimizer]))
        self._ranks, self._max_norm = ranks, ppo.max_grad_norm
        # A CUDA graph holds on to the optimizer's tensors, which a rollback would replace.
        can_replay = isinstance(optimizer, MuonAdam) and not ppo.kle_rollback
        self._graph = graph if can_replay and ranks.count == 1 else None
        self._graph_key = optimizer, ppo.model_dump(exclude={"ent_coef"})

    def __call__(self, minibatch: Columns) -> Terms:
        if self._graph:
            return self._graph.run(self._take, minibatch, self._graph_key)
        return self._take(minibatch)

    def _take(self, minibatch: Columns) -> Terms:
        terms = self._compute_loss(minibatch)
        for weight in self._weights:
            weight.grad = None
        if not terms["loss"].requires_grad:
            raise InputError("the loss does not depend on any weight: compute it from `prediction`")
        terms["loss"].backward()
        terms = {name: term.detach() for name, term in terms.items()}
        gradients = [weight.grad for weight in self._weights if weight.grad is not None]
        self._ranks.average([*terms.values(), *gradients])

        # One gradient that is not finite would spoil the weights for good, so its step is skipped.
        is_finite = self._agent.maybe_compiled(_clip)(gradients, terms["loss"], self._max_norm)
        if isinstance(self._optimizer, MuonAdam):
            self._optimizer.step_if(is_finite)  # on a GPU, this needs no synchronization
        elif is_finite:
            self._optimizer.step()
        return terms | {"taken": is_finite}


def _clip(gradients: list[Tensor], loss: Tensor, max_norm: float) -> Tensor:
    """Scale the gradients down to this norm, and tell whether they and the loss are finite."""
    norm = torch.stack(torch._foreach_norm(gradients)).norm()
    torch._foreach_mul_(gradients, (max_norm / (norm + 1e-6)).clamp(max=1))
    return (norm + loss).isfinite()
