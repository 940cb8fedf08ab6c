"""The `lines` network with one part taken out, for `recipe.toml` to measure what it is worth."""

import torch
from torch import nn

from c4ppo import Agent

COLUMNS, FEATURES_PER_COLUMN = 7, 85
LOOKAHEAD = [*range(5, 10), *range(61, 85)]
"""The places of a column's features that look ahead: the chains, and all from the outlook on."""


def without_lookahead(game):
    """Those features are hidden from the network, but are still computed."""
    network = Agent(game, "lines").network
    kept = torch.ones(COLUMNS, FEATURES_PER_COLUMN, dtype=torch.uint8)
    kept[:, LOOKAHEAD] = 0

    def hide(_, inputs):
        board, columns = inputs[0].tensor_split([-kept.numel()], 1)
        return torch.cat([board, columns * kept.flatten()], 1)

    network.register_forward_pre_hook(hide)
    return network


def without_mirror(game):
    """Each layer with tied weights becomes an ordinary one of the same shape."""
    network = Agent(game, "lines").network
    for name, layer in list(network.named_modules()):
        if hasattr(layer, "mirror"):
            tied_inputs = name in ("brief_columns", "value_head")
            inputs, outputs = layer.in_features, layer.out_features
            plain = nn.Linear(*(2 * inputs, outputs) if tied_inputs else (inputs, 2 * outputs))
            if name == "value_head":  # it starts near 0, as the original does
                plain.weight.data *= 0.05
                nn.init.zeros_(plain.bias)
            network.set_submodule(name, plain)
    return network
