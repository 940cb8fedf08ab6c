"""Compiling with Numba, which needs no C compiler. It is imported when a kernel is first called."""

import ast
import hashlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[1]
_unregistered: list[tuple[Callable[..., Any], bool]] = []
_lock = Lock()


def jitable(function: Function) -> Function:
    """Let kernels call this function. Python can still call it too, on numbers or on tensors."""
    _unregistered.append((function, False))
    return function


def inlined(function: Function) -> Function:
    """`jitable`, for a small function in a hot loop."""
    _unregistered.append((function, True))
    return function


def kernel(function: Function) -> Function:
    """Compile a function at its first call, and keep the result on disk. It frees the GIL."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with _lock:
            compiled = _dispatcher(function)
        return compiled(*arguments)

    return cast(Function, call)


@cache
def _dispatcher(function: Callable[..., Any]) -> Any:
    import numba
    from numba.extending import register_jitable

    while _unregistered:
        helper, inline = _unregistered.pop()
        register_jitable(forceinline=inline)(helper)
    # Numba drops its cache only when the function's own file changes. So the cache is named after
    # all the sources that the function may be built from.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # no folder is writable, as in some containers
        return numba.njit(function, nogil=True)


@cache
def _fingerprint(module: str) -> str:
    """A hash of a module's source, and of every module of ours that it imports, however deep."""
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        path = _SOURCE_ROOT / f"{(name := waiting.pop()).replace('.', '/')}.py"
        if name not in sources and path.is_file():
            sources[name] = path.read_bytes()
            for node in ast.parse(sources[name]).body:
                if isinstance(node, ast.ImportFrom) and str(node.module).startswith("c4ppo"):
                    waiting += [str(node.module), *(f"{node.module}.{n.name}" for n in node.names)]
    return hashlib.sha256(b"".join(sources.values())).hexdigest()[:12]
