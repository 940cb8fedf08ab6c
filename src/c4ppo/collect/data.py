"""`RolloutData`: the moves of many games, one row each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from c4ppo.collect.protocols import Policy
from c4ppo.support.deferred import deferring, is_deferred
from c4ppo.support.errors import InputError
from c4ppo.support.tables import Tabular

NO_ROW = -1
_SHOWN_COLUMNS = "episode agent_id actions rewards dones next_row logprobs values is_learner"
_SHOWN_ROWS = 20


def row_checksums(obs: Tensor) -> Tensor:
    """A weighted sum of each row. The weights are irregular, so that edits don't cancel out."""
    weights = torch.arange(2, obs.shape[1] + 2, device=obs.device).sqrt().sin() + 2
    return obs.float() @ weights.float()


@deferring("obs")
@dataclass(repr=False)
class RolloutData(Tabular):
    """Tensors with one row for each move, by either side, in the order of play."""

    episode: Tensor
    """The game's number. A game that spans two rollouts has the same number in both."""
    agent_id: Tensor
    """The mover's seat: 0 or 1."""
    obs: Tensor
    """The position before the move, (rows, observation size)."""
    action_masks: Tensor
    """The moves that the mover could choose from."""
    actions: Tensor
    """The chosen move, even where the environment played another in its place."""
    rewards: Tensor
    """What the mover got from this move until its next: the loser's last move carries -1."""
    totals: Tensor
    """What the game had paid to the mover in all, once this move was made."""
    dones: Tensor
    """Whether this was the mover's last move of the game."""
    logprobs: Tensor
    """Of the chosen move, under the mover's policy."""
    values: Tensor
    """The learner's estimate of the position, for whoever moved."""
    logits: Tensor
    """The mover's policy, masked and normalized."""
    opponent_id: Tensor
    """-1 in self-play. Opponents count from 0, in the order in which the batch met them."""
    is_learner: Tensor
    """Whether the learner made the move. Only those are trained on."""
    next_row: Tensor
    """The row of the same player's next move in this game, or -1."""
    bootstrap: Tensor
    """Where the rollout stopped before that next move, the value that stands in for it."""
    awaits_reply: Tensor
    """The rollout stopped before another player's reply, so this move can't be judged."""
    features: Tensor
    """The learner's `features(obs)`."""
    bootstraps_from_reply: Tensor
    """The rollout stopped right after this move of self-play: `bootstrap` is the other seat's."""
    obs_checksum: Tensor | None = field(default=None, repr=False)
    """Of the observation that `features` were computed from, so that an edit of it is noticed."""
    feature_function: object = field(default=None, repr=False)
    source: object = field(default_factory=object, repr=False)
    """Identifies the batch of games, within which `episode` is unique."""
    moves: Tensor | None = None
    """The game's earlier moves, padded with -1, if `rollout` was called `with_moves`."""

    advantages: Tensor | None = None
    """By GAE, in the copy that an `Objective` gets."""
    returns: Tensor | None = None
    """The advantages plus the values, in that copy."""
    chosen: Tensor | None = field(default=None, repr=False)
    """The rows that an update's first objective has chosen, in the copy that the others get."""

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def trainable(self) -> Tensor:
        """The rows that enter the loss."""
        return self.is_learner & ~self.awaits_reply if self.chosen is None else self.chosen

    @property
    def next_obs(self) -> Tensor:
        """What the same player sees at its next move, or zeros where no row holds that."""
        return self.obs[self.next_row] * (self.next_row != NO_ROW)[:, None]

    @property
    def ends_game(self) -> Tensor:
        """The rows whose move ended a game. The other player's last move may be in no row."""
        rows = torch.arange(len(self), device=self.dones.device)
        games = self.episode.unique(return_inverse=True)[1]
        last_rows = torch.zeros_like(rows).scatter_reduce(0, games, rows, "amax")
        return self.dones & (rows == last_rows[games])

    def features_for(self, agent: Policy) -> Tensor:
        """The agent's `features(obs)`: the stored ones, if they are its own and are up to date."""
        is_theirs = agent.features == self.feature_function
        return (
            self.features if is_theirs and self._is_unedited() else agent.compute_features(self.obs)
        )

    def _is_unedited(self) -> bool:
        if is_deferred(self, "obs"):
            return True
        return self.obs_checksum is not None and self.obs_checksum.equal(row_checksums(self.obs))

    def tables(self) -> dict[str, list[list[Any]]]:
        names, shown = _SHOWN_COLUMNS.split(), min(len(self), _SHOWN_ROWS)
        columns = [range(shown), *(getattr(self, name)[:shown].tolist() for name in names)]
        title = f"{len(self):,} moves of {len(self.episode.unique()):,} games"
        title += f", of which these are the first {shown}" * (shown < len(self))
        return {title: [["row", *names], *map(list, zip(*columns, strict=True))]}

    def to_dict(self) -> dict[str, Tensor]:
        """Its tensors by name."""
        fields = vars(self) | {"obs": self.obs}
        return {name: value for name, value in fields.items() if isinstance(value, Tensor)}

    def to(self, device: torch.device | str) -> "RolloutData":
        """A copy on that device."""
        return replace(self, **{name: rows.to(device) for name, rows in self.to_dict().items()})

    def combine(
        self: "RolloutData | Sequence[RolloutData]", *others: "RolloutData"
    ) -> "RolloutData":
        """`a.combine(b, c)` or `RolloutData.combine([a, b, c])`: one after the other.

        Games from another batch are renumbered, so that no two games share an `episode`.
        """
        parts = [*listed(self), *others]
        if len(parts) == 1:
            return parts[0]
        first_episodes, episodes = {}, 0
        for source in dict.fromkeys(part.source for part in parts):
            first_episodes[source] = episodes
            episodes += 1 + max(int(p.episode.max()) for p in parts if p.source is source)
        tables, rows = [], 0
        for part in parts:
            links = torch.where(part.next_row == NO_ROW, NO_ROW, part.next_row + rows)
            episode = part.episode + first_episodes[part.source]
            tables.append(part.to_dict() | {"next_row": links, "episode": episode})
            rows += len(part)
        function = parts[0].feature_function
        if any(part.feature_function != function for part in parts):
            function, tables = None, [table | {"features": table["obs"]} for table in tables]
        shared = [name for name in tables[0] if all(name in table for table in tables)]
        return RolloutData(
            **{name: torch.cat([table[name] for table in tables]) for name in shared},
            feature_function=function,
            source=parts[0].source if len(first_episodes) == 1 else object(),
        )

    def split_by_episode(self) -> list["RolloutData"]:
        """One `RolloutData` for each game, in the order of their numbers."""
        sizes = self.episode.unique(return_counts=True)[1].tolist()
        return [self._take(rows) for rows in self.episode.argsort(stable=True).split(sizes)]

    def _take(self, rows: Tensor) -> "RolloutData":
        """Rows in rising order, which must include every row that they link to."""
        table = {name: column[rows] for name, column in self.to_dict().items()}
        links = table["next_row"]
        table["next_row"] = torch.where(links == NO_ROW, NO_ROW, torch.searchsorted(rows, links))
        return replace(self, **table)


def listed(data: RolloutData | Sequence[RolloutData]) -> list[RolloutData]:
    parts: Any = list(data) if isinstance(data, list | tuple) else [data]
    if not parts or not all(isinstance(part, RolloutData) for part in parts):
        raise InputError("data must be what rollout returns, or a list of such")
    return parts
