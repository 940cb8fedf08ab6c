"""A `lines` network on NumPy arrays, for playing. The Kaggle file includes this source."""

from threading import get_ident

import numpy as np

from c4ppo.agents.lines.features.kernel import features_of_boards
from c4ppo.agents.lines.kernels.arrays import TILE, Workspace, new_workspace
from c4ppo.agents.lines.kernels.forward import forward_pass
from c4ppo.agents.lines.kernels.packing import Weights, packed_layers
from c4ppo.games.connect.rules import Rules


class LinesEvaluator:
    """The weights as they were when it was made."""

    def __init__(self, rules: Rules, weights: Weights) -> None:
        self._rules, self._mirror = rules, weights["read_board.mirror"]
        self.weights = weights
        self._layers = packed_layers(weights, rules.columns)
        self._memory: dict[int, tuple[int, Workspace | None]] = {}
        """Each thread's last size of a tile, and the memory for that."""

    def __call__(self, boards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logits and the values of boards, each a row of a `Board`."""
        return self.on_features(features_of_boards(self._rules, boards))

    def on_features(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        layers, tile = self._layers, max(1, min(TILE, len(features)))
        known_tile, memory = self._memory.get(get_ident(), (0, None))
        if memory is None or known_tile != tile:
            memory = new_workspace(layers, self._mirror, tile)
            self._memory[get_ident()] = tile, memory
        return forward_pass(layers, memory, features)
