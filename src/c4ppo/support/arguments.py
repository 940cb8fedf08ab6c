"""`NAME(key=value, ...)`: arguments after a name. Only literals are read, and nothing is run."""

import ast
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from c4ppo.support.errors import InputError, suggestion


def split_arguments(text: str) -> tuple[str, dict[str, Any]]:
    """The name, which must have no bracket, and the arguments."""
    name, bracket, rest = text.partition("(")
    if not bracket:
        return text, {}
    form = f"write the arguments of {text} as in {name}(size=3, kind='plain')"
    try:
        call = ast.parse(f"f({rest}", mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise InputError(form) from None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
        raise InputError(form)
    arguments = {}
    for keyword in call.keywords:
        if keyword.arg is None or keyword.arg in arguments:
            raise InputError(f"{form}, each once")
        try:
            arguments[keyword.arg] = ast.literal_eval(keyword.value)
        except (ValueError, TypeError):
            raise InputError(
                f"{keyword.arg} in {text} must be a number, a quoted string, True, False, None or "
                f"a list of such, not {ast.unparse(keyword.value)}"
            ) from None
    return name.strip(), arguments


def with_arguments(name: str, arguments: Mapping[str, Any]) -> str:
    """One spelling for the same arguments."""
    listed = ", ".join(f"{key}={arguments[key]!r}" for key in sorted(arguments))
    return f"{name}({listed})" if listed else name


def check_takes(code: Callable[..., Any], name: str, arguments: Mapping[str, Any]) -> None:
    parameters = inspect.signature(code).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for key in arguments:
        if key not in parameters:
            optional = [n for n, each in parameters.items() if each.default is not each.empty]
            hint = suggestion(key, parameters) or f": it takes {', '.join(optional) or 'none'}"
            raise InputError(f"{name} has no argument {key}{hint}")
