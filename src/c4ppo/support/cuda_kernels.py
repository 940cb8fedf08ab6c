"""Compiling a kernel's own source for an NVIDIA GPU, with the optional package numba-cuda."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from c4ppo.support import kernels

_THREADS_IN_A_BLOCK = 64


@cache
def can_compile_for(device: torch.device) -> bool:
    """Torch calls AMD's cards `cuda` too, but its build for those has no version of CUDA."""
    return device.type == "cuda" and bool(torch.version.cuda and find_spec("numba_cuda"))


def cuda_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function that may call whatever the CPU's kernels call.

    Returns:
        `launch(threads, *tensors)`. It runs in order with torch's own work, and does not wait.
    """
    from numba import cuda

    _register_helpers()
    compiled: Any = cuda.jit(function)

    def launch(threads: int, *tensors: Tensor) -> None:
        device, blocks = tensors[0].device, -(-threads // _THREADS_IN_A_BLOCK)
        with cuda.gpus[device.index]:
            stream = cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)
            arrays = [cuda.as_cuda_array(tensor, sync=False) for tensor in tensors]
            compiled[blocks, _THREADS_IN_A_BLOCK, stream](*arrays)

    return launch


@cache
def _register_helpers() -> None:
    from numba import cuda
    from numba.cuda.extending import overload

    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # a small batch is no mistake
    for helper, body, _ in kernels.helpers:
        overload(helper, strict=False, target="cuda")(kernels.for_all_types(body))
