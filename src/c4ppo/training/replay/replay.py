"""A run's replay: some games start from a kept position, in place of a random opening.

Only the position is replayed. The learner plays on from it afresh, so PPO stays on-policy.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import torch
import torch.nn.functional as F

from c4ppo.agents.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.envs.env import Env
from c4ppo.envs.make import make_env
from c4ppo.games.game import NO_MOVE
from c4ppo.ppo.extra_loss import ExtraLoss
from c4ppo.support.ranks import Ranks
from c4ppo.support.seeding import derive_seed, seeded
from c4ppo.support.storage import Tree
from c4ppo.training.replay.corrections import OF_BLUNDERS, OF_HELD_MOVES, Targets
from c4ppo.training.replay.holes import Findings, Holes, find, totals, walk_seats
from c4ppo.training.replay.imitation import draw_examples, imitation_loss
from c4ppo.training.replay.memory import Memory, any_below, first_moves
from c4ppo.training.replay.settings import ReplaySettings
from c4ppo.training.replay.sources import by_td_error, surprising_wins

_CAPACITY = {"td_replay": 4096, "surprise_replay": 32, "hole_replay": 8192}
"""By the name of the setting. The first holds positions, and the others whole games."""
_EXAMPLES = 128
_QUICK_WALK = 20_000
"""Positions. It gives a verdict to a run whose time was up before any walk had finished."""


class Replay:
    def __init__(self, settings: ReplaySettings, env: Env, gamma: float, seed: int) -> None:
        self._settings, self._env, self._gamma, self._seed = settings, env, gamma, seed
        empty = Memory(env.moves[:0].short().cpu(), torch.zeros(0))
        self.memories = {kind: empty for kind in _CAPACITY if getattr(settings, kind)}
        if settings.imitation_coef:
            self.memories["surprise_replay"] = empty
        none = Targets(empty.moves[:, :-1], torch.zeros(0, env.game.num_actions).bool())
        self.holes = Holes(settings.walk_positions, none, none)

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

    def remember(self, data: RolloutData) -> None:
        if "td_replay" in self.memories:
            self._keep("td_replay", by_td_error(data, self._gamma))
        if "surprise_replay" in self.memories:
            self._keep("surprise_replay", surprising_wins(data, self._gamma))

    def is_walk_due(self, moves: int, *, last: bool) -> bool:
        settings = self._settings
        if last:
            return settings.prove
        return bool(settings.hole_replay or settings.prove) and moves >= self.holes.due_at

    def look_for_holes(
        self, agent: Agent, moves: int, ranks: Ranks, must_stop: Callable[[], bool], *, last: bool
    ) -> Tree:
        """Walk the learner's games until `must_stop()`, and return the metrics of that."""
        settings, holes = self._settings, self.holes
        found: Findings | None = None
        if ranks.leads:
            found = find(agent, max(holes.budget, settings.walk_positions), settings, must_stop)
            if not found and last and not holes.best:
                found = walk_seats(agent, min(_QUICK_WALK, settings.walk_positions), settings)
        if found := ranks.from_leader(found):
            holes.enter(found, agent, settings, moves)
        if found and settings.hole_replay:
            games = F.pad(found.lost_games, (0, 1), value=NO_MOVE)
            self._keep("hole_replay", Memory(games, torch.ones(len(games))))
        if last and holes.best:
            agent.network.load_state_dict(holes.best["weights"])
            seats = holes.best["seats"]
        elif found:
            seats = found.seats
        else:
            return {}
        counts = totals(seats) | {"blunders": len(found.blunders.moves) if found else 0}
        return {f"walk/{name}": count for name, count in counts.items()}

    def losses(self, agent: Agent, updates: int) -> list[ExtraLoss | None]:
        """This update's own terms."""
        settings = self._settings
        generator = seeded(derive_seed(self._seed, "corrections", updates))
        return [
            self._imitation(agent, updates),
            OF_BLUNDERS.loss(agent, self.holes.blunders, settings.correction_coef, generator),
            OF_HELD_MOVES.loss(agent, self.holes.held, settings.hold_coef, generator),
        ]

    def _imitation(self, agent: Agent, updates: int) -> ExtraLoss | None:
        weight = self._settings.imitation_coef
        if not weight or not len((wins := self.memories["surprise_replay"]).moves):
            return None
        generator = seeded(derive_seed(self._seed, "examples", updates))
        examples = draw_examples(wins, agent, self._scratch, self._gamma, generator)
        return lambda *_: {"imitation_loss": weight * imitation_loss(agent, examples)}

    def state_dict(self) -> Tree:
        memories = {kind: memory._asdict() for kind, memory in self.memories.items()}
        targets = {name: getattr(self.holes, name)._asdict() for name in ("blunders", "held")}
        return {"memories": memories, "holes": vars(self.holes) | targets}

    def load_state_dict(self, state: Tree) -> None:
        for kind, memory in state["memories"].items():
            # The game's move limit may have changed since.
            missing = self._env.moves.shape[1] - memory["moves"].shape[1]
            moves = F.pad(memory["moves"], (0, missing), value=NO_MOVE)
            self.memories[kind] = Memory(**memory | {"moves": moves})
        stored = state["holes"]
        targets = {name: Targets(**stored[name]) for name in stored.keys() & {"blunders", "held"}}
        self.holes = replace(self.holes, **stored | targets)

    def _keep(self, kind: str, new: Memory) -> None:
        self.memories[kind] = self.memories[kind].merged(new, _CAPACITY[kind])

    @cached_property
    def _scratch(self) -> Env:
        return make_env(self._env.game, _EXAMPLES, seed=0, device=self._env.device)
