"""Sharing a batch's rows among threads, for kernels that run on one core and release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Part = TypeVar("Part")
Result = TypeVar("Result")
_FEWEST_ROWS, _MOST_PARTS = 256, 8
"""Handing a part to a thread costs about as much as a few dozen rows do."""
_helpers = ThreadPoolExecutor(2 * _MOST_PARTS, "c4ppo-kernel")  # for the actor and the learner


def row_parts(rows: int) -> list[slice]:
    """One for each of torch's threads, if the batch is large enough."""
    count = max(1, min(torch.get_num_threads(), _MOST_PARTS, rows // _FEWEST_ROWS))
    return [slice(rows * part // count, rows * (part + 1) // count) for part in range(count)]


def side_by_side(function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """The results in the order of the parts, so that the threads' timing changes none."""
    others = [_helpers.submit(function, part) for part in parts[1:]]
    return [function(parts[0]), *(other.result() for other in others)]
