"""Compiling a user's class with Numba, as it is.

Compiled code can't hold a Python object. So `self` becomes an empty value, of a type that is made
for this one instance and that is given its methods and constants. Numba's `jitclass`
would need the fields declared, and can't check bounds unless the whole process does.
"""

import inspect
import linecache
import re
from collections.abc import Callable
from functools import cache, wraps
from itertools import count
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from c4ppo.support.own_code import is_users

_OPTIONS: dict[str, Any] = {"boundscheck": True, "forceinline": True}
_numbers = count()
_ADVICE = {
    r"yield|genexpr|\b(any|all)\(": "write a loop, or a list in square brackets inside sum()",
    r"super\(": "call a method of another name in the place of super()",
    r"setattr|self\.\w+ *[-+]?= ": "keep all of the position on the board, and nothing on self",
    r"class 'dict'|class 'set'": "keep constants in tuples or in NumPy arrays",
    r"recursi": "write a loop with a list of what is still to do",
    r"getitem\(Tuple|getiter": "give all the items of a constant one type and one length",
    r"unify": "give a variable, and all that a method returns, one type",
    r"imprecise|undefined": "give the empty list an item somewhere, so that its type is known",
}
_USUAL_ADVICE = "keep to loops, ifs, numbers, lists, tuples and NumPy's arrays"


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function whose first argument may be a `stand_in`."""
    from numba import njit

    return njit(function, nogil=True, **_OPTIONS)


def stand_in(instance: object) -> object:
    """What takes the instance's place in compiled code. Only what is used gets compiled."""
    from numba import extending, types

    kind = type("Instance", (types.Dummy,), {})
    extending.register_model(kind)(extending.models.OpaqueModel)
    extending.unbox(kind)(lambda _t, _o, c: extending.NativeValue(c.context.get_dummy_value()))
    translate = _Translator()
    register: Any
    body: Any
    for name in dir(instance):
        member = inspect.getattr_static(instance, name, None)
        if isinstance(member, classmethod):
            member = member.__func__
        if name.startswith("__"):
            continue
        if isinstance(member, FunctionType):
            register, body = extending.overload_method, translate.copy_of(member)
        elif isinstance(member, property) and isinstance(member.fget, FunctionType):
            register, body = extending.overload_attribute, translate.copy_of(member.fget)
        else:
            value = member.__func__ if isinstance(member, staticmethod) else member
            register, body = extending.overload_attribute, _returning(translate(value))
        register(kind, name, jit_options=_OPTIONS, strict=False)(_choosing(body))
    return SimpleNamespace(_numba_type_=kind(f"{type(instance).__name__}_{next(_numbers)}"))


def _returning(value: object) -> Callable[..., Any]:
    return lambda self: value


def _choosing(body: Callable[..., Any]) -> Callable[..., Any]:
    """Numba asks this for the code that suits some types. It reads its signature too."""
    return wraps(body)(lambda *_types, **_more: body)


class _Translator:
    """Turns what a function finds around it into what compiled code can use."""

    def __init__(self) -> None:
        self._done: dict[int, object] = {}

    def __call__(self, value: Any) -> Any:
        if type(value) in (list, tuple, range):
            return tuple(map(self, value))
        if id(value) in self._done:
            return self._done[id(value)]
        if isinstance(value, FunctionType) and is_users(value):
            return self._function(value)
        if isinstance(value, type | ModuleType) and is_users(value) and not _is_known(value):
            return self._namespace(value)
        return value

    def copy_of(self, function: FunctionType) -> FunctionType:
        """The same code, with translated globals and closure."""
        self._fill(copy := _blank_copy(function), function)
        return copy

    def _function(self, function: FunctionType) -> object:
        from numba import njit

        self._done[id(function)] = njit(copy := _blank_copy(function), **_OPTIONS)
        self._fill(copy, function)  # only now, since it may call itself
        return self._done[id(function)]

    def _namespace(self, original: Any) -> ModuleType:
        """For `Game.SIZE` or `helpers.count(board)`. Numba reads a module's attributes."""
        self._done[id(original)] = namespace = ModuleType(original.__name__)
        names = [name for name in dir(original) if not name.startswith("__")]
        vars(namespace).update({name: self(getattr(original, name, None)) for name in names})
        return namespace

    def _fill(self, copy: FunctionType, original: FunctionType) -> None:
        for name in _names_in(original.__code__) & original.__globals__.keys():
            copy.__globals__[name] = self(original.__globals__[name])
        for new, old in zip(copy.__closure__ or (), original.__closure__ or (), strict=True):
            new.cell_contents = self(old.cell_contents)


def _is_known(kind: Any) -> bool:
    """Numba has its own ways with exceptions, named tuples and enums."""
    is_class = isinstance(kind, type)
    return is_class and (issubclass(kind, BaseException | tuple) or hasattr(kind, "__members__"))


def _blank_copy(function: FunctionType) -> FunctionType:
    cells = tuple(CellType() for _ in function.__closure__ or ())
    surroundings = {"__name__": __name__}
    return FunctionType(function.__code__, surroundings, None, function.__defaults__, cells)


def _names_in(code: CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_names_in, inner))


def obstacle_in(error: Exception) -> str:
    """From pages of Numba's message: the user's line, and what to write there."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    places = re.findall(r'File "(.+?)", line (\d+)|(?:at|in) \(?(\S+?) \((\d+)\)', text)
    own = [(a or c, int(b or d)) for a, b, c, d in places if _is_users_place(a or c)]
    line = linecache.getline(*own[0]).strip() if own else ""
    evidence = f"{line}\n{text.partition('During:')[0]}"
    advice = next((words for sign, words in _ADVICE.items() if re.search(sign, evidence)), None)
    place = f"{Path(own[0][0]).name}, line {own[0][1]}" if own else "it"
    return f"Numba can't compile {place}{f' ({line})' * bool(line)}: {advice or _USUAL_ADVICE}"


def _is_users_place(file: str) -> bool:
    code = compile("", str(Path(file).resolve()), "exec")
    return not file.startswith(("<string>", "unknown")) and is_users(FunctionType(code, {}))
