"""Random streams that are named, so that they need no saving and never touch global state."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def derive_seed(*name: object) -> int:
    """A seed that depends on nothing but its name, such as `(run_seed, "shuffle", update)`."""
    return int.from_bytes(hashlib.sha256(repr(name).encode()).digest()[:7])


def seeded(seed: int | None, device: torch.device | str = "cpu") -> torch.Generator:
    """A generator of its own. With no seed it draws one, so `torch.manual_seed` still governs."""
    if seed is None:
        seed = int(torch.randint(2**62, ()))
    return torch.Generator(device).manual_seed(derive_seed(int(seed)))


@contextmanager
def globally_seeded(seed: int, device: torch.device | str = "cpu") -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch, and put them back afterwards."""
    gpus = [torch.device(device).index or 0] if torch.device(device).type == "cuda" else []
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=gpus):
            random.seed(seed)
            np.random.seed(seed % 2**32)
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                torch.cuda.default_generators[gpu].manual_seed(seed)
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)


def global_states() -> tuple[object, ...]:
    """Those of the three global generators. If two are equal, nothing was drawn in between."""
    _, words, *place = np.random.get_state()
    return random.getstate(), np.asarray(words).tobytes(), place, torch.get_rng_state().tolist()
