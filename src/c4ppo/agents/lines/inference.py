"""The bridge from torch to the kernels, for moves that need no gradient."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from c4ppo.agents.lines.evaluator import LinesEvaluator
from c4ppo.agents.lines.kernels.packing import Weights
from c4ppo.support.checked_once import checked_once
from c4ppo.support.threads import row_parts, side_by_side

_views: WeakKeyDictionary[nn.Module, tuple[list[int], Weights]] = WeakKeyDictionary()
_evaluators: WeakKeyDictionary[nn.Module, tuple[bytes, LinesEvaluator]] = WeakKeyDictionary()


def run_kernels(network: Any, features: Tensor) -> tuple[Tensor, Tensor]:
    """What a `LinesNetwork` returns for these features."""
    evaluator, rows = _evaluator_of(network), features.contiguous().numpy()
    parts = side_by_side(lambda part: evaluator.on_features(rows[part]), row_parts(len(rows)))
    logits, values = (torch.from_numpy(np.concatenate(part)) for part in zip(*parts, strict=True))
    return logits, values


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
