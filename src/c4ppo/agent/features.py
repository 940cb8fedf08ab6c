"""What the `lines` network is shown: small counts that follow from the rules alone.

Pairs are the mover's, then the other player's. A threat is an empty cell that completes a line.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agent import lines
from c4ppo.agent.lines import CLASSES, LINES
from c4ppo.envs.bitboard import CELLS, COLUMNS, ROWS

# Each feature's size, and the scale that makes its counts weigh about as much as a flag.
BOARD_FEATURES = {
    "stones": (2 * CELLS, 1.0),
    "landing_cells": (CELLS, 1.0),
    "lines_with_one": (2 * LINES, 1.0),
    "lines_with_two": (2 * LINES, 1.0),
    "threat_totals": (8, 0.5),
    "seat": (2, 2.0),
}
COLUMN_FEATURES = {
    "tactics": (4, 1.0),  # a win or a block here now, and the same one cell higher
    "threats": (8, 1.0),  # all, then the lowest; by player; on the mover's rows, then off them
    "landing_row": (ROWS, 1.0),
    "lands_on_own_row": (1, 1.0),
    "lines_through_landing": (2 * CLASSES, 0.5),
    "lines_through_next": (2 * CLASSES, 0.5),
    "lines_through_column": (2 * CLASSES, 0.25),
}
BOARD_SCALES = [scale for size, scale in BOARD_FEATURES.values() for _ in range(size)]
COLUMN_SCALES = [scale for size, scale in COLUMN_FEATURES.values() for _ in range(size)]


def line_features(obs: Tensor) -> Tensor:
    """The board's features, then each column's, as one row of uint8 for each observation."""
    if obs.device.type != "cpu":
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

    covers = F.one_hot(torch.as_tensor(lines.LINE_CELLS, device=obs.device)).sum(1).float()
    codes = lines.OWN * stones[:, 0] + lines.OTHER * stones[:, 1] + own_rows * empty
    states = (codes.flatten(1) @ covers.T).long()
    classes = torch.as_tensor(lines.CLASS_OF_STATE, device=obs.device)[states].mT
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
