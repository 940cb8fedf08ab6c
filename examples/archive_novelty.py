"""A bonus for differing from the nearest snapshot in the whole archive, as an extra loss.

Usage: python examples/archive_novelty.py [MOVES]
"""

import sys

import torch

from c4ppo import Config, Objective, load_metrics, train


class ArchiveNovelty(Objective):
    def __init__(self, weight=0.1):
        self.weight = weight

    def prepare(self, data, agent, archive):
        snapshots = [archive[name] for name in archive.snapshots]
        policies = [each.predict(data.obs, data.action_masks).log_probs.exp() for each in snapshots]
        return {"archived": torch.stack(policies, 1)}  # (rows, snapshots, actions)

    def loss(self, batch, prediction):
        gaps = prediction.log_probs.exp()[:, None] - batch["archived"]
        distances = gaps.abs().sum(2).mean(0) / 2  # the total variation from each, in 0..1
        # Only `loss` is minimized. The other key is logged.
        return {"loss": -self.weight * distances.min(), "distance": distances.min()}


if __name__ == "__main__":
    moves = sys.argv[1] if len(sys.argv) > 1 else 5e5
    config = Config(env_id="tic_tac_toe", extra_loss=ArchiveNovelty, total_timesteps=moves)
    last = load_metrics(train(config))[-1]
    print(f"The nearest snapshot is at a distance of {last['losses/distance']:.2f}")
