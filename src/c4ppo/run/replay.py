"""Replay: starting some games from positions that have much to teach, in place of an opening.

Only the position is replayed. The learner plays on from it afresh, so PPO stays on-policy.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.agent.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.envs.env import Env
from c4ppo.envs.game import require_rules
from c4ppo.evaluation import holes
from c4ppo.players.simple import NetworkPlayer
from c4ppo.ppo.gae import td_errors
from c4ppo.rules.rules import NO_MOVE
from c4ppo.run.config import Config
from c4ppo.seeding import derive_seed, seeded
from c4ppo.storage import Tree

_CAPACITY = {"td_replay": 65_536, "surprise_replay": 4096, "hole_replay": 8192}
"""How many positions each kind of replay keeps, by the name of its setting."""
_EXPECTED_WIN = 0.5
"""A win is a surprise if the winner's value, just before the winning move, was below this."""
_HOLE_INTERVAL, _HOLE_BEAM = 8, 8


class Starts(NamedTuple):
    moves: Tensor
    """Unfinished games, padded with -1, (starts, any)."""
    priorities: Tensor
    """In proportion to which they are drawn, (starts,)."""


def by_td_error(data: RolloutData, gamma: float) -> Starts:
    """Each of the learner's positions, by the size of its TD error."""
    assert data.moves is not None
    return Starts(data.moves[data.trainable], td_errors(data, gamma)[data.trainable].abs())


def of_surprising_wins(data: RolloutData, gamma: float) -> Starts:
    """The positions of the games whose winner did not know, a move before the end, that it won.

    Ordinary wins soon stop being surprises, so these are the wins that are not yet understood. A
    quick one comes first, as it does in the return.
    """
    assert data.moves is not None
    games = data.moves[data.dones & (data.rewards > 0) & (data.values < _EXPECTED_WIN)]
    lengths = (games != NO_MOVE).sum(1)
    return along(games, gamma ** (lengths / 2) / (lengths + 1))


def of_holes(agent: Agent) -> Starts:
    """The positions of games that the agent's top moves lose, one for each defence and seat."""
    rules = require_rules(agent.game, "hole_replay")
    lines = holes.winning_lines(NetworkPlayer(agent), rules, 0, holes.defences(rules), _HOLE_BEAM)
    games = lines.moves[lines.plan.diff(prepend=torch.tensor([-1])) != 0]
    last = (games != NO_MOVE).sum(1, keepdim=True) - 1
    games = torch.nn.functional.pad(games.scatter(1, last, NO_MOVE), (0, 1), value=NO_MOVE)
    return along(games.short(), torch.ones(len(games)))


def along(games: Tensor, priorities: Tensor) -> Starts:
    """Every position of some unfinished games, with its game's priority."""
    plies = torch.arange(games.shape[1], device=games.device)
    game, length = (plies <= (games != NO_MOVE).sum(1, keepdim=True)).nonzero().unbind(1)
    return Starts(games[game].masked_fill(plies >= length[:, None], NO_MOVE), priorities[game])


class Replay:
    """A run's newest positions, for each kind of replay that its settings give a share."""

    def __init__(self, config: Config, rank: int) -> None:
        self._config, self._rank = config, rank
        self.shares = {kind: share for kind in _CAPACITY if (share := getattr(config, kind))}
        self._kept: dict[str, Starts] = {}

    def offer_starts(self, env: Env, updates: int) -> None:
        """Draw the positions that the next games start from."""
        generator = seeded(derive_seed(self._config.seed, "replay", self._rank, updates))
        shares = {k: self.shares[k] for k, kept in self._kept.items() if kept.priorities.any()}
        if not shares:
            return env.openings.offer(env.moves[:0], 0)
        kept = [self._kept[kind] for kind in shares]
        chances = [
            s.priorities * w / s.priorities.sum()
            for s, w in zip(kept, shares.values(), strict=True)
        ]
        drawn = torch.multinomial(torch.cat(chances), env.num_envs, True, generator=generator)
        env.openings.offer(torch.cat([s.moves for s in kept])[drawn], sum(shares.values()))

    def remember(self, data: RolloutData, agent: Agent, updates: int) -> None:
        if "td_replay" in self.shares:
            self._keep("td_replay", by_td_error(data, self._config.gamma))
        if "surprise_replay" in self.shares:
            self._keep("surprise_replay", of_surprising_wins(data, self._config.gamma))
        if "hole_replay" in self.shares and updates % _HOLE_INTERVAL == 0:
            self._keep("hole_replay", of_holes(agent))

    def state_dict(self) -> Tree:
        return {kind: starts._asdict() for kind, starts in self._kept.items()}

    def load_state_dict(self, state: Tree) -> None:
        self._kept = {kind: Starts(**starts) for kind, starts in state.items()}

    def _keep(self, kind: str, new: Starts) -> None:
        new = Starts(new.moves.cpu(), new.priorities.cpu().float().nan_to_num(0, 0))
        parts = zip(self._kept[kind], new, strict=True) if kind in self._kept else zip(new)
        self._kept[kind] = Starts(*(torch.cat(part)[-_CAPACITY[kind] :] for part in parts))
