"""What the `lines` network is shown: small counts that follow from the rules alone.

Pairs are the mover's, then the other player's. A threat is an empty cell that completes a line.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo import devices
from c4ppo.agent import lines, lookahead
from c4ppo.agent.lines import CLASSES, LINES
from c4ppo.envs.bitboard import CELLS, COLUMNS, FIRST_COLUMN, FULL, ROWS, STRIDE

BOARD_FEATURES = {
    "stones": 2 * CELLS,
    "landing_cells": CELLS,
    "lines_with_one": 2 * LINES,
    "lines_with_two": 2 * LINES,
    "threat_totals": 8,
    "seat": 2,
}
# Each feature's size, and the scale that makes its counts weigh about as much as a flag.
COLUMN_FEATURES = {
    "has_room": (1, 1.0),
    "tactics": (4, 1.0),  # a win or a block here now, and the same one cell higher
    "chains": (5, 1.0),  # the move is safe; it wins by force, soon or later; it loses so
    "threats": (8, 1.0),  # all, then the lowest; by player; on the mover's rows, then off them
    "landing_row": (ROWS, 1.0),
    "lands_on_own_row": (1, 1.0),
    "lines_through_landing": (2 * CLASSES, 0.5),
    "lines_through_next": (2 * CLASSES, 0.5),
    "lines_through_column": (2 * CLASSES, 0.25),
    "outlook": (lookahead.OUTLOOK_SETS, 1.0),
    "no_lines_if_filled": (4, 1.0),
    "forces_reply": (1, 1.0),
    "odd_spare_cells": (1, 1.0),
}
COLUMN_SCALES = [scale for size, scale in COLUMN_FEATURES.values() for _ in range(size)]
BOARD_SIZE = sum(BOARD_FEATURES.values())
_COVERS = F.one_hot(torch.from_numpy(lines.LINE_CELLS).long()).sum(1).float()
_CLASS_OF_STATE = torch.from_numpy(lines.CLASS_OF_STATE)


def board_mirror() -> Tensor:
    """For each of the board's features, the one that takes its place in the mirror image."""
    mirror = torch.arange(BOARD_SIZE)
    planes = mirror[: 3 * CELLS].view(-1, COLUMNS)
    planes[:] = planes.flip(1)
    flags = mirror[3 * CELLS : 3 * CELLS + 4 * LINES].view(4, LINES)
    flipped = _COVERS.view(LINES, ROWS, COLUMNS).flip(2).flatten(1)
    flags[:] = flags[:, (_COVERS @ flipped.T).argmax(1)]
    return mirror


def line_features(obs: Tensor) -> Tensor:
    """The board's features, then each column's, as one row of uint8 for each observation."""
    if devices.is_remote(obs) or torch.compiler.is_compiling():
        return portable_line_features(obs)
    from c4ppo.agent.feature_kernel import feature_rows  # Numba is slow to import

    return torch.from_numpy(feature_rows(obs.detach().float().contiguous().numpy()))


def portable_line_features(obs: Tensor) -> Tensor:
    """The definition of `line_features`, for any device. The CPU's kernel must agree with it."""
    first, second, empty = obs[:, :-2].unflatten(1, (3, ROWS, COLUMNS)).unbind(1)
    seat = obs[:, -1, None, None]
    stones = torch.stack([first.lerp(second, seat), second.lerp(first, seat)], 1)
    own_rows = (torch.arange(ROWS, device=obs.device)[:, None] % 2 == seat).float()
    landing = empty - F.pad(empty[:, :-1], (0, 0, 1, 0))

    covers, class_of_state = (
        _COVERS.to(obs.device, non_blocking=True),
        _CLASS_OF_STATE.to(obs.device, non_blocking=True),
    )
    codes = lines.OWN * stones[:, 0] + lines.OTHER * stones[:, 1] + own_rows * empty
    states = (codes.flatten(1) @ covers.T).long()
    classes = class_of_state[states].mT
    members = classes[:, :, None] == torch.arange(CLASSES, device=obs.device)[:, None]
    # (batch, player, class, row, column): the open lines through each empty cell
    through = (members.float() @ covers).unflatten(-1, (ROWS, COLUMNS)) * empty[:, None, None]
    here = (through * landing[:, None, None]).sum(3)
    above = (through[..., 1:, :] * landing[:, None, None, :-1]).sum(3)

    threats = through[:, :, lines.THREE_STONES].clamp(max=1)
    anyones = threats.amax(1, keepdim=True)
    lowest = threats * (anyones.cumsum(2) == 1)
    whose_row = torch.stack([own_rows, 1 - own_rows], 1)[:, None]
    counts = (torch.cat([threats, lowest], 1)[:, :, None] * whose_row).sum(3)

    board = {
        "stones": stones,
        "landing_cells": landing,
        "lines_with_one": classes == lines.ONE_STONE,
        "lines_with_two": classes >= lines.TWO_STONES,
        "threat_totals": counts.sum(3),
        "seat": obs[:, -2:],
    }
    column = {
        **_lookahead_features(stones, own_rows),
        "has_room": landing.sum(1, keepdim=True),
        "tactics": torch.cat([here, above], 1)[:, :, lines.THREE_STONES] > 0,
        "threats": counts,
        "landing_row": landing,
        "lands_on_own_row": (landing * own_rows).sum(1, keepdim=True),
        "lines_through_landing": here,
        "lines_through_next": above,
        "lines_through_column": through.sum(3),
    }
    columns = torch.cat([column[name].flatten(1, -2).byte() for name in COLUMN_FEATURES], 1)
    parts = [board[name].flatten(1).byte() for name in BOARD_FEATURES]
    return torch.cat([*parts, columns.mT.flatten(1)], 1)


