"""A user's own code: finding it by name, naming it in files, and saying when it is what failed.

A reference is `FILE.py:NAME` or `MODULE:NAME`, and may end in arguments, as `rule.py:Rule(pace=2)`
does. Loading one runs code. So only a reference that the user has typed is ever loaded, and never
one that was read from a stored file.
"""

import hashlib
import inspect
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator

from c4ppo.support.arguments import check_takes, split_arguments, with_arguments
from c4ppo.support.errors import DivergedError, InputError, suggestion
from c4ppo.support.files import user_path

UNKNOWN_FILE = "FILE.py"
"""Stands in a reference to code that has no file, such as a notebook's."""
_REFERENCE = re.compile(
    r"(?P<place>.+?\.py|[^\W\d]\w*(\.\w+)*):(?P<call>[^\W\d]\w*(\(.*)?)", re.IGNORECASE
)
_NOTE = "This came from "


def is_reference(value: object) -> bool:
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value))


class Reference(NamedTuple):
    place: str
    """A file or a module."""
    name: str
    arguments: dict[str, Any]

    @classmethod
    def read(cls, text: str) -> "Reference":
        if not (found := _REFERENCE.fullmatch(text)):
            raise InputError(f"{text!r} does not name code: write FILE.py:NAME or MODULE:NAME")
        return cls(found["place"], *split_arguments(found["call"]))

    @property
    def call(self) -> str:
        """All but the place, in one spelling."""
        return with_arguments(self.name, self.arguments)


class _WithArguments(partial[Any]):
    """What a reference with arguments names."""

    reference: str


def is_code(value: object) -> bool:
    return callable(value) or is_reference(value)


def _check_is_code(value: Any) -> Any:
    if is_reference(value):
        Reference.read(value)
    if not is_code(value):
        raise ValueError("input should be a function, FILE.py:NAME or MODULE:NAME")
    return value


Code = Annotated[str | Callable[..., Any], AfterValidator(_check_is_code)]
"""The type of a setting that is a user's own code, or a reference to it."""


def load_code(code: Any) -> Any:
    """What a reference names. Anything else is returned as it is."""
    if not isinstance(code, str):
        return code
    place, name, arguments = Reference.read(code)
    is_file = place.lower().endswith(".py")
    if is_file and not user_path(place).is_file():
        raise InputError(f"there is no file {place}, which {code} names")
    with as_input_errors(), running(f"importing {place}"), redirect_stdout(sys.stderr):
        module = _import_file(user_path(place).resolve()) if is_file else _import_module(place)
    if not callable(found := getattr(module, name, None)):
        hint = suggestion(name, vars(module))
        raise InputError(f"{place} has no function or class {name}{hint}")
    return _with_arguments(found, code) if arguments else found


@cache  # so that the same text gives the same game
def _with_arguments(found: Any, reference: str) -> _WithArguments:
    _, name, arguments = Reference.read(reference)
    check_takes(found, name, arguments)
    bound = _WithArguments(found, **arguments)
    bound.reference = reference
    return bound


def without_arguments(code: Any) -> Any:
    while isinstance(code, partial):
        code = code.func
    return code


def is_class(code: Any) -> bool:
    return isinstance(without_arguments(code), type)


def parameters_of(code: Any) -> set[str]:
    """Those of a torch module are its `forward`'s."""
    is_module = not isinstance(code, type) and hasattr(type(code), "forward")
    return set(inspect.signature(code.forward if is_module else code).parameters)


def made(kind: Any, **offered: Any) -> Any:
    """An instance. Its constructor gets those of the `offered` that it has a parameter for."""
    asked = parameters_of(kind) - getattr(kind, "keywords", {}).keys()
    return kind(**{name: value for name, value in offered.items() if name in asked})


@cache
def _import_file(path: Path) -> ModuleType:
    spec = util.spec_from_file_location(
        f"_own_{hashlib.sha256(bytes(path)).hexdigest()[:12]}", path
    )
    assert spec and spec.loader
    sys.modules[spec.name] = module = util.module_from_spec(spec)
    _search_too(path.parent)  # as when Python runs the file, it can import its neighbours
    spec.loader.exec_module(module)
    return module


def own_modules() -> list[ModuleType]:
    """Those that were loaded from the files that references name."""
    return [module for name, module in sys.modules.items() if name.startswith("_own_")]


def _import_module(name: str) -> ModuleType:
    _search_too(Path.cwd())
    return import_module(name)


def _search_too(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def name_of(code: Any) -> str:
    """The `NAME` of a reference, a function, a class or an instance."""
    reference = reference_to(code)
    return (
        Reference.read(reference).name if is_reference(reference) else reference.rpartition(":")[2]
    )


def reference_to(code: Any) -> str:
    """The reference under which a command would find this code."""
    if isinstance(code, str):
        return code
    if isinstance(code, _WithArguments):
        return code.reference
    code = without_arguments(code)
    code = code if hasattr(code, "__qualname__") else type(code)
    name = code.__name__ if code.__name__.isidentifier() else "function"
    module = inspect.getmodule(code)
    if not module or vars(module).get(name) is not code:
        return f"{UNKNOWN_FILE}:{name}"
    if module.__package__ and module.__name__ != "__main__":
        return f"{module.__name__}:{name}"
    file = getattr(module, "__file__", None)
    return f"{_from_here(file) if file else UNKNOWN_FILE}:{name}"


def _from_here(file: str) -> str:
    path = Path(file).resolve()
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


@contextmanager
def running(what: str) -> Iterator[None]:
    """Note on any error that it came from this code of the user's. The error keeps its type."""
    try:
        yield
    except (InputError, DivergedError):
        raise
    except Exception as error:
        error.add_note(_NOTE + what)
        raise


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Turn an error that `running` has noted into one line, which names the code and the place."""
    try:
        yield
    except Exception as error:
        notes = [note for note in getattr(error, "__notes__", []) if note.startswith(_NOTE)]
        if not notes:
            raise
        cause = f"{type(error).__name__}: {error}".rstrip(": ")
        raise InputError(
            f"{notes[0].removeprefix(_NOTE)} failed{place_of(error)}: {cause}"
        ) from error


def is_users(code: Any) -> bool:
    """Whether a function, a class or a module is neither ours, nor Python's, nor a library's."""
    if inspect.iscode(getattr(code, "__code__", None)):
        return _is_users_file(code.__code__.co_filename)
    name = code.__name__ if isinstance(code, ModuleType) else code.__module__
    if name.partition(".")[0] in sys.stdlib_module_names:
        return False
    return _is_users_file(getattr(sys.modules.get(name), "__file__", None) or UNKNOWN_FILE)


@cache
def _is_users_file(file: str) -> bool:
    installed = map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
    folders = (f"{folder}{os.sep}" for folder in (Path(__file__).parents[1], *installed))
    is_library = file.startswith((*folders, "<frozen"))
    return not is_library and {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def place_of(error: Exception) -> str:
    """The innermost line that is neither ours nor a library's."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if _is_users_file(frame.filename)]
    return f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
