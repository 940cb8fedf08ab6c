"""The bridge from torch to the kernels. Each thread has a part of the batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.tables.judge import Judge, Verdicts
from c4ppo.agents.tables.lookups import Families
from c4ppo.support.checked_once import checked_once
from c4ppo.support.threads import row_parts, side_by_side


def run_kernels(network: Any, features: Tensor, policy_rows: Tensor | None) -> Sequence[Tensor]:
    """The `Verdicts` of a `TablesNetwork`."""
    wanted = np.ones(len(features), bool) if policy_rows is None else policy_rows.numpy()
    if torch.is_grad_enabled():
        return _Kernels.apply(network, features, wanted, *_weights_of(network).values())
    judge, inputs = _judge_of(network), features.contiguous().numpy()

    def verdicts_of(rows: slice) -> Verdicts:
        return judge(network.features.families(inputs[rows], wanted[rows]))

    return _joined(side_by_side(verdicts_of, row_parts(len(features))))


@checked_once("layers")
def _weights_of(network: Any) -> dict[str, Tensor]:
    return dict(network.named_parameters())


@checked_once("weights")
def _judge_of(network: Any) -> Judge:
    return Judge(network.layout, network.arrays())


def _joined(parts: Sequence[Verdicts]) -> tuple[Tensor, ...]:
    return tuple(torch.from_numpy(np.concatenate(each)) for each in zip(*parts, strict=True))


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, network: Any, features: Tensor, wanted: np.ndarray, *_: Tensor) -> Any:
        ctx.network, ctx.judge = network, Judge(network.layout, network.arrays())
        ctx.save_for_backward(features)
        inputs = features.contiguous().numpy()

        def forward_part(rows: slice) -> tuple[Verdicts, tuple[slice, Families, np.ndarray]]:
            families = network.features.families(inputs[rows], wanted[rows])
            verdicts, sums = ctx.judge.forward(families, keeps_sums=True)
            return verdicts, (rows, families, sums)

        verdicts, ctx.parts = zip(*side_by_side(forward_part, row_parts(len(inputs))), strict=True)
        logits, values, means = _joined(verdicts)
        ctx.mark_non_differentiable(means)
        return logits, values, means

    @staticmethod
    def backward(ctx: Any, *of_verdicts: Tensor) -> tuple[Tensor | None, ...]:
        named = _weights_of(ctx.network)
        if torch.is_grad_enabled():  # a user's loss needs gradients of the gradients
            trained = {name: weight for name, weight in named.items() if weight.requires_grad}
            outputs = ctx.network.in_torch(*ctx.saved_tensors)[:2]
            again = torch.autograd.grad(
                outputs, [*trained.values()], of_verdicts[:2], create_graph=True
            )
            return None, None, None, *map(dict(zip(trained, again, strict=True)).get, named)
        columns = [gradient.contiguous().numpy() for gradient in of_verdicts]

        def backward_part(part: tuple[slice, Families, np.ndarray]) -> dict[str, np.ndarray]:
            rows, families, sums = part
            return ctx.judge.backward(families, sums, Verdicts._make(c[rows] for c in columns))

        totals, *others = side_by_side(backward_part, ctx.parts)
        for other in others:
            for name, gradient in other.items():
                totals[name] += gradient
        return None, None, None, *(torch.from_numpy(totals.pop(name)) for name in named)
