"""`Tables`: what both kinds of `tables` network start with, the sum of a position's rows."""

import torch
from torch import Tensor, nn

from c4ppo.agents.built_in import BuiltInNetwork, is_exactly_built_in
from c4ppo.agents.tables.shapes import Layout
from c4ppo.support import devices
from c4ppo.support.kernels import can_compile
from c4ppo.support.vectors import LANES


class Tables(BuiltInNetwork):
    adam_epsilon = 1e-7  # a row is in few positions, so its gradients are small

    cells: Tensor
    digits: Tensor
    first_codes: Tensor
    rows: Tensor

    def __init__(self, layout: Layout, width: int) -> None:
        super().__init__()
        self.layout, self.scale = layout, 4 / len(layout.cells) ** 0.5
        for name in ("cells", "digits", "first_codes", "rows"):
            self.register_buffer(name, torch.from_numpy(getattr(layout, name)), persistent=False)
        self.table = nn.Embedding(int(layout.rows.max()) + 1, width)
        nn.init.normal_(self.table.weight, std=0.02)

    def _codes(self, boards: Tensor) -> Tensor:
        states = boards.index_select(-1, self.cells.flatten()).unflatten(-1, self.cells.shape)
        return self.first_codes + (states * self.digits).sum(-1)

    def _sums(self, boards: Tensor) -> Tensor:
        rows = self.rows.flatten()[self._codes(boards) + boards[..., -1:] * self.rows.shape[1]]
        if torch.is_grad_enabled() or torch.compiler.is_compiling() or self.table._forward_hooks:
            return self.table(rows).sum(-2)
        # It takes far less memory, but has no second derivative, no export and no hooks.
        sums = nn.functional.embedding_bag(rows.flatten(0, -2), self.table.weight, mode="sum")
        return sums.unflatten(0, rows.shape[:-1])

    def _runs_kernels(self) -> bool:
        is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        is_plain = not (is_traced or torch.is_autocast_enabled("cpu"))
        return is_plain and self._suits_kernels() and can_compile()

    def _suits_kernels(self) -> bool:
        table = self.table.weight
        is_plain = table.dtype == torch.float32 and not devices.on_accelerator(table)
        return is_plain and table.shape[1] % LANES == 0 and is_exactly_built_in(self)
