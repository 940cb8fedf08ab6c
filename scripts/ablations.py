"""Ways to take one part out of the `lines` network, for `sweep.py` to measure what it is worth."""

from contextlib import nullcontext
from unittest.mock import patch

import torch
from torch import Tensor, nn

from c4ppo.agent import features, networks
from c4ppo.envs.bitboard import COLUMNS

_LOOKAHEAD = ("chains", "outlook", "no_lines_if_filled", "forces_reply", "odd_spare_cells")
_COLUMN_KEPT = [
    name not in _LOOKAHEAD
    for name, (size, _) in features.COLUMN_FEATURES.items()
    for _ in range(size)
]
_KEPT = torch.tensor([True] * features.BOARD_SIZE + _COLUMN_KEPT * COLUMNS)


def _without_lookahead(obs: Tensor) -> Tensor:
    return features.line_features(obs) * _KEPT


ABLATIONS = {
    None: nullcontext(),
    "kernel": patch.object(
        networks.LinesNetwork, "features", staticmethod(features.portable_line_features)
    ),
    "lookahead": patch.object(networks.LinesNetwork, "features", staticmethod(_without_lookahead)),
    "mirror": patch.multiple(
        networks,
        IntoPairs=lambda mirror, outputs: nn.Linear(len(mirror), outputs),
        FromPairs=lambda inputs, mirror: nn.Linear(inputs, len(mirror)),
    ),
}
