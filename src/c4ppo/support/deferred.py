"""A dataclass's tensor that is worked out only if someone reads it."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor

T = TypeVar("T")


def deferring(name: str) -> Callable[[type[T]], type[T]]:
    """Let that field take a function in place of its tensor. It is called at the first read."""

    def read(instance: Any) -> Tensor:
        if is_deferred(instance, name):
            vars(instance)[name] = vars(instance)[name]()
        return vars(instance)[name]

    def write(instance: Any, value: Tensor | Callable[[], Tensor]) -> None:
        instance.__dict__[name] = value

    def decorate(kind: type[T]) -> type[T]:
        setattr(kind, name, property(read, write))
        return kind

    return decorate


def is_deferred(instance: object, name: str) -> bool:
    return callable(vars(instance)[name])


def with_fields(instance: T, **changes: Any) -> T:
    """`dataclasses.replace`, without reading the deferred fields."""
    return type(instance)(**vars(instance) | changes)
