"""CUDA graphs, with which the host starts hundreds of small GPU operations in one call."""

from collections.abc import Callable

import torch
from torch import Tensor

Tensors = dict[str, Tensor]
_CALLS_BEFORE_RECORDING = 40
"""Compiling must be over by then. It is also more than an update has minibatches, so nothing is
recorded where their size changes with every update."""


class CudaGraph:
    """Runs a function, and once the same call has come often enough, replays a recording of it.

    A replay runs no Python. So the function must take all that varies from its inputs or from
    tensors that are changed in place, and it must not read a tensor's values.
    """

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()  # torch can't record its default stream
        self._signature: object = None
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: Tensors = {}
        self._outputs: Tensors = {}

    def run(self, function: Callable[[Tensors], Tensors], inputs: Tensors, key: object) -> Tensors:
        """`function(inputs)`. Calls may share a `key` only if their functions do the same."""
        signature = key, [(name, tensor.shape) for name, tensor in inputs.items()]
        if signature != self._signature:
            self._signature, self._calls, self._graph = signature, 0, None
        self._calls += 1
        if self._calls < _CALLS_BEFORE_RECORDING:
            return self._run_directly(function, inputs)
        if self._graph is None:
            self._inputs = {name: tensor.clone() for name, tensor in inputs.items()}
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._outputs = function(self._inputs)
        for name, tensor in inputs.items():
            self._inputs[name].copy_(tensor)
        self._graph.replay()
        return {name: tensor.clone() for name, tensor in self._outputs.items()}

    def _run_directly(self, function: Callable[[Tensors], Tensors], inputs: Tensors) -> Tensors:
        """On the stream of the recording, since autograd remembers where a weight was used."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = function(inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A recording belongs to the tensors that it was made with, so a copy starts without."""
        return CudaGraph, ()
