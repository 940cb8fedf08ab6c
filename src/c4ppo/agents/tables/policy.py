"""`tables` with a policy head, for games in which looking ahead would cost more than it gains.

    sum             = the rows that the position's shapes look up, added together
    logits, value   = a small MLP of the sum
    a cell's logit += one number from each shape through it, by a table that is the same everywhere

The same weights read each of the position's symmetric images, and the results are averaged. In a
`BoardGame` it can also be shown which moves win at once, which such tables learn badly in Hex.
"""

import numpy as np
import torch
from torch import Tensor, nn

from c4ppo.agents.built_in import output_layer
from c4ppo.agents.tables.images import Images
from c4ppo.agents.tables.lookups import board_bytes
from c4ppo.agents.tables.policy_lookups import Lookups, local_of
from c4ppo.agents.tables.shapes import Layout
from c4ppo.agents.tables.sums import Tables

_LOCAL_SCALE = 4
"""Adam moves each number at its own pace, and these few have far to go."""
_PASSING_UP_A_WIN = 1000
"""What that takes off a move's logit."""


class TablesWithPolicy(Tables):
    moves: Tensor
    shifts: Tensor
    targets: Tensor

    def __init__(
        self, features: Images, layout: Layout, width: int, head: int, layers: int
    ) -> None:
        super().__init__(layout, width)
        self.features, outputs = features, features.game.num_actions + 1
        # An image is read off the position's cells `cells[n]`, so its move n is `moves[n]` there.
        moves = [[*np.argsort(symmetry.moves), outputs - 1] for symmetry in features.symmetries]
        places = np.array(moves) + outputs * np.arange(len(moves))[:, None]
        self.register_buffer("moves", torch.from_numpy(places.ravel()), persistent=False)
        self.layers = nn.ModuleList(nn.Linear(head if n else width, head) for n in range(layers))
        self.board_head = output_layer(nn.Linear(width + head, outputs))
        self.local = local_of(layout, features.game, features.grid)
        for name in ("shifts", "targets"):
            self.register_buffer(
                name, torch.from_numpy(getattr(self.local, name)), persistent=False
            )
        self.local_table = nn.Embedding(self.local.rows, layout.cells.shape[1])
        nn.init.zeros_(self.local_table.weight)
        self.seal(width=width, head=head, layers=layers)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        images, size = len(self.features.symmetries), board_bytes(self.features.grid.cells)
        boards, wins = features[:, : images * size].reshape(-1, size), features[:, images * size :]
        if self._runs_kernels():
            sums, local = Lookups.apply(self.table.weight, self.local_table.weight, self, boards)
        else:
            sums, local = self.look_up(boards.long())
        hidden = (sums := self.scale * sums).relu()
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        outputs = self.board_head(torch.cat([sums, hidden], 1)) + _LOCAL_SCALE * local[:, :-1]
        if images > 1:
            outputs = outputs.reshape(-1, len(self.moves)).index_select(1, self.moves)
            outputs = outputs.unflatten(1, (images, -1)).mean(1)
        logits = outputs[:, :-1]
        if wins.shape[1]:
            logits = logits - _PASSING_UP_A_WIN * (wins < wins.amax(1, keepdim=True))
        return logits, outputs[:, -1].tanh()

    def look_up(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """The sums, and what the shapes add to each output. The kernels follow this."""
        numbers = self.local_table(self._codes(boards) + self.shifts[boards[:, -1]]).flatten(1)
        outputs = torch.arange(self.board_head.out_features + 1, device=boards.device)
        return self._sums(boards), numbers @ (self.targets.view(-1, 1) == outputs).to(numbers)
