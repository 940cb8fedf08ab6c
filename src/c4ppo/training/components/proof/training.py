"""`ProofTraining`: a run's walks, and the losses that correct the moves that they find wrong."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from torch import Tensor

from c4ppo.collect.data import RolloutData
from c4ppo.games.game import Game
from c4ppo.ppo.objective import Objective
from c4ppo.support.seeding import derive_seed, seeded
from c4ppo.support.storage import StateDict
from c4ppo.training.components.component import Component
from c4ppo.training.components.proof.corrections import (
    OF_BLUNDERS,
    OF_HELD_MOVES,
    Correction,
    Targets,
)
from c4ppo.training.components.proof.settings import ProofSettings
from c4ppo.training.components.proof.storing import proof_in_time
from c4ppo.training.components.proof.walks import Findings, WalkHistory, find, totals, walk_seats
from c4ppo.training.folder import UNFINISHED_FILE
from c4ppo.training.metrics import Metrics

if TYPE_CHECKING:
    from c4ppo.training.run import Run

_QUICK_WALK = 20_000
"""Positions. It gives a verdict to a run whose time was up before any walk had finished."""
_OVERTIME_SHARE, _OVERTIME_SECONDS = 0.08, 2
"""The last walk may overrun `max_seconds` by that share, or it would never be made. Storing the
moves may take those seconds more."""


class ProofTraining(Component):
    """`on_losses` is given the games that each walk has found the learner to lose."""

    name = "proof"

    def __init__(
        self, settings: ProofSettings, game: Game, seed: int, on_losses: Callable[[Tensor], None]
    ) -> None:
        self._settings, self._seed, self._on_losses = settings, seed, on_losses
        self.history = WalkHistory(settings.walk_positions, Targets.none(game), Targets.none(game))

    def objectives(self, run: "Run", data: RolloutData) -> list[Objective]:
        generator = seeded(derive_seed(self._seed, "corrections", run.state.clock.updates))
        corrections = [
            (OF_BLUNDERS, self.history.blunders, self._settings.correction_coef),
            (OF_HELD_MOVES, self.history.held, self._settings.hold_coef),
        ]
        return [
            Correction(kind, targets, weight, generator)
            for kind, targets, weight in corrections
            if weight and len(targets.moves)
        ]

    def after_update(self, run: "Run") -> Metrics:
        state, metrics = run.state, {}
        if self._is_walk_due(state.clock.global_step, last=state.is_finished):
            metrics = self._walk(run, last=state.is_finished)
        state.clock.ended_early = self.history.has_nothing_left
        if state.is_finished and self._settings.prove and self._settings.store_moves:
            metrics |= _store_moves(run)
        return metrics

    def wants_checkpoint(self, run: "Run") -> bool:
        """A signal during a walk sends the run back to its last checkpoint."""
        state, config = run.state, run.state.config
        moves = state.clock.global_step + config.batch_size * state.ranks.count
        last = config.max_seconds is None and moves >= config.total_timesteps
        return self._is_walk_due(moves, last=last)

    def state_dict(self) -> StateDict:
        targets = {name: getattr(self.history, name)._asdict() for name in ("blunders", "held")}
        return vars(self.history) | targets

    def load_state_dict(self, state: StateDict) -> None:
        targets = {name: Targets(**state[name]) for name in state.keys() & {"blunders", "held"}}
        fields: StateDict = state | targets
        self.history = replace(self.history, **fields)

    def _is_walk_due(self, moves: int, *, last: bool) -> bool:
        return self._settings.prove if last else moves >= self.history.due_at

    def _walk(self, run: "Run", *, last: bool) -> Metrics:
        """Rank 0 walks the learner's games. The last walk restores the best network."""
        state, history = run.state, self.history
        found = state.ranks.from_leader(self._find(run, last=last) if state.ranks.leads else None)
        if found:
            history.enter(found, state.agent, self._settings, state.clock.global_step)
            self._on_losses(found.lost_games)
        run.go_back_if_signalled()
        seats = found.seats if found else None
        if last and history.best:
            state.agent.network.load_state_dict(history.best["weights"])
            seats = history.best["seats"]
        if not seats:
            return {}
        counts = totals(seats) | {"blunders": len(found.blunders.moves) if found else 0}
        return {f"walk/{name}": count for name, count in counts.items()}

    def _find(self, run: "Run", *, last: bool) -> Findings | None:
        """The clock or a signal ends it early."""
        settings, agent, limit = self._settings, run.state.agent, run.state.config.max_seconds
        deadline = None if limit is None else limit * (1 + _OVERTIME_SHARE)
        budget = max(self.history.budget, settings.walk_positions)
        found = find(agent, budget, settings, partial(run.must_stop, deadline))
        if not found and last and not self.history.best:
            return walk_seats(agent, min(_QUICK_WALK, settings.walk_positions), settings)
        return found


def _store_moves(run: "Run") -> Metrics:
    """Rank 0 proves the finished network. The clock or a signal ends that early."""
    state, proof, seconds, deadline = run.state, None, None, None
    if (limit := state.config.max_seconds) is not None:
        deadline = max(limit * (1 + _OVERTIME_SHARE), run.own_seconds()) + _OVERTIME_SECONDS
        seconds = deadline - run.own_seconds()
    if state.ranks.leads:
        must_stop = partial(run.must_stop, deadline)
        proof = proof_in_time(state.agent, run.folder / UNFINISHED_FILE, seconds, must_stop)
    run.go_back_if_signalled()
    state.agent.proof = proof = state.ranks.from_leader(proof)
    if not proof:
        return {}
    positions = sum(seat["positions"] for seat in proof.seats.values())
    return {"proof/stored_moves": proof.stored_moves, "proof/positions": positions}
