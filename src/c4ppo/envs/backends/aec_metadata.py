"""What a user's game says about itself in its `metadata`, which overrules the trial games."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from c4ppo.support.errors import InputError

DEFAULT_MAX_MOVES = 1000


class Declared(BaseModel):
    """`None` where the game says nothing. Other keys are PettingZoo's, and are ignored."""

    has_chance: bool | None = None
    hidden_information: bool | None = None
    max_payoff: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    max_moves: Annotated[int, Field(ge=1, le=30_000)] | None = None
    observation_keys: Annotated[list[str], Field(min_length=1)] | None = None


def declared_by(env: Any) -> Declared:
    try:
        return Declared.model_validate(dict(getattr(env, "metadata", {})))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f'metadata["{first["loc"][0]}"] is {first["input"]!r}: {first["msg"].lower()}'
        ) from None
