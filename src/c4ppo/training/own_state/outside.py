"""The variables outside a part that its code uses: globals, those of closures, and its class's.

They belong to the user's program, so no resume writes to them. A run only checks for changes.
"""

import inspect
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from torch import nn

from c4ppo.support.own_code import is_users
from c4ppo.support.storage import checksum
from c4ppo.training.own_state.encoding import Encoder
from c4ppo.training.own_state.part_state import holder_of


def outside_checksums(part: Any) -> dict[str, str]:
    """By the variables' names. A list is left out, since it is usually a log that nothing reads."""
    variables = dict(_variables_of(holder_of(part), set()))
    if isinstance(part, partial):
        variables |= part.keywords | {f"argument {n}": a for n, a in enumerate(part.args, 1)}
    return {
        name: checksum({"": Encoder()(value)})
        for name, value in variables.items()
        if not isinstance(value, list | ModuleType) and not _is_lazy(value)
    }


def _is_lazy(value: object) -> bool:
    return isinstance(value, nn.Module) and any(map(nn.parameter.is_lazy, value.parameters()))


def _variables_of(code: Any, met: set[int]) -> Iterator[tuple[str, Any]]:
    """Of a function, a class or an instance, and of the user's own helpers that it names."""
    code = code if isinstance(code, FunctionType | type) else type(code)
    if id(code) in met or not is_users(code):
        return
    met.add(id(code))
    if isinstance(code, type):
        named = {n: v for base in filter(is_users, code.__mro__) for n, v in vars(base).items()}
        named = {name: getattr(value, "__func__", value) for name, value in named.items()}
    else:
        named = _named_by(code)
    for name, value in named.items():
        if isinstance(value, FunctionType | type):
            yield from _variables_of(value, met)
        elif not name.startswith("_abc") and not name.startswith("__"):
            yield name, value


def _named_by(function: FunctionType) -> dict[str, Any]:
    names = set(_names_in(function.__code__))
    found = {name: value for name, value in function.__globals__.items() if name in names}
    for module in [value for value in found.values() if isinstance(value, ModuleType)]:
        found |= {n: v for n, v in vars(module).items() if n in names and is_users(module)}
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    found |= {each.name: each.default for each in parameters if each.default is not each.empty}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return found | {name: cell.cell_contents for name, cell in cells}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
