"""The rules that sit on top of every backend, as pure functions."""

import torch
from torch import Tensor


def add_agent_indicator(boards: Tensor, seat: Tensor) -> Tensor:
    """Append a one-hot of whose observation each flat board is."""
    second = seat[:, None].to(boards.dtype)
    return torch.cat([boards, 1 - second, second], 1)


def is_legal(actions: Tensor, legal: Tensor) -> Tensor:
    in_range = actions.clamp(0, legal.shape[1] - 1)
    return (actions == in_range) & legal.gather(1, in_range[:, None])[:, 0]


def random_legal_moves(legal: Tensor, generator: torch.Generator) -> Tensor:
    noise = torch.rand(legal.shape, generator=generator, device=legal.device)
    return (noise + legal).argmax(1)


def skip_illegal_moves(actions: Tensor, legal: Tensor, generator: torch.Generator) -> Tensor:
    """Put a random legal move in the place of each illegal one."""
    return actions.where(is_legal(actions, legal), random_legal_moves(legal, generator))


def completes_sequence(moves: Tensor, length: Tensor, sequence: tuple[int, ...]) -> Tensor:
    """Whether the last move was the first player's, and ended `sequence` among its own moves.

    Args:
        moves: Each game's moves so far, (games, any).
        length: How many each game has, (games,).
        sequence: The first player's consecutive moves to look for.
    """
    plies = length[:, None] + torch.arange(1 - 2 * len(sequence), 0, 2, device=moves.device)
    played = moves.gather(1, plies.clamp(min=0))
    matches = torch.stack([played[:, step] == move for step, move in enumerate(sequence)], 1)
    return (length % 2 == 1) & (matches & (plies >= 0)).all(1)
