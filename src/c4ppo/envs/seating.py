"""Who sits at each board. It lasts between rollouts, so that a game keeps its opponent."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from c4ppo.storage import Tree

SELF_PLAY = -1
_VACANT = -1
_TENSORS = ("episode", "learner_seat", "opponent_id", "_episodes")


class Seating:
    def __init__(self, count: int, device: torch.device) -> None:
        self.episode = torch.full((count,), _VACANT, device=device)
        self.learner_seat = (torch.arange(count, device=device) + 1) % 2  # each game flips it
        self.opponent_id = torch.full((count,), SELF_PLAY, device=device)
        self.opponents: dict[int, Any] = {}
        """The players by `opponent_id`. Ids count up from 0, and are never used again."""
        self.token = object()
        """Tells these episode numbers from another batch's."""
        self._episodes, self._enrolled = self.episode.new_zeros(()), 0

    def enrol(self, players: Sequence[Any]) -> Tensor:
        """The ids of these players (`None` is self-play). Others go once their games end."""
        playing = set(self.opponent_id.unique().tolist())
        self.opponents = {
            key: player
            for key, player in self.opponents.items()
            if key in playing or player in players
        }
        return self.opponent_id.new_tensor([self._id_of(player) for player in players])

    def learner_has(self, seat: Tensor | int) -> Tensor:
        return (self.opponent_id == SELF_PLAY) | (self.learner_seat == seat)

    def vacate(self, which: Tensor) -> None:
        self.episode = self.episode.masked_fill(which, _VACANT)

    def fill(self, drawn_ids: Tensor) -> None:
        """Give every new game its number, its drawn opponent and the learner's other seat."""
        vacant = self.episode == _VACANT
        self.episode = torch.where(vacant, self._episodes + vacant.cumsum(0) - 1, self.episode)
        self.learner_seat = self.learner_seat ^ vacant
        self.opponent_id = drawn_ids.where(vacant, self.opponent_id)
        self._episodes = self._episodes + vacant.sum()

    def state_dict(self, pack: Callable[[Any], Tree]) -> Tree:
        return {name: getattr(self, name) for name in _TENSORS} | {
            "opponents": [(key, pack(player)) for key, player in self.opponents.items()],
            "enrolled": self._enrolled,
        }

    def load_state_dict(self, state: Tree, unpack: Callable[[Tree], Any]) -> None:
        for name in _TENSORS:
            setattr(self, name, state[name].to(self.episode.device))
        self.opponents = {key: unpack(packed) for key, packed in state["opponents"]}
        self._enrolled = state["enrolled"]

    def _id_of(self, player: Any) -> int:
        if player is None:
            return SELF_PLAY
        for key, known in self.opponents.items():
            if known == player:
                return key
        self.opponents[self._enrolled] = player
        self._enrolled += 1
        return self._enrolled - 1
