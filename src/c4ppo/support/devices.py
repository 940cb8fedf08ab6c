"""Where the best way to do a thing depends on the device."""

import torch
from torch import Tensor

from c4ppo.support.errors import InputError


def on_accelerator(tensor: Tensor) -> bool:
    """Whether its values are out of reach: on a GPU, where the host would wait, or in a graph."""
    return torch.compiler.is_compiling() or tensor.device.type != "cpu"


def device_for_games(asked: torch.device | str) -> torch.device:
    try:
        device = torch.device(asked)
    except (RuntimeError, TypeError):
        raise InputError(f'the device must be "cpu" or "cuda", not {asked!r}') from None
    if device.type == "mps":
        raise InputError('games add up their payoffs in float64, which mps lacks: use "cpu"')
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InputError('torch finds no GPU here: use the device "cpu"')
    return device


def require_same_device(first: tuple[str, torch.device], second: tuple[str, torch.device]) -> None:
    """Each is what a message calls a thing, and its device. `cuda` is any one GPU."""
    (a, of_a), (b, of_b) = first, second
    if of_a.type != of_b.type or len({of_a.index, of_b.index} - {None}) > 1:
        raise InputError(f'{a} is on {of_a}, and {b} on {of_b}: move the first, by .to("{of_b}")')
