"""The settings of `update_model`: the core's, and the weights of the objectives that it adds."""

from typing import Annotated

from c4ppo.ppo.settings import PpoSettings, TrainShare
from c4ppo.support.settings import Maybe, NonNegative, UsedIf

_WITH_TEACHER = UsedIf(lambda c: c.teacher is not None, "without a teacher")


class LossSettings(PpoSettings):
    """The update"""

    novelty_coef: NonNegative = 0.0
    """The weight of a bonus for differing from archived policies."""
    tactics_coef: NonNegative = 0.0
    """The weight of a loss for passing up a win in one, or allowing one. A run has a default."""
    teacher_coef: Annotated[NonNegative, _WITH_TEACHER] = 1.0
    """The weight of the loss towards the teacher's policy and value."""
    teacher_share: Annotated[Maybe[TrainShare], _WITH_TEACHER] = None
    """The share of the rows that it is asked about. By default all for a network, and else 0.02."""
