"""The symmetries that a game declares, tried by playing each random game and its image at once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c4ppo.envs.simulators import simulator_of
from c4ppo.games.chance import after_chance, luck_from, random_legal_moves
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.grid import IDENTITY, SYMMETRIES, TRANSPOSE, cell_images, move_images
from c4ppo.games.positions import Positions
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded

_GAMES, _MOST_STEPS = 16, 100
_OF_OPENSPIEL = {
    **dict.fromkeys(["tic_tac_toe", "mnk", "gomoku", "go", "othello"], "square"),
    "hex": "half-turn",
    "connect_four": "mirror",
}
_HEX_PLANES = 0, 2, 1, 3, 4, 5, 7, 6, 8
"""OpenSpiel marks which edge a stone is joined to, and half a turn swaps the edges."""


class Symmetry(NamedTuple):
    """Where it moves each plane, each cell and each action."""

    planes: tuple[int, ...]
    cells: tuple[int, ...]
    moves: tuple[int, ...]


def symmetries_of(game: Game) -> list[Symmetry]:
    """Those of the declared ones that turn its trial games into games. The identity is first.

    One that changes the first position, as half of Othello's do, is not among them.
    """
    planes, rows, columns = game.grid_shape
    kind = str(game.openspiel_name).partition("(")[0]
    declared = SYMMETRIES[game.symmetries if game.own_rules else _OF_OPENSPIEL.get(kind)]
    order = _HEX_PLANES if (kind, planes) == ("hex", len(_HEX_PLANES)) else tuple(range(planes))
    found = [Symmetry(*(tuple(range(n)) for n in (planes, rows * columns, game.num_actions)))]
    for number in declared[1:]:
        if rows == columns or not number & TRANSPOSE:
            cells = tuple(cell_images(number, rows, columns).tolist())
            numberings = move_images(number, game.num_actions, rows, columns)
            candidates = [Symmetry(order, cells, tuple(moves.tolist())) for moves in numberings]
            found += [symmetry for symmetry in candidates if _holds(game, symmetry)][:1]
    return found


def check_symmetries(game: Game) -> None:
    """Refuse a `BatchedGame` whose trial games do not bear out what it declares."""
    claim = f"{game.name}.symmetries is {game.symmetries}"
    if not game.has_grid:
        raise InputError(f"{claim}, but observe gives no grid: its shape is {game.board_shape}")
    _, rows, columns = game.grid_shape
    if game.symmetries == "square" and rows != columns:
        raise InputError(f"{claim}, but the board is {rows} by {columns}")
    start = _views(_new_games(game))[0].numpy()
    declared = SYMMETRIES[game.symmetries]
    keep_start = [
        n for n in declared if np.array_equal(start, start[:, cell_images(n, rows, columns)])
    ]
    if keep_start == [IDENTITY]:
        raise InputError(f"{claim}, but the first position is not symmetric, so no game shows that")
    if len(symmetries_of(game)) < len(keep_start):
        raise InputError(
            f"{claim}, but the image of a trial game has other moves, observations or payoffs. "
            "The moves must be cells, pairs of cells or columns"
        )


def _new_games(game: Game) -> Positions:
    return after_chance(
        Positions.start(simulator_of(game), _GAMES), luck_from(torch.arange(_GAMES))
    )


def _views(positions: Positions) -> Tensor:
    return positions.simulator.game.planes_in(positions.observe())


def _holds(game: Game, symmetry: Symmetry) -> bool:
    planes, cells, moves = map(torch.tensor, symmetry)
    one, image, generator = _new_games(game), _new_games(game), seeded(0)
    lucks = [luck_from(torch.arange(_GAMES)) for _ in range(2)]
    for _ in range(_MOST_STEPS):
        running = ~one.over
        if not (one.over.equal(image.over) and one.paid.allclose(image.paid)):
            return False
        if not running.any():
            break
        look_alike = _views(one)[running].equal(_views(image)[running][:, planes][..., cells])
        if not (look_alike and one.legal()[running].equal(image.legal()[running][:, moves])):
            return False
        actions = random_legal_moves(one.legal(), generator)
        one = after_chance(one.after(actions.where(running, NO_MOVE)), lucks[0])
        image = after_chance(image.after(moves[actions].where(running, NO_MOVE)), lucks[1])
    return True
