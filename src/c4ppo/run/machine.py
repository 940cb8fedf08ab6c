"""Fitting a run's settings to the machine that it runs on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from c4ppo.run.config import Config, settings_without_effect
from c4ppo.run.memory import check_memory
from c4ppo.run.tracking import check_trackers


@contextmanager
def in_force(asked: Config) -> Iterator[Config]:
    """Check that this machine can run the settings, and apply torch's for as long as it does."""
    config = asked.resolved()
    check_memory(config)
    check_trackers(config)
    notes = settings_without_effect(config)
    if config.cuda and not torch.cuda.is_available():
        notes.append("cuda has no effect: there is no GPU, so this run uses the CPU")
    for note in notes:
        warnings.warn(note, stacklevel=1)
    before = torch.get_num_threads(), torch.backends.cudnn.deterministic
    threads = config.threads or before[0]
    torch.set_num_threads(max(1, threads // 2) if config.overlap else threads)
    torch.backends.cudnn.deterministic = config.torch_deterministic
    try:
        yield config
    finally:
        torch.set_num_threads(before[0])
        torch.backends.cudnn.deterministic = before[1]
