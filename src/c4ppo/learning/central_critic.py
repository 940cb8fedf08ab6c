"""The part of the critic that knows which opponent it faces. Only the update uses it."""

import torch
from torch import Tensor, nn

from c4ppo.collect.seating import SELF_PLAY

_SLOTS = 1024


class CentralCritic(nn.Module):
    """A correction of the value for each opponent: v + a + bv + cv².

    It comes after the network, so the actor can't see it. In self-play it changes nothing, since
    there one seat's value has to stay minus the other's.
    """

    def __init__(self) -> None:
        super().__init__()
        self.opponent_head = nn.Embedding.from_pretrained(torch.zeros(_SLOTS, 3), freeze=False)

    def forward(self, values: Tensor, opponent_id: Tensor) -> Tensor:
        offset, slope, curvature = self.opponent_head(opponent_id % _SLOTS).unbind(1)
        correction = offset + values * (slope + values * curvature)
        return values + correction * (opponent_id != SELF_PLAY)
