"""Checking what a network returns, so that a user's mistake is named where it is made."""

import re
from typing import Any

from torch import Tensor

from c4ppo.games.game import Game
from c4ppo.games.multi_discrete import joint_logits
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import place_of

_ABOUT_SHAPES = re.compile(r"shape|size|dimension|Expected \dD")


def checked_outputs(
    outputs: Any, action_mask: Tensor, game: Game, title: str
) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    """The logits, the values, and the optional dict of more outputs. `title` names the network."""
    need_tensors = f"{title} must return two tensors: the logits and the values"
    if not isinstance(outputs, tuple | list) or len(outputs) not in (2, 3):
        raise InputError(need_tensors)
    logits, values = outputs[0], outputs[1]
    more = outputs[2] if len(outputs) == 3 else {}
    if game.action_parts:
        logits = joint_logits(logits, game.action_parts)
    if not (isinstance(logits, Tensor) and isinstance(values, Tensor)):
        raise InputError(need_tensors)
    if not isinstance(more, dict) or not all(_has_rows(output, logits) for output in more.values()):
        raise InputError(
            f"the third result of {title} must be a dict of tensors, each with one row for each "
            "position"
        )
    if logits.shape != action_mask.shape or values.numel() != logits.shape[0]:
        raise InputError(
            f"{title} must return logits {tuple(action_mask.shape)} and one value a row, "
            f"not {tuple(logits.shape)} and {tuple(values.shape)}"
        )
    return logits, values, more


def _has_rows(output: object, logits: Tensor) -> bool:
    return isinstance(output, Tensor) and output.shape[:1] == logits.shape[:1]


def explain_if_about_shapes(
    error: Exception, inputs: Tensor, game: Game, title: str, *, has_features: bool
) -> None:
    """Say what the network was given, since torch's own message does not."""
    if not _ABOUT_SHAPES.search(str(error)):
        return
    given = f"its features, {tuple(inputs.shape)}"
    if not has_features:
        given = (
            f"flat observations, {tuple(inputs.shape)}: the board of the shape "
            f"{game.board_shape}, and then two values for the seat. For planes, set "
            "self.features = c4ppo.Planes(game)"
        )
    raise InputError(f"{title} failed{place_of(error)} on {given}. Torch says: {error}") from error
