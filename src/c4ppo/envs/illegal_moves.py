"""The three ways to treat an illegal move."""

from typing import Literal

import torch
from torch import Tensor

from c4ppo.games.chance import random_legal_moves
from c4ppo.support import devices
from c4ppo.support.errors import InputError

IllegalMoves = Literal["mask", "skip", "forfeit"]
"""Hide them from the learner, play a random legal move in their place, or lose the game."""


def is_legal(actions: Tensor, legal: Tensor) -> Tensor:
    in_range = actions.clamp(0, legal.shape[1] - 1)
    return (actions == in_range) & legal.gather(1, in_range[:, None])[:, 0]


def treat(
    rule: IllegalMoves, actions: Tensor, illegal: Tensor, legal: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """The moves to make, and a mask of the games that are forfeited."""
    # A GPU would have to wait for these checks, so there such a game is forfeited.
    if not devices.on_accelerator(illegal) and illegal.any():
        if not legal[illegal].any(1).all():
            raise InputError("a game that is not over has no legal move: end it, or allow a pass")
        if rule == "mask":  # the learner can't choose one, so some other player has
            raise InputError(f"a player chose the illegal action {int(actions[illegal][0])}")
    if rule == "skip":
        replacements = random_legal_moves(legal, generator)
        return replacements.where(illegal, actions), torch.zeros_like(illegal)
    return actions, illegal
