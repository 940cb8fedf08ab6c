"""Compiling with Numba, which needs no C compiler. It is imported when a kernel is first called.

Every kernel is also plain Python, and runs as that where it can't be compiled.
"""

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, wraps
from pickle import UnpicklingError
from threading import Lock
from typing import Any, TypeVar, cast

from c4ppo.support.compile_time import compile_time
from c4ppo.support.kernel_cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # no checks for division by 0
    "fastmath": {"contract", "reassoc", "nsz"},  # so that sums can use vector instructions
    # Kernels allocate nothing, so they need not count references to arrays. This option is private,
    # but Numba has no public one, and without it the kernels are several times slower.
    "_nrt": False,
}
without_numba: ContextVar[bool] = ContextVar("without_numba", default=False)
"""While it is set, this thread runs kernels as plain Python."""
_helpers: list[tuple[Callable[..., Any], Callable[..., Any], bool]] = []
"""What kernels may call, what is compiled in its place, and whether that is inlined."""
_failures: list[Exception] = []
_lock = Lock()


def jitable(function: Function) -> Function:
    """Let kernels call this function. Python can still call it too, on numbers or on tensors."""
    _helpers.append((function, function, False))
    return function


def inlined(function: Function) -> Function:
    """`jitable`, for a small function in a hot loop, or for one whose sums may be reordered."""
    _helpers.append((function, function, True))
    return function


def compiled_as(
    make_loops: Callable[[], Callable[..., Any]], *, inline: bool = False
) -> Callable[[Function], Function]:
    """Let kernels call a function of NumPy operations, and run other code in its place.

    `make_loops` returns that code. It is called once Numba has been imported.
    """

    def register(function: Function) -> Function:
        _makers.append((function, make_loops, inline))
        return function

    return register


_makers: list[tuple[Callable[..., Any], Callable[[], Callable[..., Any]], bool]] = []


def kernel(function: Function) -> Function:
    """Compile a function at its first call."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if without_numba.get() or not can_compile():
            return function(*arguments)
        try:
            return _call_compiled(function, arguments)
        except Exception as error:  # kernels raise nothing, so the compiler has failed
            _give_up(error)
            return function(*arguments)

    return cast(Function, call)


def can_compile() -> bool:
    """False once Numba has failed. Torch should then do whatever it can in the kernels' place."""
    _start_numba()
    return not _failures


def _give_up(error: Exception) -> None:
    _failures.append(error)
    cause = str(error).strip().partition("\n")[0][:200]
    warnings.warn(
        f"Numba can't compile c4ppo's kernels ({cause}). Training is slower, in torch, and search "
        "and c4ppo's own solver are far slower",
        stacklevel=1,
    )


def _call_compiled(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    with _lock:
        compiled = _dispatcher(function)
    try:
        return compiled(*arguments)
    except (EOFError, UnpicklingError):  # a file of its cache is damaged
        compiled.recompile()  # which empties the cache
        return compiled(*arguments)


@cache
def _start_numba() -> None:
    try:
        from numba import config
        from numba.core import event

        if vars(config)["DISABLE_JIT"]:
            raise ImportError("NUMBA_DISABLE_JIT is set")
    except (ImportError, OSError) as error:
        _give_up(error)
        return

    class Listener(event.Listener):
        on_start, on_end = staticmethod(compile_time.on_start), staticmethod(compile_time.on_end)

    event.register("numba:compile", Listener())


@cache
def _dispatcher(function: Callable[..., Any]) -> Any:
    from numba import njit

    while _makers:
        helper, make_loops, inline = _makers.pop()
        _helpers.append((helper, make_loops(), inline))
    for helper, body, inline in _helpers:
        _register(helper, body, inline)
    keep_on_disk(dispatcher := njit(function, nogil=True, **_OPTIONS))
    return dispatcher


@cache
def _register(helper: Callable[..., Any], body: Callable[..., Any], inline: bool) -> None:
    from numba import extending

    # A function that is not inlined is compiled twice: alone, and again within each kernel. The
    # process that compiles runs the first, and one that loads the cache runs the second. They give
    # the same bits only if neither may reorder its arithmetic.
    options: Any = _OPTIONS | ({"forceinline": True} if inline else {"fastmath": False})
    extending.overload(helper, options, strict=False, target="cpu")(lambda *_types: body)
