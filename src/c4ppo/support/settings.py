"""The base of every group of settings: immutable, validated, and forgiving about spelling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from os import PathLike
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from c4ppo.support.errors import InputError, suggestion

T = TypeVar("T")


def _whole_number(value: Any) -> Any:
    """Read `1e6` as a count, and refuse `true`, which Python would take for 1."""
    if isinstance(value, bool):
        raise ValueError("input should be a whole number")
    try:
        number = Decimal(value) if isinstance(value, str) else None
    except InvalidOperation:
        return value
    if number is not None and number.is_finite() and number.adjusted() < 20:
        return int(number) if number == int(number) else float(number)
    return value


def none_by_name(value: Any) -> Any:
    """Neither TOML nor a command line has a null, so both write `none`."""
    return None if isinstance(value, str) and value.lower() == "none" else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | PathLike) or callable(value) else value


Whole = Annotated[int, BeforeValidator(_whole_number), Field(ge=0, lt=2**63)]
Count = Annotated[int, BeforeValidator(_whole_number), Field(ge=1, lt=2**63)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, le=1e30)]
NonNegative = Annotated[float, Field(ge=0, le=1e30)]
Maybe = Annotated[T | None, BeforeValidator(none_by_name)]
Several = Annotated[tuple[T, ...], BeforeValidator(_as_list)]


@dataclass(frozen=True)
class Fact:
    """Something that is true of a setting. It stands in the setting's `Annotated` type."""

    meaning: str


ADJUSTABLE = Fact("A resume may change it.")
AUTOMATIC = Fact("`None` leaves the choice to the run, which stores what it chose.")
OWN_CODE = Fact("It may be a user's code. Only its name is stored, so a resume needs it again.")
PLACE = Fact("It says where the run is, and is not stored, so that the folder can move.")


@dataclass(frozen=True)
class UsedIf:
    """The condition on a run's `Config` under which a setting has an effect."""

    condition: Callable[[Any], object]
    otherwise: str
    """Completes "NAME has no effect", and may refer to `{config}`."""


_INTEGER: TypeAdapter[int] = TypeAdapter(Annotated[int, BeforeValidator(_whole_number)])


def whole(name: str, value: Any, least: int = 0) -> int:
    """A function's argument as an int. `4.0` and `1e3` will do, as they do in a setting."""
    try:
        number = _INTEGER.validate_python(value)
    except ValidationError:
        raise InputError(f"{name} must be a whole number, not {value!r}") from None
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {value}")
    return number


def choices(annotation: Any) -> tuple[str, ...]:
    """The words that a setting's type allows, if it names any."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(word for part in get_args(annotation) for word in choices(part))


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    """The words of a command line that gives these settings."""
    words = []
    for name, value in settings.items():
        words += [
            f"--{name.replace('_', '-')}",
            *map(str, value if isinstance(value, list) else [value]),
        ]
    return words


def normalize_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Letter case, and `-` against `_`, make no difference to a setting's name."""
    normalized: dict[str, Any] = {}
    for key, value in values.items():
        name = key.lower().replace("-", "_")
        if name in normalized:
            raise InputError(f"{name} is set twice")
        normalized[name] = value
    return normalized


class Settings(BaseModel):
    """Each field's docstring is its line of help. A bad value raises a one-line `InputError`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def names_with(cls, fact: Fact | UsedIf) -> set[str]:
        return {name for name, field in cls.model_fields.items() if fact in field.metadata}

    def without_effect(self) -> list[str]:
        """A sentence for each setting that was changed, but that the others leave unused."""
        return [
            f"{name} has no effect {need.otherwise.format(config=self)}"
            for name, field in type(self).model_fields.items()
            for need in field.metadata
            if isinstance(need, UsedIf)
            and getattr(self, name) != field.default
            and not need.condition(self)
        ]

    def __init__(self, **values: Any) -> None:
        fields = type(self).model_fields
        for name, value in values.items():
            if name not in fields:
                raise InputError(f"unknown setting {name!r}{suggestion(name, fields)}")
            if isinstance(value, str) and value.lower() in choices(fields[name].annotation):
                values[name] = value.lower()
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            if first["loc"]:
                cause = f"{first['loc'][0]} = {first['input']!r}: {cause[0].lower()}{cause[1:]}"
            raise InputError(cause) from None
