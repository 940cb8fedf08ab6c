"""A run's search for holes: the games that beat the learner's top moves, by walking all replies."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.choosers import chooser_of
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.evaluation.exploitability import result_of
from c4ppo.evaluation.solving import (
    blunders,
    first_seats_outcome,
    new_walk,
    seats_that_need_not_lose,
)
from c4ppo.games.game import SEATS, Game
from c4ppo.support.progress import Progress
from c4ppo.support.storage import StateDict
from c4ppo.training.components.proof.corrections import Targets
from c4ppo.training.components.proof.settings import ProofSettings

_POSITIONS_FOR_A_MOVE, _NODES_FOR_A_POSITION = 4, 20
"""What a walk and the solver get through in the time of one. Counts, unlike a clock, repeat."""
_FEW_LOSSES = 20
_FEWEST_GAMES_OF_A_WALK, _POSITIONS_FOR_A_GAME = 2048, 2500
"""For how many of a walk's lost games, and of its drawn ones, are searched for blunders."""
_BLUNDERS_KEPT, _HELD_FROM_A_TURN = 16_384, 4096


class Findings(NamedTuple):
    seats: dict[str, dict[str, Any]]
    """As `exploitability` gives them."""
    budget: int
    lost_by_seat: dict[str, Tensor]
    before_draws: Tensor | None
    """With `correct_draws`, in a seat that can force a win: its last turns in drawn games."""
    blunders: Targets
    held: Targets

    @property
    def lost_games(self) -> Tensor:
        return torch.cat(list(self.lost_by_seat.values()))


class _StoppedError(Exception):
    """Leaves a walk, or the solver, in the middle of its work."""


def find(
    agent: Agent,
    budget: int,
    settings: ProofSettings,
    must_stop: Callable[[], bool] = lambda: False,
) -> Findings | None:
    """Walk each seat that need not lose, through about `budget` positions.

    With `prove`, if that finds few losses, it walks again with ever more. Once `must_stop()` is
    true, it returns what the last finished walk has found, or `None` if there was none.
    """

    def check_in(_done: int) -> None:
        if must_stop():
            raise _StoppedError

    found = None
    with suppress(_StoppedError):
        found = walk_seats(agent, budget, settings, check_in)
        while settings.prove and _is_nearly_proven(found):
            found = walk_seats(agent, 4 * found.budget, settings, check_in)
        if settings.correction_coef:
            found = found._replace(blunders=_blunders_in(found, agent.game, check_in))
    return found


def _blunders_in(found: Findings, game: Game, progress: Progress) -> Targets:
    by_seat = []
    for name, seat in found.seats.items():
        nodes = _NODES_FOR_A_POSITION * seat["positions"]
        lost, index = found.lost_by_seat[name], SEATS.index(name)
        by_seat.append(blunders(game, lost, index, nodes, progress, found.before_draws))
    return Targets.joined(*by_seat)


def _is_nearly_proven(found: Findings) -> bool:
    return not totals(found.seats)["complete"] and _holes(found.seats) < _FEW_LOSSES


def _holes(seats: dict[str, dict[str, Any]]) -> int:
    """What training is to close: the losses, and the draws too where those are corrected."""
    return sum(seat["lost_positions"] + seat.get("drawn_positions", 0) for seat in seats.values())


def walk_seats(
    agent: Agent, budget: int, settings: ProofSettings, progress: Progress | None = None
) -> Findings:
    """One walk from each seat that need not lose. Its lost games are not searched for blunders."""
    game, seats, lost, held = agent.game, {}, {}, []
    choose = chooser_of(NetworkPlayer(agent.frozen()), game, torch.get_num_threads(), progress)
    before_draws, games = None, max(_FEWEST_GAMES_OF_A_WALK, budget // _POSITIONS_FOR_A_GAME)
    for seat in seats_that_need_not_lose(game):
        walk = new_walk(game, seat).run(choose, budget)
        seats[SEATS[seat]] = dict(result_of(walk, by_position=True))
        lost[SEATS[seat]] = walk.lost_games(games)
        if settings.correct_draws and first_seats_outcome(game):  # so only this seat is walked
            seats[SEATS[seat]]["drawn_positions"] = walk.drawn_positions
            before_draws = walk.games_before_draws(games)
        held.append(walk.sample(_HELD_FROM_A_TURN if settings.hold_coef else 0))
    kept = Targets.joined(*held)
    no_blunders = Targets(*(column[:0] for column in kept))
    return Findings(seats, budget, lost, before_draws, no_blunders, kept)


def totals(seats: dict[str, dict[str, Any]]) -> dict[str, int]:
    keys = [key for key in next(iter(seats.values())) if key.endswith("positions")]
    counts = {key: sum(seat[key] for seat in seats.values()) for key in keys}
    return counts | {"complete": int(all(seat["complete"] for seat in seats.values()))}


@dataclass
class WalkHistory:
    """What the walks have found so far, and when the next one is due."""

    budget: int
    blunders: Targets
    """Positions in which the learner has thrown a game away, the newest first."""
    held: Targets
    """Some of the last walk's positions, and the learner's moves there."""
    due_at: int = 0
    """In moves of training."""
    best: StateDict | None = None
    """With `prove`: the best network's `weights`, and the `seats` of its walk."""

    def enter(self, found: Findings, agent: Agent, settings: ProofSettings, moves: int) -> None:
        self.blunders = Targets.joined(found.blunders, self.blunders, most=_BLUNDERS_KEPT)
        self.held, counts = found.held, totals(found.seats)
        cost = counts["positions"] / _POSITIONS_FOR_A_MOVE
        self.due_at = moves + int(cost * (1 / settings.walk_share - 1))
        if settings.prove and self._is_best(found):
            weights = {name: w.cpu().clone() for name, w in agent.network.state_dict().items()}
            self.best = {"seats": found.seats, "weights": weights}
        self.budget = found.budget

    def _is_best(self, found: Findings) -> bool:
        if not self.best or _holes(found.seats) <= _holes(self.best["seats"]):
            return True
        # A budget grows only for a network that did better than all before it on the smaller one.
        return found.budget > self.budget and not totals(self.best["seats"])["complete"]

    @property
    def is_proven(self) -> bool:
        seats = self.best["seats"].values() if self.best else ()
        return bool(seats) and all(seat["proven"] for seat in seats)

    @property
    def has_nothing_left(self) -> bool:
        return bool(self.best and self.is_proven and not _holes(self.best["seats"]))
