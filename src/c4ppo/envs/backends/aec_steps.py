"""One move in a PettingZoo environment: what it pays, and whether the game has ended."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pettingzoo import AECEnv


class Rewards(NamedTuple):
    """What a step paid to each seat, in the two places where PettingZoo keeps it."""

    listed: tuple[float, ...]
    """From `env.rewards`. These come first, since shimmy doubles a reward in `last()`."""
    in_last: tuple[float, ...]
    """What the step added to the rewards that `last()` shows."""
    is_unlisted: bool
    """Whether `last()` has a new reward, while `env.rewards` has none."""


def take_step(env: AECEnv, action: Any, agents: Sequence[str]) -> Rewards:
    mover, before = env.agent_selection, _read(env, "_cumulative_rewards", agents)
    env.step(action)
    listed, after = _read(env, "rewards", agents), _read(env, "_cumulative_rewards", agents)
    # `last()` shows what a player got since its own last step.
    kept = (0.0, before[1]) if mover == agents[0] else (before[0], 0.0)
    in_last = after[0] - kept[0], after[1] - kept[1]
    has_new = after[0] not in (0, before[0]) or after[1] not in (0, before[1])
    return Rewards(listed, in_last, has_new and not any(listed))


def _read(env: AECEnv, attribute: str, agents: Sequence[str]) -> tuple[float, float]:
    rewards = getattr(env, attribute, {})
    return float(rewards.get(agents[0], 0)), float(rewards.get(agents[1], 0))


def is_out(env: AECEnv, agent: str) -> bool:
    """Whether this player is terminated, truncated or gone."""
    return bool(env.terminations.get(agent, True) or env.truncations.get(agent, False))


def must_leave_first(env: AECEnv, agents: Sequence[str]) -> bool:
    """Whether one player is out, and the other will hear the result after its `None` step."""
    is_waiting = env.agent_selection in env.terminations and is_out(env, env.agent_selection)
    return is_waiting and not all(is_out(env, agent) for agent in agents)


def with_leaving_step(env: AECEnv, rewards: Rewards, agents: Sequence[str]) -> Rewards:
    """Take that `None` step, and add what it pays to the last move's `rewards`."""
    leaver = env.agent_selection
    more = take_step(env, None, agents)
    if leaver in getattr(env, "rewards", {}):  # the step was ignored, and these are the same ones
        return rewards
    return Rewards(
        tuple(np.add(rewards.listed, more.listed).tolist()),
        tuple(np.add(rewards.in_last, more.in_last).tolist()),
        rewards.is_unlisted or more.is_unlisted,
    )


def payoff_of(own: float, other: float, names_winner: bool) -> float:
    """What one player takes from the other, given both their rewards."""
    if names_winner and round(own + other, 6):
        return float(np.sign(own - other))
    return (own - other) / 2
