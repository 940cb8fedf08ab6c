"""`ProofTraining`: a run's walks, and the losses that correct the moves that they find wrong."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.games.game import Game
from c4ppo.ppo.extra_loss import ExtraLoss
from c4ppo.support.ranks import Ranks
from c4ppo.support.seeding import derive_seed, seeded
from c4ppo.support.storage import StateDict
from c4ppo.training.proof.corrections import OF_BLUNDERS, OF_HELD_MOVES, Targets
from c4ppo.training.proof.settings import ProofSettings
from c4ppo.training.proof.walks import Findings, WalkHistory, find, totals, walk_seats

_QUICK_WALK = 20_000
"""Positions. It gives a verdict to a run whose time was up before any walk had finished."""


class ProofTraining:
    def __init__(self, settings: ProofSettings, game: Game, seed: int) -> None:
        self._settings, self._seed = settings, seed
        no_games = torch.zeros(0, game.max_moves, dtype=torch.short)
        nothing = Targets(no_games, torch.zeros(0, game.num_actions, dtype=torch.bool))
        self.history = WalkHistory(settings.walk_positions, nothing, nothing)

    def is_walk_due(self, moves: int, *, last: bool) -> bool:
        settings = self._settings
        if last:
            return settings.prove
        return bool(settings.hole_replay or settings.prove) and moves >= self.history.due_at

    def walk(
        self, agent: Agent, moves: int, ranks: Ranks, must_stop: Callable[[], bool], *, last: bool
    ) -> tuple[StateDict, Tensor | None]:
        """Walk the learner's games until `must_stop()`. The last walk restores the best network.

        Returns:
            The metrics, and the games that the learner has lost, if a walk was finished.
        """
        settings, history = self._settings, self.history
        found: Findings | None = None
        if ranks.leads:
            found = find(agent, max(history.budget, settings.walk_positions), settings, must_stop)
            if not found and last and not history.best:
                found = walk_seats(agent, min(_QUICK_WALK, settings.walk_positions), settings)
        if found := ranks.from_leader(found):
            history.enter(found, agent, settings, moves)
        if last and history.best:
            agent.network.load_state_dict(history.best["weights"])
            seats = history.best["seats"]
        elif found:
            seats = found.seats
        else:
            return {}, None
        counts = totals(seats) | {"blunders": len(found.blunders.moves) if found else 0}
        metrics = {f"walk/{name}": count for name, count in counts.items()}
        return metrics, found.lost_games if found else None

    def losses(self, agent: Agent, updates: int) -> list[ExtraLoss | None]:
        """This update's own terms."""
        settings, history = self._settings, self.history
        generator = seeded(derive_seed(self._seed, "corrections", updates))
        return [
            OF_BLUNDERS.loss(agent, history.blunders, settings.correction_coef, generator),
            OF_HELD_MOVES.loss(agent, history.held, settings.hold_coef, generator),
        ]

    def state_dict(self) -> StateDict:
        targets = {name: getattr(self.history, name)._asdict() for name in ("blunders", "held")}
        return vars(self.history) | targets

    def load_state_dict(self, stored: StateDict) -> None:
        targets = {name: Targets(**stored[name]) for name in stored.keys() & {"blunders", "held"}}
        fields: StateDict = stored | targets
        self.history = replace(self.history, **fields)
