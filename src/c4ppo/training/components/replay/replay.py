"""A run's replay: some games start from a kept position, in place of a random opening.

Only the position is replayed. The learner plays on from it afresh, so PPO stays on-policy.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.collect.data import RolloutData
from c4ppo.envs.env import Env
from c4ppo.envs.make import make_env
from c4ppo.games.game import NO_MOVE
from c4ppo.ppo.objective import Objective
from c4ppo.support.seeding import derive_seed, seeded
from c4ppo.support.storage import StateDict
from c4ppo.training.components.component import Component
from c4ppo.training.components.replay.imitation import Imitation
from c4ppo.training.components.replay.memory import Memory, any_below, first_moves
from c4ppo.training.components.replay.settings import ReplaySettings
from c4ppo.training.components.replay.sources import by_td_error, surprising_wins

if TYPE_CHECKING:
    from c4ppo.training.run import Run

_CAPACITY = {"td_replay": 4096, "surprise_replay": 32, "hole_replay": 8192}
"""By the name of the setting. The first holds positions, and the others whole games."""
_EXAMPLES = 128


class Replay(Component):
    name, needs_moves = "replay", True

    def __init__(self, settings: ReplaySettings, env: Env, gamma: float, seed: int) -> None:
        self._settings, self._env, self._gamma, self._seed = settings, env, gamma, seed
        empty = Memory(env.moves[:0].short().cpu(), torch.zeros(0))
        self.memories = {kind: empty for kind in _CAPACITY if getattr(settings, kind)}
        if settings.imitation_coef:
            self.memories["surprise_replay"] = empty

    def before_update(self, run: "Run") -> None:
        self.offer_starts(run.state.clock.updates)

    def offer_starts(self, updates: int) -> None:
        """Draw the positions that the next games start from."""
        generator = seeded(derive_seed(self._seed, "starts", updates))
        starts, total = [self._env.moves[:0].cpu()], 0.0
        for kind, memory in self.memories.items():
            if (share := getattr(self._settings, kind)) and len(memory.moves):
                drawn = memory.draw(max(1, round(share * self._env.num_envs)), generator)
                lengths = drawn.lengths
                lengths = lengths if kind == "td_replay" else any_below(lengths, generator)
                starts.append(first_moves(drawn.moves, lengths).long())
                total += share
        joined = torch.cat(starts)
        self._env.openings.offer(joined[torch.randperm(len(joined), generator=generator)], total)

    def after_rollout(self, run: "Run", data: RolloutData) -> RolloutData:
        if "td_replay" in self.memories:
            self._keep("td_replay", by_td_error(data, self._gamma))
        if "surprise_replay" in self.memories:
            self._keep("surprise_replay", surprising_wins(data, self._gamma))
        return data

    def remember_lost_games(self, games: Tensor) -> None:
        """Keep the games in which the search for holes has beaten the learner."""
        if "hole_replay" in self.memories:
            self._keep(
                "hole_replay", Memory(F.pad(games, (0, 1), value=NO_MOVE), torch.ones(len(games)))
            )

    def objectives(self, run: "Run", data: RolloutData) -> list[Objective]:
        weight = self._settings.imitation_coef
        if not weight or not len((wins := self.memories["surprise_replay"]).moves):
            return []
        generator = seeded(derive_seed(self._seed, "examples", run.state.clock.updates))
        return [Imitation(weight, wins, self._scratch, self._gamma, generator)]

    def state_dict(self) -> StateDict:
        return {kind: memory._asdict() for kind, memory in self.memories.items()}

    def load_state_dict(self, state: StateDict) -> None:
        self.memories |= {kind: Memory(**memory) for kind, memory in state.items()}

    def _keep(self, kind: str, new: Memory) -> None:
        self.memories[kind] = self.memories[kind].merged(new, _CAPACITY[kind])

    @cached_property
    def _scratch(self) -> Env:
        return make_env(self._env.game, _EXAMPLES, seed=0, device=self._env.device)
