"""Refusing, before any run starts, a sweep that asks for what none of its runs can give."""

from collections.abc import Callable
from contextlib import suppress

from c4ppo.apps.report.scales import (
    EXACT_EXPLOITABILITY,
    EXPLOITABILITY,
    MISTAKES,
    MIXTURE_EXPLOITABILITY,
)
from c4ppo.apps.sweep.experiment import Experiment, Trial
from c4ppo.apps.sweep.measures import (
    DEFENCES,
    EXPLOITER_SCORE,
    LOST_POSITIONS,
    MOVES_TO_STOP,
    NOT_METRICS,
    PROVEN,
    metric_of,
    stops_of,
)
from c4ppo.evaluation.best_response import form_of, is_quick_to_exploit
from c4ppo.evaluation.solving import scored_positions
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.training.config import Config

_EXACT = EXPLOITABILITY, EXACT_EXPLOITABILITY, MIXTURE_EXPLOITABILITY
_LOGGED_ONLY: dict[str | tuple[str, ...], tuple[str, Callable[[Config], object]]] = {
    _EXACT: ("in a game of up to 30,000 histories", lambda c: is_quick_to_exploit(c.game)),
    MISTAKES: ("on a board of Connect Four", lambda c: c.game.extras.scored_positions),
    "walk/": ("with prove or hole_replay", lambda c: c.prove or c.hole_replay),
    "proof/": ("with store_moves", lambda c: c.prove and c.store_moves),
    PROVEN: ("with prove", lambda c: c.prove),
    "mixture/": ("with psro", lambda c: c.psro),
    "env/dominant_rate": ("in c4-dominant", lambda c: "dominant_sequence" in c.game.settings),
    "rewards/bonus_mean": ("with a reward_bonus", lambda c: c.reward_bonus),
}
"""By how a metric's name starts."""


def can_measure_afterwards(metric: str, game: Game) -> bool:
    """Whether it can be worked out once a run has ended, where the run does not log it."""
    with suppress(InputError):
        if metric in _EXACT:
            return bool(form_of(game))
        if metric == MISTAKES:
            return bool(len(scored_positions(game)))
    return False


def check_feasible(experiment: Experiment, trials: list[Trial]) -> None:
    configs = [Config(**trial.settings) for trial in {t.label: t for t in trials}.values()]
    if experiment.curve in NOT_METRICS:
        raise InputError(f"curve takes a metric, and {experiment.curve} is one number")
    if MOVES_TO_STOP in experiment.measures and not stops_of(experiment):
        raise InputError(f"{MOVES_TO_STOP} needs stop_at or stop_below")
    if experiment.exploiter and EXPLOITER_SCORE not in experiment.measures:
        raise InputError(f"[exploiter] is for the measure {EXPLOITER_SCORE}: add that to measures")
    for name in sorted({DEFENCES, LOST_POSITIONS} & {*experiment.measures}):
        for config in configs:
            config.game.require_foresight(name)
    for name in filter(None, (experiment.curve, *experiment.stop_at, *experiment.stop_below)):
        if where := _where_else(metric_of(name), configs):
            raise InputError(f"no run of this sweep would log {name}: runs do so only {where}")
    for name in experiment.measures:
        where = _where_else(metric := metric_of(name), configs)
        if where and not any(can_measure_afterwards(metric, config.game) for config in configs):
            if metric in _EXACT:
                where = (
                    f"in a small game. For the score of a trained exploiter, use {EXPLOITER_SCORE}"
                )
            raise InputError(f"no run of this sweep would have {name}, which is known only {where}")


def _where_else(metric: str, configs: list[Config]) -> str | None:
    """Where this metric is logged, if that is in none of these runs."""
    for start, (where, applies) in _LOGGED_ONLY.items():
        if metric.startswith(start) and not any(map(applies, configs)):
            return where
    return None
