"""One optimizer with a Muon group, for the hidden matrices, and an Adam group for the rest."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5
_ADAM_RMS = 0.2
"""The usual size of Adam's steps. Muon's are scaled to it, so one learning rate serves both."""
_NEGLIGIBLE = {"momentum": 1e-15, "exp_avg": 1e-15, "exp_avg_sq": 1e-30}
"""Moments below these sizes are set to 0. They no longer move their weights, and would otherwise
decay into subnormal numbers, on which Intel's CPUs are many times slower."""
_NEGLIGIBLE_SHARE = 1e-9
"""Entries below this share of their matrix's norm are set to 0, for the same reason."""


def orthogonalize(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Move every singular value of each to about 1, by Newton-Schulz iteration.

    A step multiplies X by a polynomial of X Xᵀ, so all the steps can be taken on that small square,
    and for all the matrices at once. They must have the same number of rows, and no fewer columns.
    It works in float32. `torch.optim.Muon` uses bfloat16, which many CPUs only emulate.
    """
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = [F.hardshrink(m / (m.norm() + 1e-7), _NEGLIGIBLE_SHARE) for m in matrices]
    gram = torch.stack([matrix @ matrix.T for matrix in matrices])
    identity = torch.eye(gram.shape[1], dtype=gram.dtype, device=gram.device)
    product, linear_term = identity.expand_as(gram), linear * identity
    for _ in range(_NEWTON_SCHULZ_STEPS):
        polynomial = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic).add_(linear_term)
        product, gram = polynomial.bmm(product), polynomial.bmm(gram).bmm(polynomial)
    return [factor @ matrix for factor, matrix in zip(product, matrices, strict=True)]


def muon_step(
    weights: list[Tensor], gradients: list[Any], momenta: list[Tensor], lr: Tensor, skips: Tensor
) -> None:
    """One step of Muon, with Nesterov's momentum. If `skips` is 1, nothing changes."""
    new_share, by_short_side = (1 - skips) * (1 - _MOMENTUM), defaultdict(list)
    for weight, gradient, momentum in zip(weights, gradients, momenta, strict=True):
        gradient = gradient.nan_to_num(0, 0, 0)  # or it would spoil even a step of size 0
        ahead = gradient.lerp(momentum.lerp_(gradient, new_share), _MOMENTUM).flatten(1)
        is_tall = len(ahead) > ahead.shape[1]
        by_short_side[min(ahead.shape)].append((weight, ahead.T if is_tall else ahead, is_tall))
    rate = (1 - skips) * lr * _ADAM_RMS
    for members in by_short_side.values():
        directions = orthogonalize([matrix for _, matrix, _ in members])
        for (weight, _, is_tall), direction in zip(members, directions, strict=True):
            size = rate * direction.shape[1] ** 0.5
            weight.sub_(size * (direction.T if is_tall else direction).reshape_as(weight))


class MuonAdam(torch.optim.Adam):
    """Muon for the weights that are `by_muon`, and Adam for the others."""

    found_inf: Tensor | None = None
    """While this is 1, a step changes nothing. Torch's fused optimizers read it by this name."""

    def __init__(
        self,
        all_weights: Sequence[Tensor],
        lr: float,
        *,
        by_muon: Collection[Tensor],
        lr_multipliers: Mapping[Tensor, float],
        maybe_compiled: Callable[[Any], Any],
        eps: float,
    ) -> None:
        members: defaultdict[tuple[bool, float], list[Tensor]] = defaultdict(list)
        for weight in all_weights:
            members[weight in by_muon, lr_multipliers.get(weight, 1.0)].append(weight)
        groups = [
            {
                "params": weights,
                "muon": has_muon,
                "lr_multiplier": lr_multiplier,
                "lr": lr_multiplier * lr,
            }
            for (has_muon, lr_multiplier), weights in members.items()
        ]
        device = all_weights[0].device
        on_gpu = device.type == "cuda"
        if on_gpu:  # a CUDA graph would record a Python number as a constant
            groups = [g | {"lr": torch.tensor(g["lr"], device=device)} for g in groups]
        super().__init__(groups, lr=lr, eps=eps, fused=True, capturable=on_gpu)
        self._muon_step = maybe_compiled(muon_step)
        self.defaults |= {"muon": False, "lr_multiplier": 1.0}  # for a group that a user adds

    def set_learning_rate(self, rate: float) -> None:
        for group in self.param_groups:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(group["lr_multiplier"] * rate)
            else:
                group["lr"] = group["lr_multiplier"] * rate

    def forget(self) -> None:
        """Start again as a new optimizer. The tensors stay, since a CUDA graph may hold them."""
        for state in self.state.values():
            for tensor in state.values():
                tensor.zero_()

    def drop_tiny_moments(self) -> None:
        """Zero the moments that would soon be subnormal. Call it once after each update."""
        for state in self.state.values():
            for name in state.keys() & _NEGLIGIBLE.keys():
                state[name].copy_(F.hardshrink(state[name], _NEGLIGIBLE[name]))

    def step_if(self, is_finite: Tensor) -> None:
        """Step only if `is_finite` holds. On a GPU, this needs no synchronization."""
        self.found_inf = (~is_finite).float()
        self.step()
        self.found_inf = None

    @torch.no_grad()
    def step(self, closure: None = None) -> Any:  # type: ignore[override]
        for group in self.param_groups:
            weights = [w for w in group["params"] if group["muon"] and w.grad is not None]
            if weights:
                rate = torch.as_tensor(group["lr"], device=weights[0].device)
                skips = torch.zeros_like(rate) if self.found_inf is None else self.found_inf
                gradients, momenta = [w.grad for w in weights], list(map(self._momentum, weights))
                self._muon_step(weights, gradients, momenta, rate, skips)
            for weight in weights:
                weight.grad = None  # so that Adam passes over it
        return super().step()

    def _momentum(self, weight: Tensor) -> Tensor:
        state = self.state[weight]
        if not state:  # Adam expects a step count in every state that it loads
            state.update(momentum=torch.zeros_like(weight), step=weight.new_zeros(()))
        return state["momentum"]
