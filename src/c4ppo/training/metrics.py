"""What is measured at each update."""

import math
from dataclasses import asdict
from typing import Any

from torch import Tensor

from c4ppo.collect.data import RolloutData
from c4ppo.collect.seating import SELF_PLAY
from c4ppo.games.game import Game
from c4ppo.ppo.stats import UpdateStats

Metrics = dict[str, Any]


def loss_metrics(stats: UpdateStats) -> Metrics:
    """An update's statistics. JSON has no infinity, so a value that overflowed is null."""
    values = asdict(stats)
    values |= values.pop("terms")
    return {f"losses/{name}": v if math.isfinite(v) else None for name, v in values.items()}


def game_metrics(data: RolloutData, counts: dict[str, int], game: Game) -> Metrics:
    metrics: Metrics = {"env/illegal_moves": counts["illegal_moves"]}
    for name, events in counts.items():
        if games := counts.get(f"{name}/games"):
            metrics[f"env/{name.removeprefix('rates/')}_rate"] = events / games
    for side, results in _results_by_side(data).items():
        if len(results):
            metrics[f"rewards/{side}_mean"] = results.mean().item()
            metrics[f"rewards/{side}_std"] = results.std(correction=0).item()
    if game.has_columns and data.is_learner.any():
        policy = data.logits[data.is_learner].exp().mean(0).tolist()
        metrics |= {f"policy/column_{column}": p for column, p in enumerate(policy, 1)}
    return metrics


def bonus_metrics(played: RolloutData, shaped: RolloutData) -> Metrics:
    if shaped is played:
        return {}
    return {"rewards/bonus_mean": (shaped.rewards - played.rewards).mean().item()}


def _results_by_side(data: RolloutData) -> dict[str, Tensor]:
    """Each finished game's result, from its last move: the one before may be in another rollout."""
    last = data.ends_game
    for_mover, has_opponent = data.totals[last], data.opponent_id[last] != SELF_PLAY
    first = for_mover.where(data.agent_id[last] == 0, -for_mover)
    learner = for_mover.where(data.is_learner[last], -for_mover)[has_opponent]
    return {
        "first_player": first,
        "second_player": -first,
        "learner": learner,
        "opponent": -learner,
    }
