"""Collecting a run's rollouts, either between its updates or on a thread during them."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import torch

from c4ppo.agents.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.collect.rollout import rollout_of
from c4ppo.envs.env import Env
from c4ppo.support.storage import StateDict


class Collected(NamedTuple):
    data: RolloutData
    counts: dict[str, int]
    """What this rollout added to `Env.counts`."""


def rollout_to_tree(data: RolloutData) -> StateDict:
    columns = data.to_dict()
    # These two follow from the observations.
    return {
        name: rows for name, rows in columns.items() if name not in ("features", "obs_checksum")
    }


def rollout_from_tree(tree: StateDict, agent: Agent) -> RolloutData:
    columns = {name: column.to(agent.device) for name, column in tree.items()}
    columns["features"] = agent.compute_features(columns["obs"])
    return rollout_of(columns, agent, source=object())


class Actor:
    """Collects rollouts. With `overlap`, it collects the next one on a thread during the update.

    That uses two cores far better than splitting each small operation between them. The rollout
    is then played by the weights of one update earlier, which PPO's ratio allows for. The threads
    share nothing, so their timing changes no result. With `takes_turns` they would share the global
    generators, so the update waits for that rollout.
    """

    def __init__(self, env: Env, *, overlap: bool, takes_turns: bool = False) -> None:
        self.env, self._overlap, self._takes_turns = env, overlap, takes_turns
        self._ahead: Collected | None = None
        self._running: Future[Collected] | None = None
        # A new thread would otherwise use all cores for its matrix products.
        self._thread = ThreadPoolExecutor(
            1, "c4ppo-actor", torch.set_num_threads, (torch.get_num_threads(),)
        )

    def collect(self, agent: Agent, play: Callable[[Agent], RolloutData]) -> Collected:
        """The rollout to learn from: the one that was played ahead, or else a new one.

        With `overlap` this also starts the next, with a copy of the present weights.
        """
        collected, self._ahead = self._ahead or self._counting(play, agent), None
        if self._overlap:
            self._running = self._thread.submit(self._counting, play, agent.frozen())
        if self._takes_turns:
            self.wait()
        return collected

    def wait(self) -> None:
        """Wait for the next rollout. Until then, the games must not be touched."""
        if self._running:
            self._ahead, self._running = self._running.result(), None

    def close(self) -> None:
        self.env.close()
        self._thread.shutdown()

    def state_dict(self) -> StateDict:
        if self._ahead is None:
            return {}
        return {"data": rollout_to_tree(self._ahead.data), "counts": self._ahead.counts}

    def load_state_dict(self, state: StateDict, agent: Agent) -> None:
        if state:
            self._ahead = Collected(rollout_from_tree(state["data"], agent), state["counts"])

    def _counting(self, play: Callable[[Agent], RolloutData], agent: Agent) -> Collected:
        before, data = self.env.counts, play(agent)
        added = {name: int(now - before.get(name, 0)) for name, now in self.env.counts.items()}
        return Collected(data, added)
