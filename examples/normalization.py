"""A shaped reward that is scaled by its returns, and a network that normalizes its observations.

Both keep running statistics, which the checkpoint holds: stop it with Ctrl-C, and run it again.

Usage: python examples/normalization.py [MOVES]
"""

import sys
from dataclasses import replace

import torch
from torch import nn

from c4ppo import Config, compute_gae, evaluate, load_player, train


class RunningMoments(nn.Module):
    """The mean and the deviation of all that it has seen. Buffers are saved with their module."""

    def __init__(self, *shape):
        super().__init__()
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("moments", torch.stack([torch.zeros(shape), torch.ones(shape)]))

    def update(self, batch):
        self.count += len(batch)
        self.moments.lerp_(torch.stack([batch, batch**2]).mean(1), len(batch) / self.count)

    def forward(self):
        mean, mean_square = self.moments.unbind()
        return mean, (mean_square - mean**2 + 0.01).sqrt()


class NormalizedMlp(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.seen = RunningMoments(game.observation_size)
        sizes = game.observation_size, 256, game.num_actions + 1
        self.layers = nn.Sequential(nn.Linear(*sizes[:2]), nn.ReLU(), nn.Linear(*sizes[1:]))

    def forward(self, obs):
        if self.training:  # only during updates: never in rollouts or evaluations
            self.seen.update(obs)
        mean, deviation = self.seen()
        outputs = self.layers((obs - mean) / deviation)
        return outputs[:, :-1], outputs[:, -1]  # no tanh, since shaped returns pass 1


class CentreBonus(RunningMoments):
    def __call__(self, data):
        shaped = data.rewards + 0.05 * (data.actions == 3)
        rewards_only = replace(data, rewards=shaped, bootstrap=0 * shaped, values=0 * shaped)
        self.update(compute_gae(rewards_only, gae_lambda=1)[1])  # the returns within this rollout
        return shaped / self.forward()[1] - data.rewards  # the trainer adds this to the rewards


if __name__ == "__main__":
    moves = sys.argv[1] if len(sys.argv) > 1 else 2e6
    parts = {"network": NormalizedMlp, "reward_bonus": CentreBonus, "learning_rate": 3e-3}
    run = train(Config(**parts, total_timesteps=moves, run_dir="runs/normalized", resume=True))
    print(evaluate(load_player(run, NormalizedMlp)))
