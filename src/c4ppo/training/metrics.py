"""What is measured at each update."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from torch import Tensor

from c4ppo.collect.data import RolloutData
from c4ppo.collect.seating import SELF_PLAY
from c4ppo.envs.env import Env
from c4ppo.ppo.stats import UpdateStats
from c4ppo.support.errors import InputError

Metrics = dict[str, Any]
_OF_PPO = "policy_loss", "value_loss", "clipfrac"
_LONGEST_GAMES = 0.01
"""The share of the first games that the outcomes do not wait for."""


def plain_value(name: object, value: Any) -> Any:
    """One of the user's own metrics, as JSON can hold it."""
    if isinstance(value, Tensor | np.ndarray | np.generic) and math.prod(value.shape) == 1:
        value = value.item()
    if not isinstance(name, str) or not isinstance(value, int | float | str | None):
        raise InputError(
            f"the metric {name!r} must have a string as its name, and be one number or string"
        )
    return None if isinstance(value, float) and not math.isfinite(value) else value


def loss_metrics(stats: UpdateStats, *, is_ppo: bool) -> Metrics:
    """An update's statistics. JSON has no infinity, so a value that overflowed is null."""
    values = asdict(stats)
    values |= values.pop("terms")
    if not is_ppo:  # another objective need not have these, and 0 would look like a measurement
        values = {n: v for n, v in values.items() if v or n not in _OF_PPO}
    return {f"losses/{name}": v if math.isfinite(v) else None for name, v in values.items()}


def game_metrics(data: RolloutData, counts: dict[str, int], env: Env, *, is_first: bool) -> Metrics:
    metrics: Metrics = {"env/illegal_moves": counts["illegal_moves"]}
    # All the boards start together, so at first only the shortest games have had time to end.
    is_first_game, ends = data.episode < env.num_envs, data.ends_game
    unfinished = len(data.episode[is_first_game].unique()) - int((ends & is_first_game).sum())
    if unfinished <= math.ceil(_LONGEST_GAMES * env.num_envs):
        if is_first and not is_first_game.all():  # of the later games, only short ones have ended
            ends, counts = ends & is_first_game, {}
        metrics |= _outcomes(data, ends, counts)
    if env.game.has_columns and data.is_learner.any():
        policy = data.logits[data.is_learner].exp().mean(0).tolist()
        metrics |= {f"policy/column_{column}": p for column, p in enumerate(policy, 1)}
    return metrics


def _outcomes(data: RolloutData, ends: Tensor, counts: dict[str, int]) -> Metrics:
    metrics = {}
    for name, events in counts.items():
        if games := counts.get(f"{name}/games"):
            metrics[f"env/{name.removeprefix('rates/')}_rate"] = events / games
    for side, results in _results_by_side(data, ends).items():
        if len(results):
            metrics[f"rewards/{side}_mean"] = results.mean().item()
            metrics[f"rewards/{side}_std"] = results.std(correction=0).item()
    return metrics


def _results_by_side(data: RolloutData, last: Tensor) -> dict[str, Tensor]:
    """Each finished game's result, from its last move: the one before may be in another rollout."""
    for_mover, has_opponent = data.totals[last], data.opponent_id[last] != SELF_PLAY
    first = for_mover.where(data.agent_id[last] == 0, -for_mover)
    learner = for_mover.where(data.is_learner[last], -for_mover)[has_opponent]
    return {
        "first_player": first,
        "second_player": -first,
        "learner": learner,
        "opponent": -learner,
    }
