"""A league of one's own: a greedy learner and a novelty seeker share one archive.

The seeker is paid a bonus for moves that the archived policies would seldom make.

Usage: python examples/own_league.py [ROUNDS]
"""

import sys

import torch

from c4ppo import Agent, Archive, RolloutData, make_env, rollout, update_model

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 8
UPDATES_PER_ROUND, BONUS = 6, 0.05


def surprise(data: RolloutData, archive: Archive) -> torch.Tensor:
    """For each move, how unlikely the newest archived policies were to make it, in 0..1."""
    chances = [
        archive[name].get_action_and_value(data.obs, data.actions, data.action_masks)[1].exp()
        for name in archive.snapshots[-4:]
    ]
    return 1 - torch.stack(chances).mean(0)


torch.manual_seed(0)
# Each learner has boards of its own, since games go on from one rollout to the next.
envs = {name: make_env(num_envs=256, opening_moves=12) for name in ("greedy", "seeker")}
learners = {name: Agent(env) for name, env in envs.items()}
optimizers = {name: torch.optim.Adam(agent.parameters(), 3e-3) for name, agent in learners.items()}

archive = Archive()
archive.add("random", "random")
archive.add("untrained", learners["greedy"])
archive.rating.set_anchor("random")

for round_number in range(1, ROUNDS + 1):
    for name, agent in learners.items():
        opponents = archive.sample(4)
        for _ in range(UPDATES_PER_ROUND):
            data = rollout(envs[name], agent, opponents, num_steps=16)
            if name == "seeker":
                data.rewards += BONUS * surprise(data, archive)
            update_model(agent, optimizers[name], data, num_minibatches=4)
        snapshot, rivals = f"{name}-{round_number}", {"random", *archive.snapshots[-3:]}
        archive.add(snapshot, agent)
        archive.play([(snapshot, rival) for rival in sorted(rivals)], games=100)

for name, rating in sorted(archive.rating.ratings.items(), key=lambda entry: -entry[1].mu):
    print(f"{name:12}{rating.mu:6.0f} +/- {2 * rating.sigma:.0f}")
