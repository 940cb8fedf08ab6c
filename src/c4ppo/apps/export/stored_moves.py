"""A proof's stored moves as tensor operations, which can be exported with the network."""

import torch
from torch import Tensor, nn

from c4ppo.agents.proof import Proof

_NOT_CHOSEN = -1e4
"""The log-probability of the other legal moves. An illegal move's is lower still."""


class StoredMoves(nn.Module):
    """`Proof.moves_in` without a dictionary: it finds the nearest observation, and compares it."""

    observations: Tensor
    moves: Tensor

    def __init__(self, proof: Proof, observation_size: int) -> None:
        super().__init__()
        obs = proof.observations(observation_size)
        self.register_buffer("observations", obs.byte() if proof.is_binary else obs)
        self.register_buffer("moves", proof.moves.long())
        self._exact_type = torch.float32 if proof.is_binary else torch.float64

    def forward(self, obs: Tensor, log_probs: Tensor) -> Tensor:
        known, obs = self.observations.to(self._exact_type), obs.to(self._exact_type)
        nearest = ((known * known).sum(1) - 2 * obs @ known.T).argmin(1)
        is_stored = (known[nearest] - obs).abs().sum(1, keepdim=True) == 0
        is_the_move = self.moves[nearest][:, None] == torch.arange(log_probs.shape[1])
        certain = torch.where(is_the_move, 0.0, log_probs.clamp(max=_NOT_CHOSEN))
        return torch.where(is_stored, certain, log_probs)
