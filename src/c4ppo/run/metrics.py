"""What is measured at each update."""

import math
from dataclasses import asdict
from typing import Any

from c4ppo.agent.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.envs.game import CONNECT_FOUR, Game
from c4ppo.envs.seating import SELF_PLAY
from c4ppo.evaluation.mistakes import assess
from c4ppo.evaluation.positions import shipped_positions
from c4ppo.players.simple import NetworkPlayer
from c4ppo.ppo.update import UpdateStats

Metrics = dict[str, Any]


def loss_metrics(stats: UpdateStats) -> Metrics:
    """JSON has no infinity, so a value that overflowed is null."""
    return {f"losses/{name}": v if math.isfinite(v) else None for name, v in asdict(stats).items()}


def game_metrics(data: RolloutData, counts: dict[str, int], game: Game) -> Metrics:
    metrics: Metrics = {"env/illegal_moves": counts["illegal_moves"]}
    if counts["first_seat_games"]:
        metrics["env/dominant_rate"] = counts["sequence_wins"] / counts["first_seat_games"]
    sides = {
        "first_player": data.agent_id == 0,
        "second_player": data.agent_id == 1,
        "learner": data.is_learner & (data.opponent_id != SELF_PLAY),
        "opponent": ~data.is_learner,
    }
    for side, rows in sides.items():
        if len(results := data.rewards[rows & data.dones]):
            metrics[f"rewards/{side}_mean"] = results.mean().item()
            metrics[f"rewards/{side}_std"] = results.std(correction=0).item()
    if game.shares_board(CONNECT_FOUR) and data.is_learner.any():
        policy = data.logits[data.is_learner].exp().mean(0).tolist()
        metrics |= {f"policy/column_{column}": p for column, p in enumerate(policy, 1)}
    return metrics


def strength_metrics(agent: Agent) -> Metrics:
    """Only looked at: nothing in training depends on these positions."""
    if agent.game != CONNECT_FOUR:
        return {}
    return {"eval/mistake_rate": assess(NetworkPlayer(agent), shipped_positions()).mistake_rate}
