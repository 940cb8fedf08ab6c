"""Ways to take one part out of the `lines` network, for `sweep.py` to measure what it is worth."""

from contextlib import nullcontext
from unittest.mock import patch

import torch
from torch import Tensor, nn

from c4ppo.agent import networks
from c4ppo.features.layout import column_features, layout_of
from c4ppo.features.line_features import LineFeatures
from c4ppo.rules.rules import STANDARD

_LOOKAHEAD = ("chains", "outlook", "no_lines_if_filled", "forces_reply", "odd_spare_cells")
_COLUMN_KEPT = [
    name not in _LOOKAHEAD
    for name, (size, _) in column_features(STANDARD.rows).items()
    for _ in range(size)
]
_KEPT = torch.tensor([True] * layout_of(STANDARD).board_size + _COLUMN_KEPT * STANDARD.columns)


class _WithoutLookahead(LineFeatures):
    def __call__(self, positions: Tensor) -> Tensor:
        return super().__call__(positions) * _KEPT


ABLATIONS = {
    None: nullcontext(),
    "lookahead": patch.object(networks, "LineFeatures", _WithoutLookahead),
    "mirror": patch.multiple(
        networks,
        IntoPairs=lambda mirror, outputs: nn.Linear(len(mirror), outputs),
        FromPairs=lambda inputs, mirror: nn.Linear(inputs, len(mirror)),
    ),
}
