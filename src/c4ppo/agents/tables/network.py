"""The `tables` network. It has no policy head: a move is as good as the position that it leads to.

sum   = the rows that the position's shapes look up, added together
value = tanh(a small MLP of the sum)
score = the move's payoff if that is certain, and else the value of its child for the mover
logit = score / temperature
"""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from c4ppo.agents.built_in import BuiltInNetwork, is_exactly_built_in
from c4ppo.agents.tables.autograd import run_kernels
from c4ppo.agents.tables.column_features import Bitboards
from c4ppo.agents.tables.columns import TablesEvaluator
from c4ppo.agents.tables.judge import CERTAINTY_BONUS, TIE_BREAK
from c4ppo.agents.tables.lookups import Families
from c4ppo.agents.tables.shapes import Layout
from c4ppo.collect.protocols import LOOKAHEAD_VALUE
from c4ppo.support import devices
from c4ppo.support.kernels import can_compile
from c4ppo.support.vectors import LANES

Outputs = tuple[Tensor, Tensor, dict[str, Tensor]]


class Moves(Protocol):
    """A network's `features`, which also know where each move leads."""

    def __call__(self, obs: Tensor) -> Tensor: ...

    def families(self, features: np.ndarray, wanted: np.ndarray) -> Families: ...

    def families_in_torch(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]: ...


class TablesNetwork(BuiltInNetwork):
    temperature: float
    cells: Tensor
    digits: Tensor
    first_codes: Tensor
    rows: Tensor

    def __init__(
        self,
        features: Moves,
        layout: Layout,
        width: int,
        head: int,
        layers: int,
        temperature: float,
    ) -> None:
        super().__init__()
        self.features, self.layout, self.temperature = features, layout, temperature
        for name in ("cells", "digits", "first_codes", "rows"):
            self.register_buffer(name, torch.from_numpy(getattr(layout, name)), persistent=False)
        self.scale = 4 / len(layout.cells) ** 0.5
        self.table = nn.Embedding(int(layout.rows.max()) + 1, width)
        nn.init.normal_(self.table.weight, std=0.02)
        self.layers = nn.ModuleList(nn.Linear(head if n else width, head) for n in range(layers))
        self.direct_head, self.value_head = nn.Linear(width, 1, bias=False), nn.Linear(head, 1)
        nn.init.zeros_(self.value_head.bias)
        self.seal(width=width, head=head, layers=layers, temperature=temperature)

    def forward(self, features: Tensor, policy_rows: Tensor | None = None) -> Outputs:
        """Outside the mask `policy_rows`, the logits may be left at 0, which saves most work."""
        is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        if is_traced or torch.is_autocast_enabled("cpu") or not self.is_same_in_any_batch():
            return self.in_torch(features)
        logits, values, means = run_kernels(self, features, policy_rows)
        return logits, values, {LOOKAHEAD_VALUE: means}

    def in_torch(self, features: Tensor) -> Outputs:
        """The definition, which the kernels follow."""
        boards, payoffs, children = self.features.families_in_torch(features)
        own, of_children = self._head(self._sums(boards)), self._head(self._sums(children))
        is_same_mover = children[:, :, -1] == boards[:, -1:]
        return self._outputs(own, of_children.where(is_same_mover, -of_children), payoffs)

    def evaluator(self) -> TablesEvaluator | None:
        if isinstance(self.features, Bitboards) and self._suits_kernels():
            return TablesEvaluator(self.features.rules, self.arrays())
        return None

    def is_same_in_any_batch(self) -> bool:
        return self._suits_kernels() and can_compile()

    def arrays(self) -> dict[str, np.ndarray]:
        """What a `Judge` needs. They share their memory with the weights."""
        constants = {"scale": self.scale, "temperature": self.temperature}
        weights = {name: weight.detach().numpy() for name, weight in self.named_parameters()}
        return weights | {name: np.array([value], np.float32) for name, value in constants.items()}

    def _sums(self, boards: Tensor) -> Tensor:
        states = boards.index_select(-1, self.cells.flatten()).unflatten(-1, self.cells.shape)
        codes = self.first_codes + (states * self.digits).sum(-1)
        rows = self.rows.flatten()[codes + boards[..., -1:] * self.rows.shape[1]]
        if torch.is_grad_enabled() or torch.compiler.is_compiling() or self.table._forward_hooks:
            return self.table(rows).sum(-2)
        # It takes far less memory, but has no second derivative, no export and no hooks.
        sums = nn.functional.embedding_bag(rows.flatten(0, -2), self.table.weight, mode="sum")
        return sums.unflatten(0, rows.shape[:-1])

    def _head(self, sums: Tensor) -> Tensor:
        """The value before tanh."""
        hidden = (sums := self.scale * sums).relu()
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        return (self.direct_head(sums) + self.value_head(hidden))[..., 0]

    def _outputs(self, own: Tensor, of_moves: Tensor, payoffs: Tensor) -> Outputs:
        is_open, payoffs = payoffs.isnan(), payoffs.to(own.dtype)
        values = of_moves.tanh()
        scores = values + TIE_BREAK * (of_moves / (1 + of_moves.abs()) - values)
        certain = payoffs.where(payoffs.abs() != 1, (1 + CERTAINTY_BONUS) * payoffs)
        logits = scores.where(is_open, certain) / self.temperature
        mean = (logits.softmax(1) * values.where(is_open, payoffs.clamp(min=-1))).sum(1)
        return logits, own.tanh(), {LOOKAHEAD_VALUE: mean.detach()}

    def _suits_kernels(self) -> bool:
        table = self.table.weight
        is_plain = table.dtype == torch.float32 and not devices.on_accelerator(table)
        fits = table.shape[1] % LANES == self.value_head.in_features % LANES == 0
        return is_plain and fits and is_exactly_built_in(self)
