"""Playing a run's games, either between its updates or on a thread beside them."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.lineup import Lineup
from c4ppo.collect.data import RolloutData, row_checksums
from c4ppo.collect.rollout import rollout
from c4ppo.envs.env import Env
from c4ppo.support.storage import Tree


class Batch(NamedTuple):
    data: RolloutData
    counts: dict[str, int]
    """What this rollout added to `Env.counts`."""


def rollout_to_tree(data: RolloutData) -> Tree:
    columns = data.to_dict()
    del columns["features"], columns["obs_checksum"]  # they follow from the observations
    return columns


def rollout_from_tree(tree: Tree, agent: Agent) -> RolloutData:
    columns = {name: column.to(agent.device) for name, column in tree.items()}
    columns["features"] = agent.features(columns["obs"])
    columns["obs_checksum"] = row_checksums(columns["obs"])
    return RolloutData(**columns, feature_function=agent.features)


class Actor:
    """Collects rollouts. With `overlap`, it collects the next one on a thread during the update.

    That uses two cores far better than splitting each small operation between them. The rollout
    is then played by the weights of one update earlier, which PPO's ratio allows for. The threads
    share nothing, so their timing changes no result.
    """

    def __init__(
        self, env: Env, num_steps: int, *, overlap: bool, with_moves: bool = False
    ) -> None:
        self.env, self._num_steps, self._overlap = env, num_steps, overlap
        self._with_moves = with_moves
        self._ahead: Batch | None = None
        self._running: Future[Batch] | None = None
        # A new thread would otherwise use all cores for its matrix products.
        self._thread = ThreadPoolExecutor(
            1, "c4ppo-actor", torch.set_num_threads, (torch.get_num_threads(),)
        )

    def collect(self, agent: Agent, lineup: Lineup) -> Batch:
        """The batch to learn from: the one that was played ahead, or else a new one."""
        batch, self._ahead = self._ahead or self._play(agent, lineup), None
        return batch

    def start_next(self, agent: Agent, lineup: Lineup) -> None:
        """With `overlap`, start to play the next batch, with a copy of the present weights."""
        if self._overlap:
            self._running = self._thread.submit(self._play, agent.frozen(), lineup)

    def wait(self) -> None:
        """Wait for that batch. Until then, the games must not be touched."""
        if self._running:
            self._ahead, self._running = self._running.result(), None

    def close(self) -> None:
        self._thread.shutdown()

    def state_dict(self) -> Tree:
        if self._ahead is None:
            return {}
        return {"data": rollout_to_tree(self._ahead.data), "counts": self._ahead.counts}

    def load_state_dict(self, state: Tree, agent: Agent) -> None:
        if state:
            self._ahead = Batch(rollout_from_tree(state["data"], agent), state["counts"])

    def _play(self, agent: Agent, lineup: Lineup) -> Batch:
        before = self.env.counts
        # Where the other seat's value can't stand in, short games are best played to their end.
        is_whole = (game := self.env.game).hides and game.max_moves <= self._num_steps
        steps = None if is_whole else self._num_steps
        data = rollout(self.env, agent, lineup, num_steps=steps, with_moves=self._with_moves)
        return Batch(
            data, {name: int(now - before.get(name, 0)) for name, now in self.env.counts.items()}
        )
