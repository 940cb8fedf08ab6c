"""`target_kl`: ending an update whose policy has moved too far, and perhaps undoing it."""

import copy

import torch

from c4ppo.collect.protocols import Policy
from c4ppo.ppo.batch import Batch
from c4ppo.ppo.objective import Terms
from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.stats import divergences
from c4ppo.support.ranks import Ranks


class KlLimit:
    """Watches one update's KL divergence. Without `target_kl`, it does nothing."""

    def __init__(self, agent: Policy, optimizer: torch.optim.Optimizer, ppo: PpoSettings) -> None:
        self._agent, self._optimizer, self._limit = agent, optimizer, ppo.target_kl
        self._was_exceeded, self._before = False, None
        if ppo.target_kl and ppo.kle_rollback:
            self._before = copy.deepcopy((agent.state_dict(), optimizer.state_dict()))

    def is_exceeded_by(self, step: Terms) -> bool:
        if self._limit is not None and step["taken"]:
            self._was_exceeded = bool(step["approx_kl"] > self._limit)
        return self._was_exceeded

    def roll_back_if_exceeded(self, batch: Batch, ranks: Ranks) -> bool:
        """With `kle_rollback`, undo an update that went over the limit, and say if it did."""
        if self._before is None or self._limit is None:
            return False
        # A minibatch's divergence is measured before its step, so the last step is not covered yet.
        if not self._was_exceeded and self._divergence(batch, ranks) <= self._limit:
            return False
        self._agent.load_state_dict(self._before[0])
        self._optimizer.load_state_dict(self._before[1])
        return True

    def _divergence(self, batch: Batch, ranks: Ranks) -> torch.Tensor:
        rows = batch.take(batch.rows)
        log_probs = self._agent.infer(rows["features"], rows["action_masks"]).log_probs
        divergence = divergences(log_probs, rows)["approx_kl"]
        ranks.average([divergence])
        return divergence
