"""The features of `tables` with a policy head: the symmetric images of a position."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from c4ppo.agents.tables.board_features import Boards
from c4ppo.agents.tables.grid import Grid
from c4ppo.envs.symmetries import Symmetry
from c4ppo.games.game import Game


@dataclass(frozen=True)
class Images:
    """From observations to the states of the cells, in one image after the other."""

    game: Game
    grid: Grid
    symmetries: tuple[Symmetry, ...] = field(repr=False)

    def __call__(self, obs: Tensor) -> Tensor:
        planes, seats, size = (
            self.game.planes_in(obs),
            obs[:, -1],
            self.grid.rows * self.grid.columns,
        )
        by_order = {
            order: self.grid.boards(planes[:, list(order)], seats)
            for order in dict.fromkeys(symmetry.planes for symmetry in self.symmetries)
        }
        images = []
        for order, cells, _ in self.symmetries:
            places = torch.arange(by_order[order].shape[1], device=obs.device)
            layers = places[: self.grid.cells].view(-1, size)[:, list(cells)].flatten()
            images.append(
                by_order[order].index_select(1, torch.cat([layers, places[len(layers) :]]))
            )
        return torch.cat(images, 1)


@dataclass(frozen=True)
class ImagesAndWins(Images):
    """Those, and then a mask of the moves that win at once."""

    boards: Boards

    def __call__(self, obs: Tensor) -> Tensor:
        wins = self.boards.winning_moves(self.boards(obs).cpu().numpy())
        return torch.cat([super().__call__(obs), torch.from_numpy(wins).to(obs.device)], 1)

    def play_by(self, game: Game) -> None:
        self.boards.play_by(game)


NeedsRules = Boards | ImagesAndWins
"""The features that look ahead by the rules of a `BoardGame`, which no file holds."""
