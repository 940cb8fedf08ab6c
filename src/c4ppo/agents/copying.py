"""Copying a user's network or other part, whatever it has kept on itself."""

import copy
from collections.abc import Iterator
from typing import Any, TypeVar

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

T = TypeVar("T")
Module = TypeVar("Module", bound=nn.Module)


class _Detaching(TorchFunctionMode):
    """Lets `deepcopy` copy a tensor that is left from the last forward pass."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **kwargs or {})


def deep_copy(thing: T, stand_ins: dict[int, object] | None = None) -> T:
    """`copy.deepcopy`. `stand_ins` has, by their ids, what takes the place of some objects."""
    with _Detaching():
        try:
            return copy.deepcopy(thing, dict(stand_ins or {}))
        except KeyError:
            # `deepcopy` asks each object for `__deepcopy__`. A dict whose keys read as attributes
            # often answers with this error, so those dicts are copied by hand.
            originals = list(_dicts_with_attributes(thing, set()))
            memo: dict[int, Any] = {id(each): dict.__new__(type(each)) for each in originals}
            memo |= stand_ins or {}
            for original in originals:
                dict.update(memo[id(original)], copy.deepcopy(dict(original), memo))
                vars(memo[id(original)]).update(copy.deepcopy(vars(original), memo))
            return copy.deepcopy(thing, memo)


def _dicts_with_attributes(thing: object, seen: set[int]) -> Iterator[dict[Any, Any]]:
    if id(thing) in seen or (callable(thing) and hasattr(thing, "__name__")):
        return
    seen.add(id(thing))
    inside = list(thing) if isinstance(thing, list | tuple) else []
    if isinstance(thing, dict):
        inside = list(thing.values())
        if hasattr(type(thing), "__getattr__"):
            yield thing
    for part in (*inside, *getattr(thing, "__dict__", {}).values()):
        yield from _dicts_with_attributes(part, seen)


def frozen_copy(module: Module) -> Module:
    """It shares no tensor with the module, and takes no gradient."""
    snapshot = deep_copy(module).requires_grad_(False).eval()
    snapshot.zero_grad()
    return snapshot