def _lookahead_features(stones: Tensor, own_rows: Tensor) -> dict[str, Tensor]:
    """Each (batch, size, column), from planes. A full column has all zeros."""
    columns = torch.arange(COLUMNS, device=stones.device)
    places = torch.arange(ROWS, device=stones.device)[:, None] + STRIDE * columns
    own, other = (stones.long() << places).sum((2, 3))[..., None].unbind(1)
    rows = (own_rows.long() << places).sum((1, 2))[:, None]
    stone = lookahead.landing(own | other) & (FIRST_COLUMN << STRIDE * columns)
    sets, spare = lookahead.outlook(own, other, stone, rows)
    counts = _count_cells(torch.stack([*sets, spare], 1))

    safe = stone & lookahead.safe_moves(other, own | other)
    played = own | safe
    replies = lookahead.safe_moves(played, played | other)
    wins = _forced_wins(own, other, safe, max(lookahead.OWN_CHAINS))
    losses = _forced_wins(
        other[..., None], played[..., None], _each_move(replies), max(lookahead.OTHER_CHAINS)
    )
    chains = [safe != 0, *(wins[depth] for depth in lookahead.OWN_CHAINS)]
    chains += [losses[depth].any(-1) & (safe != 0) for depth in lookahead.OTHER_CHAINS]
    named = {
        "chains": torch.stack(chains, 1),
        "outlook": counts[:, :-1].clamp(max=lookahead.MOST_COUNTED),
        "no_lines_if_filled": counts[:, -5:-1] == 0,
        "forces_reply": ((safe != 0) & (lookahead.only_one(replies) != 0))[:, None],
        "odd_spare_cells": counts[:, -1:] & 1,
    }
    return {name: table.long() * (stone != 0)[:, None] for name, table in named.items()}


def _forced_wins(own: Tensor, other: Tensor, stone: Tensor, depth: int) -> list[Tensor]:
    """Whether the safe move `stone` leaves no safe reply, after up to 0, 1... forced ones."""
    played, taken = own | stone, own | other | stone
    replies = lookahead.safe_moves(played, taken)
    wins = (stone != 0) & (replies == 0) & (taken != FULL)
    if not depth:
        return [wins]
    reply = lookahead.only_one(replies) * (stone != 0)
    moves = lookahead.safe_moves(other | reply, taken | reply) * (reply != 0)
    later = _forced_wins(
        played[..., None], (other | reply)[..., None], _each_move(moves), depth - 1
    )
    return [wins, *(wins | flags.any(-1) for flags in later)]


def _each_move(cells: Tensor) -> Tensor:
    return cells[..., None] & (FIRST_COLUMN << STRIDE * torch.arange(COLUMNS, device=cells.device))


def _count_cells(cells: Tensor) -> Tensor:
    """Torch has no population count, so bits are summed in pairs, fours and bytes."""
    cells = cells - ((cells >> 1) & 0x55555555555555)
    cells = (cells & 0x33333333333333) + ((cells >> 2) & 0x33333333333333)
    return ((cells + (cells >> 4)) & 0x0F0F0F0F0F0F0F) % 255
