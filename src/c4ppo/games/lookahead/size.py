"""How large a game is, estimated from the first moves of a few random games."""

from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.games.chance import after_chance, luck_from, random_legal_moves
from c4ppo.games.game import NO_MOVE
from c4ppo.games.positions import Positions
from c4ppo.games.simulator import Simulator
from c4ppo.support.seeding import seeded

_GAMES, _MOST_STEPS = 32, 64
_LONG_GAMES, _MOST_STEPS_OF_LONG_GAMES = 4, 500


class Size(NamedTuple):
    histories: float
    """The nodes of its tree, with no two merged."""
    branching: float
    """The mean number of legal moves."""
    length: float
    """The mean number of moves in a random game, counted up to some hundreds."""


def estimated_size(simulator: Simulator) -> Size:
    """Knuth's estimate: in a random game, each node stands for all that were as likely."""
    positions, generator = Positions.start(simulator, _GAMES), seeded(0)
    widths, histories, moves = torch.ones(_GAMES, dtype=torch.float64), 1.0, []
    for _ in range(_MOST_STEPS):
        rows, actions, _ = positions.options()
        if not len(rows):
            break
        counts = rows.bincount(minlength=_GAMES)
        moves.append(counts[(counts > 0) & (positions.seat >= 0)])
        histories += float((widths := widths * counts).mean())
        places = counts.cumsum(0) - counts + torch.rand(_GAMES, generator=generator) * counts
        chosen = actions[places.long().clamp(max=len(actions) - 1)]
        positions = positions.after(chosen.where(counts > 0, NO_MOVE))
    lengths = positions.length.float()
    if len(running := (~positions.over).nonzero()[:, 0]):
        lengths[running] = _mean_length(positions.select(running[:_LONG_GAMES]), generator)
    return Size(histories, float(torch.cat(moves).float().mean()), float(lengths.mean()))


def _mean_length(positions: Positions, generator: torch.Generator) -> Tensor:
    luck = luck_from(torch.arange(len(positions)))
    for _ in range(_MOST_STEPS_OF_LONG_GAMES):
        if (positions := after_chance(positions, luck)).over.all():
            break
        moves = random_legal_moves(positions.legal(), generator)
        positions = positions.after(moves.masked_fill(positions.over, NO_MOVE))
    return positions.length.float().mean()
