"""A ResNet of one's own, from training to a Kaggle file.

Usage: python examples/resnet.py [SECONDS]
The commands take it too: c4ppo train --network examples/resnet.py:ResNet
"""

import sys

from torch import nn

from c4ppo import Config, Trainer, evaluate, export_agent, with_search


class Block(nn.Sequential):
    def __init__(self, channels):
        super().__init__(
            nn.GroupNorm(1, channels),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
        )

    def forward(self, hidden):
        return hidden + super().forward(hidden)


class ResNet(nn.Module):
    def __init__(self, game, channels=16, blocks=2):
        super().__init__()
        self.board_shape = _, rows, columns = game.board_shape
        self.trunk = nn.Sequential(
            nn.Conv2d(3, channels, 3, padding=1),
            *(Block(channels) for _ in range(blocks)),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(channels * rows * columns, 128),
            nn.ReLU(),
        )
        self.policy, self.value = nn.Linear(128, game.num_actions), nn.Linear(128, 1)

    def forward(self, obs):
        planes = obs[:, :-2].unflatten(1, self.board_shape)  # first player, second player, empty
        second_moves = obs[:, -1, None, None, None] > 0
        hidden = self.trunk(planes[:, [1, 0, 2]].where(second_moves, planes))  # the mover's first
        return self.policy(hidden), self.value(hidden).tanh()


if __name__ == "__main__":
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 120
    config = Config(network=ResNet, max_seconds=seconds, num_envs=256, learning_rate=3e-3)
    with Trainer(config) as trainer:
        for metrics in trainer:
            if "eval/mistake_rate" in metrics:
                print(f"{metrics['global_step']:,} moves: {metrics['eval/mistake_rate']:.1%}")
    print(evaluate(with_search(trainer.agent, 20)))
    print("Wrote", export_agent(trainer.agent, "submission.py", format="kaggle"))
