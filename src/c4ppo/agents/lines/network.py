"""The `lines` networks. This is all that the rest of c4ppo sees of this folder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c4ppo.agents.built_in import BuiltInNetwork, is_exactly_built_in, output_layer
from c4ppo.agents.lines.evaluator import LinesEvaluator
from c4ppo.agents.lines.features.layout import (
    board_mirror,
    column_features,
    feature_count,
    layout_of,
)
from c4ppo.agents.lines.features.line_features import LineFeatures
from c4ppo.agents.lines.inference import run_kernels, weights_of
from c4ppo.agents.lines.kernels.arrays import FLAG_GAIN
from c4ppo.agents.lines.mirrored import FromPairs, IntoPairs, swapped_halves
from c4ppo.collect.distribution import MASKED
from c4ppo.games.connect.game import ConnectGame
from c4ppo.support import devices
from c4ppo.support.kernels import can_compile
from c4ppo.support.vectors import LANES


class LinesNetwork(BuiltInNetwork):
    """A small network on hand-made features of the board's lines.

    It encodes each column, mixes them with the whole board in a residual MLP, and then scores each
    column in that context. The columns share their layers, and the rest is mirror-symmetric.
    """

    FLAGS = sum(column_features(rows=0)[name][0] for name in ("has_room", "tactics", "chains"))
    column_scales: Tensor

    def __init__(
        self, game: ConnectGame, width: int = 112, column_width: int = 32, blocks: int = 1
    ) -> None:
        super().__init__()
        self.rules = rules = game.rules
        self.features, self.board_size = LineFeatures(rules), layout_of(rules).board_size
        hidden, column_units = swapped_halves(width), rules.columns * column_width
        columns = torch.arange(column_units).view(rules.columns, -1).flip(0).flatten()
        scales = [
            scale for size, scale in column_features(rules.rows).values() for _ in range(size)
        ]
        self.register_buffer("column_scales", torch.tensor(scales), persistent=False)
        self.read_board = IntoPairs(torch.tensor(board_mirror(rules)), width)
        self.read_column = nn.Linear(len(scales), column_width)
        self.gather_columns = IntoPairs(columns, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(IntoPairs(hidden, width), nn.ReLU(True), IntoPairs(hidden, width))
            for _ in range(blocks)
        )
        self.brief_columns = FromPairs(width, columns)  # each column's context; files use this name
        self.mix_column = nn.Linear(column_width, column_width, bias=False)
        self.column_head = output_layer(nn.Linear(column_width, 2))
        self.value_head = output_layer(FromPairs(width, torch.tensor([0])))
        self.flags_head = nn.Linear(self.FLAGS, 2, bias=False)
        nn.init.zeros_(self.flags_head.weight)
        # Where the rules tell left from right, the columns must be told apart.
        self.column_bias = None if game.is_symmetric else nn.Parameter(torch.zeros(column_units))
        self.seal()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """By the kernels, where no gradient is needed. They take about half of torch's time."""
        if torch.is_grad_enabled():
            return self.in_torch(features)
        is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        if is_traced or torch.is_autocast_enabled("cpu") or features.dtype != torch.uint8:
            return self.in_torch(features)
        fits = features.shape[1:] == (feature_count(self.rules),) and self._suits_kernels()
        return run_kernels(self, features) if fits and can_compile() else self.in_torch(features)

    def evaluator(self) -> LinesEvaluator | None:
        return LinesEvaluator(self.rules, weights_of(self)) if self._suits_kernels() else None

    def _suits_kernels(self) -> bool:
        return (
            not devices.on_accelerator(self.column_scales)
            and len(self.blocks) > 0
            and self.mix_column.in_features % LANES == 0
            and self.column_scales.dtype == torch.float32
            and is_exactly_built_in(self)
        )

    def in_torch(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The definition, which the kernels follow."""
        dtype = self.column_scales.dtype
        board = features[:, : self.board_size].to(dtype)
        # One row for each column of each board.
        counts = features[:, self.board_size :].to(dtype).view(-1, len(self.column_scales))
        scaled = self.read_column.weight * self.column_scales  # far less work than scaling inputs
        columns = F.linear(counts, scaled, self.read_column.bias)
        if self.column_bias is not None:
            columns = (columns.view(board.shape[0], -1) + self.column_bias).reshape(columns.shape)
        columns = columns.relu_()
        trunk = self.read_board(board).add_(self.gather_columns(columns.view(board.shape[0], -1)))
        for block in self.blocks:
            trunk = block(_normalize(trunk)).add_(trunk)
        trunk = _normalize(trunk)
        column_context = self.brief_columns(trunk).view_as(columns)
        in_context = self.mix_column(columns).add_(column_context).relu_()
        flags = self.flags_head(counts[:, : self.FLAGS])
        # Not add's alpha, which Inductor drops when it fuses the sum into a matrix product.
        outputs = self.column_head(in_context).add_(FLAG_GAIN * flags)
        logits, move_values = outputs.view(-1, self.rules.columns, 2).unbind(2)
        policy = logits.detach().masked_fill(counts[:, 0].view_as(logits) == 0, MASKED).softmax(1)
        value = self.value_head(trunk.relu())[:, 0] + (policy * move_values).sum(1)
        return logits, value.tanh()


def _normalize(hidden: Tensor) -> Tensor:
    return F.layer_norm(hidden, hidden.shape[-1:])
