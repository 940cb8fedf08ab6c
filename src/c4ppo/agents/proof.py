"""`Proof`: the stored moves that make one network sure of its results, and what they secure."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from c4ppo.envs.illegal_moves import is_legal
from c4ppo.games.game import NO_MOVE
from c4ppo.support.checked_once import checked_once
from c4ppo.support.storage import StateDict, checksum

NEAR_TIE = 1e-3
"""A proof covers every move whose logit is this close to the best.

Other CPUs and the exports round differently, which has moved a margin by up to 0.00005.
"""


@dataclass(frozen=True, eq=False)
class Proof:
    """A position is known by its observation, since that is all that an exported agent is given."""

    seats: dict[str, dict[str, Any]]
    """For `first` or `second`, or both, the result of its walk, as `exploitability` gives it."""
    positions: Tensor
    """A row of bytes for each stored move: see `_as_rows`."""
    is_binary: bool
    """Whether all those observations hold only 0 and 1."""
    moves: Tensor
    weights_checksum: str
    """Of the weights that the proof is for."""

    @classmethod
    def of(cls, network: nn.Module, obs: Tensor, moves: Tensor, seats: StateDict) -> Self:
        is_binary = bool(_is_binary(obs).all())
        rows = torch.from_numpy(_as_rows(obs, is_binary=is_binary))
        return cls(seats, rows, is_binary, moves.int(), weights_checksum(network))

    @property
    def stored_moves(self) -> int:
        return len(self.moves)

    def observations(self, size: int) -> Tensor:
        """Those that have a stored move, (stored moves, size)."""
        rows = self.positions.numpy()
        values = np.unpackbits(rows, 1, size) if self.is_binary else rows.view(np.float32)
        return torch.from_numpy(values).float()

    def moves_in(self, obs: Tensor) -> Tensor:
        """The stored move for each observation, or `NO_MOVE`."""
        names = names_of(obs, is_binary=self.is_binary)
        if self._table.keys().isdisjoint(names):
            return torch.full((len(obs),), NO_MOVE)
        moves = torch.from_numpy(np.array([self._table.get(name, NO_MOVE) for name in names]))
        if self.is_binary:  # the bits of any other observation say too little about it
            found = (moves != NO_MOVE).nonzero()[:, 0]
            moves[found[~_is_binary(obs[found].cpu())]] = NO_MOVE
        return moves

    def overrule(self, top_moves: Tensor, obs: Tensor, action_mask: Tensor) -> Tensor:
        """The network's top moves, but for the stored ones. Other rules may forbid one of those."""
        stored = self.moves_in(obs).to(top_moves.device)
        return stored.where(is_legal(stored, action_mask.to(stored.device)), top_moves)

    def to_tree(self) -> StateDict:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    @cached_property
    def _table(self) -> dict[bytes, int]:
        return dict(zip(_names(self.positions.numpy()), self.moves.tolist(), strict=True))


def network_and(stored_moves: int) -> str:
    """What a proven agent is called, since stored moves are no skill of its network's."""
    return f"a network and {stored_moves:,} stored move{'' if stored_moves == 1 else 's'}"


@checked_once("weights")
def weights_checksum(network: nn.Module) -> str:
    """The same on any device, and in float64."""
    return checksum_of_state(network.state_dict())


def checksum_of_state(state: StateDict) -> str:
    return checksum({name: w.float() for name, w in state.items() if isinstance(w, Tensor)})


def names_of(obs: Tensor, *, is_binary: bool = False) -> list[bytes]:
    """Each observation as the key of a table of stored moves."""
    return _names(_as_rows(obs, is_binary=is_binary))


def _is_binary(obs: Tensor) -> Tensor:
    return ((obs == 0) | (obs == 1)).all(1)


def _as_rows(obs: Tensor, *, is_binary: bool) -> np.ndarray:
    """A bit for each value if they are all 0 or 1, and else the four bytes of its float32."""
    values = obs.float().cpu().numpy()
    return np.packbits(values == 1, 1) if is_binary else (values + 0.0).view(np.uint8)  # no -0.0


def _names(rows: np.ndarray) -> list[bytes]:
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1]}")[:, 0].tolist()
