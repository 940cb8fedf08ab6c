"""The board of a game whose pieces stand on cells, as data for the page."""

from functools import lru_cache
from typing import Any

import torch

from c4ppo.envs.make import make_env
from c4ppo.games.board.looks import Piece
from c4ppo.games.board.simulator import BoardSimulator
from c4ppo.games.chance import random_legal_moves
from c4ppo.games.game import Game
from c4ppo.games.grid import moves_are_cells
from c4ppo.games.positions import Positions

_TRIAL_GAMES, _MOST_STEPS = 32, 150


def cells_of(position: Positions) -> dict[str, Any] | None:
    """`None` if the game has no such board."""
    simulator, game = position.simulator, position.simulator.game
    if isinstance(simulator, BoardSimulator):
        pieces = [piece for row in simulator.pieces(position.state) for piece in row]
        is_hexagonal = simulator.rules.game.hexagonal
    elif owners := _owners_of_looks(game, game.factory):
        pieces = [Piece(owners.get(look), "") for look in _looks(position)[0].tolist()]
        is_hexagonal = str(game.openspiel_name).partition("(")[0] == "hex"
    else:
        return None
    _, rows, columns = game.grid_shape
    # Another library's game may name its cells in any way.
    looks = {"hexagonal": is_hexagonal, "has_labels": game.board is not None and columns <= 26}
    return {"rows": rows, "columns": columns, "pieces": pieces} | looks


def _looks(positions: Positions) -> torch.Tensor:
    """The first plane that is set in each cell as seat 0 sees it, or -1, (games, cells)."""
    planes = positions.simulator.game.planes_in(positions.observe(torch.zeros_like(positions.seat)))
    return (planes > 0).long().argmax(1).masked_fill(~(planes > 0).any(1), -1)


@lru_cache(maxsize=8)
def _owners_of_looks(game: Game, _factory: object) -> dict[int, int] | None:
    """The seat of each look, if in trial games each move puts a stone on the cell that it names."""
    if not (game.allows_openings and game.has_grid):
        return None
    _, rows, columns = game.grid_shape
    if not moves_are_cells(game.num_actions, rows * columns):
        return None
    env, empty, placed = make_env(game, _TRIAL_GAMES, seed=0), set[int](), set[tuple[int, int]]()
    for _ in range(_MOST_STEPS):
        moves, seats = random_legal_moves(env.legal(), env.generator), env.seat
        boards = (~env.over & (moves < rows * columns)).nonzero()[:, 0]
        empty |= set(_looks(env.positions)[boards, moves[boards]].tolist())
        env.step(moves)
        looks = _looks(env.positions)[boards, moves[boards]]
        placed |= set(zip(looks.tolist(), seats[boards].tolist(), strict=True))
    owners = dict(placed)
    return owners if len(owners) == len(placed) and empty.isdisjoint(owners) else None
