"""Learning by the values alone, for a network whose policy follows from its values."""

import torch

from c4ppo.collect.data import RolloutData
from c4ppo.collect.protocols import Policy, Prediction
from c4ppo.ppo.clipped import value_loss
from c4ppo.ppo.objective import Columns, Objective, Terms
from c4ppo.support.errors import InputError

NEEDS_LOOKAHEAD = (
    "the objective values trains no policy, so it needs a network that scores each move by where "
    "it leads: tables, in Connect Four or in a BoardGame with few moves"
)


class Values(Objective):
    is_traceable = True

    def prepare(self, data: RolloutData, agent: Policy) -> Columns:
        if not agent.temperature:
            raise InputError(NEEDS_LOOKAHEAD)
        return {"policy_rows": torch.zeros_like(data.dones)}

    def loss(self, batch: Columns, prediction: Prediction) -> Terms:
        return {
            "value_loss": value_loss(prediction.values, batch["values"], batch["returns"], None)
        }
