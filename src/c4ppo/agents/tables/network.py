"""`tables` with no policy head: a move is as good as the position that it leads to.

sum   = the rows that the position's shapes look up, added together
value = tanh(a small MLP of the sum)
score = the move's payoff if that is certain, and else the value of its child for the mover
logit = score / temperature
"""

from typing import Protocol

import numpy as np
from torch import Tensor, nn

from c4ppo.agents.tables.autograd import run_kernels
from c4ppo.agents.tables.column_features import Bitboards
from c4ppo.agents.tables.columns import TablesEvaluator
from c4ppo.agents.tables.judge import CERTAINTY_BONUS, TIE_BREAK
from c4ppo.agents.tables.lookups import Families
from c4ppo.agents.tables.shapes import Layout
from c4ppo.agents.tables.sums import Tables
from c4ppo.collect.protocols import LOOKAHEAD_VALUE
from c4ppo.support.kernels import can_compile
from c4ppo.support.vectors import LANES

Outputs = tuple[Tensor, Tensor, dict[str, Tensor]]


class Moves(Protocol):
    """A network's `features`, which also know where each move leads."""

    def __call__(self, obs: Tensor) -> Tensor: ...

    def families(self, features: np.ndarray, wanted: np.ndarray) -> Families: ...

    def families_in_torch(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]: ...


class TablesNetwork(Tables):
    temperature: float

    def __init__(
        self,
        features: Moves,
        layout: Layout,
        width: int,
        head: int,
        layers: int,
        temperature: float,
    ) -> None:
        super().__init__(layout, width)
        self.features, self.temperature = features, temperature
        self.layers = nn.ModuleList(nn.Linear(head if n else width, head) for n in range(layers))
        self.direct_head, self.value_head = nn.Linear(width, 1, bias=False), nn.Linear(head, 1)
        nn.init.zeros_(self.value_head.bias)
        self.seal(width=width, head=head, layers=layers, temperature=temperature)

    def forward(self, features: Tensor, policy_rows: Tensor | None = None) -> Outputs:
        """Outside the mask `policy_rows`, the logits may be left at 0, which saves most work."""
        if not self._runs_kernels():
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
        return self.value_head.in_features % LANES == 0 and super()._suits_kernels()
