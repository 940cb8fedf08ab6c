"""Which `tables` network a game gets."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import torch
from pydantic import TypeAdapter

from c4ppo.agents.tables.board_features import Boards
from c4ppo.agents.tables.column_features import Bitboards, columns_of
from c4ppo.agents.tables.columns import column_layout
from c4ppo.agents.tables.grid import Grid, Layer, grid_layout, grid_of, usual_sizes
from c4ppo.agents.tables.images import Images, ImagesAndWins
from c4ppo.agents.tables.network import TablesNetwork
from c4ppo.agents.tables.policy import TablesWithPolicy
from c4ppo.agents.tables.sums import Tables
from c4ppo.envs.samples import size_of
from c4ppo.envs.symmetries import Symmetry, symmetries_of
from c4ppo.games.board.board import Board
from c4ppo.games.game import Game
from c4ppo.games.grid import SYMMETRIES, cell_images
from c4ppo.support.errors import InputError

LookAhead = bool | Literal["wins"]
_FEW_MOVES, _MANY_ROWS = 20, 100_000


@dataclass(frozen=True)
class _Findings:
    """What the game's rules have shown. A file holds it, since it holds no rules."""

    grid: Grid
    symmetries: tuple[Symmetry, ...]
    board: Board | None
    declared_symmetries: str | None


def usual_look_ahead(game: Game) -> LookAhead:
    """Valuing each move's position pays where moves are few and the rules are quick."""
    if not game.is_compiled:
        return game.has_columns
    return True if size_of(game).branching <= _FEW_MOVES else "wins"


def tables(
    game: Game,
    width: int | None = None,
    head: int | None = None,
    layers: int = 1,
    temperature: float | None = None,
    look_ahead: LookAhead = True,
    line: int | None = None,
    block: int | None = None,
    findings: dict[str, Any] | None = None,
) -> Tables:
    values_moves = look_ahead is True
    if game.has_columns and values_moves and line is None and block is None:
        rules = columns_of(game)
        sizes = width or 64, head or 64, layers
        return TablesNetwork(Bitboards(rules), column_layout(rules), *sizes, temperature or 0.1)
    found = (
        TypeAdapter(_Findings).validate_python(findings) if findings else _find(game, look_ahead)
    )
    grid = found.grid
    usual_line, usual_block = usual_sizes(grid, looks_ahead=values_moves)
    line, block = line or usual_line, usual_block if block is None else block
    shape = len(grid.layers), grid.rows, grid.columns
    symmetries = SYMMETRIES[found.declared_symmetries if values_moves else None]
    cells = tuple(tuple(cell_images(number, *shape)) for number in symmetries)
    is_shared = values_moves and found.board is not None and found.board.seats_play_alike
    layout = grid_layout(grid, line, block, cells, is_shared and grid.layers == (Layer(2, 0, 3),))
    network: Tables
    if found.board and values_moves:
        features = Boards(found.board, grid, game)
        sizes = width or 16, head or 16, layers
        network = TablesNetwork(features, layout, *sizes, temperature or 0.05)
    else:
        # Each image costs a pass, and each weight costs Adam the same in every step.
        is_large = layout.rows.size > _MANY_ROWS
        width = width or (16 if is_large else max(16, 128 // max(2, len(found.symmetries))))
        images = Images(game, grid, found.symmetries)
        if found.board:
            images = ImagesAndWins(game, grid, found.symmetries, Boards(found.board, grid, game))
        network = TablesWithPolicy(images, layout, width, head or 2 * width, layers)
    network.options |= {"line": line, "block": block, "findings": asdict(found)}
    return network


def _find(game: Game, look_ahead: LookAhead) -> _Findings:
    if look_ahead and not game.board:
        raise InputError(
            "tables looks ahead only in a BoardGame, or along the lines of Connect Four: add "
            "look_ahead=False"
        )
    with torch.device("cpu"), torch.inference_mode(False):
        grid = grid_of(game)
        symmetries = () if look_ahead is True else tuple(symmetries_of(game))
        return _Findings(grid, symmetries, game.board if look_ahead else None, game.symmetries)
