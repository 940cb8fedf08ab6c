"""The bridge from torch to the kernels, with their backward pass as the gradient."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from c4ppo.agents.lines.evaluator import LinesEvaluator
from c4ppo.agents.lines.kernels.arrays import TILE, Layers, Tape, Workspace, new_tape, new_workspace
from c4ppo.agents.lines.kernels.backward import Transposed, backward_pass
from c4ppo.agents.lines.kernels.forward import forward_pass
from c4ppo.agents.lines.kernels.packing import Weights, packed_layers, padded, unpacked_gradients
from c4ppo.support.checked_once import checked_once
from c4ppo.support.threads import row_parts, side_by_side

_views: WeakKeyDictionary[nn.Module, tuple[list[int], Weights]] = WeakKeyDictionary()
_evaluators: WeakKeyDictionary[nn.Module, tuple[bytes, LinesEvaluator]] = WeakKeyDictionary()


def run_kernels(network: Any, features: Tensor) -> tuple[Tensor, Tensor]:
    """What a `LinesNetwork` returns for these features."""
    features = features.contiguous()
    if torch.is_grad_enabled():
        return _Kernels.apply(network, features, *_parameters_of(network).values())
    evaluator, rows = _evaluator_of(network), features.numpy()
    return _joined(
        side_by_side(lambda part: evaluator.on_features(rows[part]), row_parts(len(rows)))
    )


def weights_of(network: nn.Module) -> Weights:
    """Arrays that share their memory with its tensors. An optimizer may give those new memory."""
    parameters = _parameters_of(network)
    places = [weight.data_ptr() for weight in parameters.values()]
    if network not in _views or _views[network][0] != places:
        named = parameters | dict(network.named_buffers(remove_duplicate=False))
        _views[network] = places, {name: tensor.detach().numpy() for name, tensor in named.items()}
    return _views[network][1]


@checked_once("layers")
def _parameters_of(network: nn.Module) -> dict[str, Tensor]:
    return dict(network.named_parameters())


@checked_once("weights")
def _evaluator_of(network: Any) -> LinesEvaluator:
    """Packing the weights takes longer than a small batch does, so it is kept until they change."""
    weights = weights_of(network)
    content = b"".join(array.tobytes() for array in weights.values())
    if network not in _evaluators or _evaluators[network][0] != content:
        _evaluators[network] = content, LinesEvaluator(network.rules, weights)
    return _evaluators[network][1]


def _joined(outputs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[Tensor, Tensor]:
    logits, values = (torch.from_numpy(np.concatenate(part)) for part in zip(*outputs, strict=True))
    return logits, values


_Part = tuple[slice, Tape, Workspace]
"""One thread's rows, and its memory."""


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, network: Any, features: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
        ctx.network, ctx.named, ctx.weights = network, _parameters_of(network), weights_of(network)
        ctx.layers = layers = packed_layers(ctx.weights, network.rules.columns)
        ctx.parts = [
            (
                rows,
                new_tape(layers, -(-(rows.stop - rows.start) // TILE), TILE),
                new_workspace(layers, ctx.weights["read_board.mirror"], TILE),
            )
            for rows in row_parts(len(features))
        ]
        inputs = features.numpy()

        def forward_part(part: _Part) -> tuple[np.ndarray, np.ndarray]:
            rows, tape, work = part
            return forward_pass(layers, tape, work, inputs[rows])

        logits, values = _joined(side_by_side(forward_part, ctx.parts))
        ctx.save_for_backward(features, values)
        return logits, values

    @staticmethod
    def backward(ctx: Any, d_logits: Tensor, d_values: Tensor) -> tuple[Tensor | None, ...]:
        (features, values), named = ctx.saved_tensors, ctx.named
        if torch.is_grad_enabled():  # a user's loss needs gradients of the gradients
            wanted = {name: weight for name, weight in named.items() if weight.requires_grad}
            outputs, d_outputs = ctx.network.in_torch(features), (d_logits, d_values)
            again = torch.autograd.grad(outputs, [*wanted.values()], d_outputs, create_graph=True)
            return None, None, *map(dict(zip(wanted, again, strict=True)).get, named)
        back = Transposed._make(
            padded(getattr(ctx.layers, name).swapaxes(-1, -2)) for name in Transposed._fields
        )
        before_tanh = d_values * (1 - values.square())
        columns = features.numpy(), d_logits.contiguous().numpy(), before_tanh.numpy()

        def backward_part(part: _Part) -> Layers:
            rows, tape, work = part
            inputs, by_logits, by_values = (column[rows] for column in columns)
            gradients = Layers._make(padded(np.zeros_like(layer)) for layer in ctx.layers)
            backward_pass(back, tape, work, inputs, by_logits, by_values, gradients)
            return gradients

        gradients, *others = side_by_side(backward_part, ctx.parts)
        for other in others:
            for total, more in zip(gradients, other, strict=True):
                total += more
        found = unpacked_gradients(gradients, ctx.weights)
        return None, None, *(torch.from_numpy(np.ascontiguousarray(found[name])) for name in named)
