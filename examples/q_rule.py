"""An update rule in the place of PPO's: the policy follows a Q head, and stays near a slow copy.

The policy's target maximizes `Q + alpha * entropy - beta * KL(policy, slow copy)`. In closed form:

    target = softmax((Q + beta * log(slow copy)) / (alpha + beta))

Usage: python examples/q_rule.py [MOVES], or c4ppo sweep examples/q_rule.toml
"""

import sys

import torch
from torch import nn

from c4ppo import Config, Objective, load_metrics, make_env, rollout, train


class QNetwork(nn.Module):
    def __init__(self, game, width=64):
        super().__init__()
        inputs = nn.Linear(game.observation_size, width)
        self.trunk = nn.Sequential(inputs, nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.policy, self.q = (nn.Linear(width, game.num_actions) for _ in range(2))
        self.value = nn.Linear(width, 1)

    def forward(self, obs):
        hidden = self.trunk(obs)
        return self.policy(hidden), self.value(hidden), {"q": self.q(hidden)}


class FollowQ(Objective):
    def __init__(self, agent, alpha=0.03, beta=0.1, pace=0.2):
        self.slow, self.alpha, self.beta, self.pace = agent.frozen(), alpha, beta, pace

    def prepare(self, data, agent):
        for slow, fast in zip(self.slow.parameters(), agent.parameters(), strict=True):
            slow.lerp_(fast, self.pace)
        return {"slow_log_probs": self.slow.predict(data.obs, data.action_masks).log_probs}

    def loss(self, batch, prediction):
        q = prediction.outputs["q"]
        # The slow copy gives an illegal move no probability, so neither does the target.
        scores = (q.detach() + self.beta * batch["slow_log_probs"]) / (self.alpha + self.beta)
        q_of_move = q.gather(1, batch["actions"][:, None])[:, 0]
        return {
            "policy": -(scores.softmax(1) * prediction.log_probs).sum(1).mean(),
            "q": (q_of_move - batch["returns"]).square().mean(),
            "value": (prediction.values - batch["returns"]).square().mean(),
        }


def agreement(agent):
    """A measure: how much probability the policy gives to the move that Q likes best."""
    data = rollout(make_env(agent.game, 256, seed=0), agent)
    prediction = agent.predict(data.obs, data.action_masks)
    best = prediction.outputs["q"].masked_fill(~data.action_masks, -torch.inf).argmax(1)
    return {"agreement": prediction.log_probs.exp().gather(1, best[:, None]).mean()}


if __name__ == "__main__":
    moves = sys.argv[1] if len(sys.argv) > 1 else 5e5
    parts = {"network": QNetwork, "objective": FollowQ, "measure": agreement}
    last = load_metrics(train(Config(**parts, env_id="tic_tac_toe", total_timesteps=moves)))[-1]
    print(f"The policy gives Q's best move a probability of {last['measures/agreement']:.0%}")
