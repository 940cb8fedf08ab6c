"""Finding out what a GPU can do, and reducing a run's settings to fit it."""

import os
import re
from importlib.util import find_spec
from shutil import which
from typing import Any, NamedTuple

import torch

from c4ppo.support.errors import InputError
from c4ppo.training.config import Config
from c4ppo.training.memory import estimate_bytes

_TRITON_FROM, _BFLOAT16_FROM = (7, 0), (8, 0)
_USABLE_SHARE, _FEWEST_BOARDS = 0.7, 1024
_EAGER_BYTES_FOR_A_BOARD = 60_000
"""The memory that computing a board's features takes, without `compile`."""


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory: int
    has_triton: bool


def this_card() -> Card:
    found = torch.cuda.get_device_properties(torch.cuda.current_device())
    if torch.version.cuda:  # AMD's cards have other names for their architectures
        _check_has_code(found.name, (found.major, found.minor), torch.cuda.get_arch_list())
    has_compiler = os.environ.get("CC") or which("gcc") or which("clang")  # for its launchers
    has_triton = bool(find_spec("triton") and has_compiler)
    return Card(found.name, (found.major, found.minor), found.total_memory, has_triton)


def _check_has_code(name: str, capability: tuple[int, int], architectures: list[str]) -> None:
    """Machine code, `sm_86`, serves 8.6 and the later 8.x. PTX, `compute_86`, serves all later."""
    oldest = capability
    for kind, number, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", " ".join(architectures)):
        built_for = divmod(int(number), 10)
        if suffix == "a":  # for this architecture alone
            runs = capability == built_for
        else:
            spans_families = kind == "compute" and not suffix
            runs = capability >= built_for and (spans_families or capability[0] == built_for[0])
        if runs:
            return
        oldest = min(oldest, built_for)
    newer_or_older = "an earlier" if oldest == capability else "a later"
    raise InputError(
        f"this build of torch has no code for the {name}: install one for {newer_or_older} CUDA"
    )


def fitted(config: Config, card: Card, *, is_new: bool) -> tuple[Config, list[str]]:
    """The settings that run on this card, and a note of each change that `fit_to_gpu` made."""
    lacks: dict[str, tuple[Any, str]] = {}
    if config.compile and not (card.has_triton and card.capability >= _TRITON_FROM):
        cause = f"the {card.name} is too old for it" if card.has_triton else "it or gcc is missing"
        lacks["compile"] = False, f"compile needs Triton, and {cause}"
    if config.precision == "bfloat16" and card.capability < _BFLOAT16_FROM:
        lacks["precision"] = "float32", f"the {card.name} has no bfloat16"
    if lacks and not config.fit_to_gpu:
        raise InputError(f"{next(iter(lacks.values()))[1]}: add --fit-to-gpu")
    fitting = config.model_copy(update={name: value for name, (value, _) in lacks.items()})
    while is_new and config.fit_to_gpu and fitting.num_envs > _FEWEST_BOARDS:
        eager = _EAGER_BYTES_FOR_A_BOARD * fitting.num_envs * (not fitting.compile)
        if estimate_bytes(fitting) + eager <= _USABLE_SHARE * card.memory:
            break
        fitting = fitting.model_copy(update={"num_envs": fitting.num_envs // 2})
        lacks["num_envs"] = fitting.num_envs, f"the {card.name} has {card.memory / 2**30:.0f} GB"
    return fitting, [f"{why}, so {name} is {value}" for name, (value, why) in lacks.items()]
