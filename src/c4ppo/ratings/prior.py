"""What is believed about ratings apart from the payoff table: a joint normal distribution.

It starts as an independent guess for each policy. It also takes in what the games of retired
policies said about the others, which is mostly about their differences.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass
class Prior:
    """A normal distribution in information form, in which evidence adds up.

    Its mean solves `precision @ mean == information_vector`.
    """

    names: list[str] = field(default_factory=list)
    precision: Tensor = field(default_factory=lambda: torch.zeros(0, 0, dtype=torch.float64))
    information_vector: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.float64))

    def add(self, names: Sequence[str], precision: Tensor, information_vector: Tensor) -> None:
        """Take in evidence about these policies, new or known."""
        new = [name for name in dict.fromkeys(names) if name not in self.names]
        self.names = self.names + new
        index = torch.tensor([self.names.index(name) for name in names], dtype=torch.long)
        grown = F.pad(self.precision, (0, len(new), 0, len(new)))
        self.precision = grown.index_put((index[:, None], index), precision, accumulate=True)
        self.information_vector = F.pad(self.information_vector, (0, len(new))).index_add(
            0, index, information_vector
        )

    def add_guess(self, name: str, precision: float, information_vector: float) -> None:
        self.add(
            [name],
            self.information_vector.new_tensor([[precision]]),
            self.information_vector.new_tensor([information_vector]),
        )

    def remove(self, name: str) -> None:
        """Marginalize a policy out, so that the beliefs about the others stay as they are."""
        gone = self.names.index(name)
        kept = torch.arange(len(self.names)) != gone
        share = self.precision[:, gone] / self.precision[gone, gone]
        self.information_vector = (self.information_vector - share * self.information_vector[gone])[
            kept
        ]
        self.precision = (self.precision - share.outer(self.precision[gone]))[kept][:, kept]
        self.names = [other for other in self.names if other != name]
