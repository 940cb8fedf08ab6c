"""Fitting a run's settings to the machine that it runs on."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from shutil import which

import torch

from c4ppo.support.errors import InputError
from c4ppo.support.ranks import local_processes, local_rank
from c4ppo.training.cards import fitted, this_card
from c4ppo.training.config import Config
from c4ppo.training.memory import check_memory
from c4ppo.training.tracking import check_trackers

_before_open_runs: list[tuple[int, bool]] = []
"""Torch's original settings, once for each open run. The last run to close restores them."""


@contextmanager
def in_force(asked: Config, *, is_new: bool = True) -> Iterator[Config]:
    """Check that this machine can run the settings, and set torch's threads for the block."""
    config = asked.resolved()
    changes: list[str] = []
    on_gpu = config.cuda and torch.cuda.is_available()
    if on_gpu:
        _claim_gpu()
        config, changes = fitted(config, this_card(), is_new=is_new)
    elif config.compile:
        _check_cpp_compiler()
    check_memory(config)
    check_trackers(config)
    notes = changes + config.without_effect()
    if config.cuda and not on_gpu:
        notes.append("cuda has no effect: there is no GPU, so this run uses the CPU")
    for note in notes:
        warnings.warn(note, stacklevel=1)
    now = torch.get_num_threads(), torch.backends.cudnn.deterministic
    _before_open_runs.append(before := _before_open_runs[0] if _before_open_runs else now)
    threads = config.threads or before[0]
    torch.set_num_threads(max(1, threads // 2) if config.overlap else threads)
    torch.backends.cudnn.deterministic = config.torch_deterministic
    try:
        yield config
    finally:
        _before_open_runs.pop()
        if not _before_open_runs:
            torch.set_num_threads(before[0])
            torch.backends.cudnn.deterministic = before[1]


def _claim_gpu() -> None:
    if local_processes() > (gpus := torch.cuda.device_count()):
        raise InputError(
            f"this machine has {local_processes()} processes but {gpus} GPUs: "
            "lower torchrun's --nproc-per-node"
        )
    torch.cuda.set_device(local_rank())  # or NCCL and new tensors would use GPU 0 in every process


def _check_cpp_compiler() -> None:
    """Check for the C++ compiler that torch.compile will call."""
    name = os.environ.get("CXX") or {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    if not which(name):
        raise InputError(
            f"compile needs a C++ compiler on a CPU: install {name}, name another in CXX, or add "
            "--no-compile"
        )
