"""Who plays on each board. It lasts between rollouts, so that a game keeps its opponent."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Player = Any
"""Only `Opponents.ask` knows what to do with one."""
StateDict = dict[str, Any]

SELF_PLAY = -1
"""The `opponent_id` of a game in which the learner has both seats."""
_NOT_SEATED = -1
_TENSORS = ("episode", "learner_seat", "opponent_id")


class Seating:
    """The number, the opponent and the learner's seat of each game in a batch."""

    def __init__(self, boards: int, device: torch.device) -> None:
        self.episode = torch.full((boards,), _NOT_SEATED, device=device)
        self.learner_seat = (torch.arange(boards, device=device) + 1) % 2
        self.opponent_id = torch.full_like(self.episode, SELF_PLAY)
        self.opponents: dict[int, Player] = {}
        """The players by `opponent_id`. Ids count up from 0, and are never used again."""
        self.token = object()
        """Identifies this batch, since another batch uses the same episode numbers."""
        self.episodes, self._next_id = self.episode.new_zeros(()), 0
        self.seated_at = torch.full_like(self.episode, _NOT_SEATED)
        """The environment's `resets` when each game was seated. A new game makes them differ."""

    def ids_of(self, players: Sequence[Player | None]) -> Tensor:
        """The ids of these players, among whom `None` stands for self-play.

        Any earlier opponent that is not among them is dropped once its last game has ended.
        """
        playing = set(self.opponent_id.unique().tolist())
        self.opponents = {
            key: player
            for key, player in self.opponents.items()
            if key in playing or player in players
        }
        return self.opponent_id.new_tensor([self._id_of(player) for player in players])

    def learner_has(self, seat: Tensor | int) -> Tensor:
        return (self.opponent_id == SELF_PLAY) | (self.learner_seat == seat)

    def seat_new_games(self, resets: Tensor, drawn_ids: Tensor) -> None:
        """Give every new game its number and its drawn opponent, and swap the learner's seat."""
        new, self.seated_at = resets != self.seated_at, resets.clone()
        self.episode = torch.where(new, self.episodes + new.cumsum(0) - 1, self.episode)
        self.learner_seat = self.learner_seat ^ new
        self.opponent_id = drawn_ids.where(new, self.opponent_id)
        self.episodes = self.episodes + new.sum()

    def state_dict(self, resets: Tensor, pack: Callable[[Player], StateDict]) -> StateDict:
        return {name: getattr(self, name) for name in _TENSORS} | {
            "episode": self.episode.masked_fill(resets != self.seated_at, _NOT_SEATED),
            "_episodes": self.episodes,
            "opponents": [(key, pack(player)) for key, player in self.opponents.items()],
            "enrolled": self._next_id,
        }

    def load_state_dict(
        self, resets: Tensor, state: StateDict, unpack: Callable[[StateDict], Player]
    ) -> None:
        """Call it after the environment has loaded its own state."""
        for name in _TENSORS:
            setattr(self, name, state[name].to(resets.device))
        self.episodes = state["_episodes"].to(resets.device)
        self.seated_at = resets.masked_fill(self.episode == _NOT_SEATED, _NOT_SEATED)
        self.opponents = {key: unpack(packed) for key, packed in state["opponents"]}
        self._next_id = state["enrolled"]

    def _id_of(self, player: Player | None) -> int:
        if player is None:
            return SELF_PLAY
        for key, known in self.opponents.items():
            if known == player:
                return key
        self.opponents[self._next_id] = player
        self._next_id += 1
        return self._next_id - 1
