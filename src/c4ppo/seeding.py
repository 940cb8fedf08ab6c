"""Random streams that are named, so that they need no saving and never touch global state."""

import hashlib

import torch


def derive_seed(*name: object) -> int:
    """A seed that depends on nothing but its name, such as `(run_seed, "shuffle", update)`."""
    return int.from_bytes(hashlib.sha256(repr(name).encode()).digest()[:7])


def seeded(seed: int | None, device: torch.device | str = "cpu") -> torch.Generator:
    """A generator of its own. With no seed it draws one, so `torch.manual_seed` still governs."""
    if seed is None:
        seed = int(torch.randint(2**62, ()))
    return torch.Generator(device).manual_seed(derive_seed(int(seed)))
