"""Compiling with Numba, with a cache on disk that is never stale and never required."""

import ast
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

_SOURCE_ROOT = Path(__file__).parents[1]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function at its first call. It runs without the GIL.

    Numba drops its cache only when the function's own file changes. So the cache is named after
    all the sources that the function may be built from.
    """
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
