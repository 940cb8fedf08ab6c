"""A league of one's own: a greedy learner and a novelty seeker share one archive.

The seeker is paid a bonus for moves that the archived policies would seldom make. Both runs and
the archive are saved in runs/league, so the script goes on from where it was stopped.

Usage: python examples/own_league.py [ROUNDS]
"""

import sys
from itertools import islice
from pathlib import Path

import torch

from c4ppo import Archive, Config, Trainer, load_player, novelty, write_report

ROUNDS, UPDATES = int(sys.argv[1]) if len(sys.argv) > 1 else 8, 6
HOME = Path("runs/league")
shared = Archive.load(HOME) if (HOME / "archive.safetensors").exists() else Archive()
rivals = {}  # each learner's opponent in this round


def surprise(data):
    """A bonus by how unlikely the newest archived policies were to make each move."""
    recent = [shared[name] for name in shared.snapshots[-4:]]
    chances = [agent.get_action_and_value(data.obs, data.actions)[1].exp() for agent in recent]
    return 0.03 * (torch.stack(chances).mean() - torch.stack(chances).mean(0))


surprise.may_change = True  # it follows the archive, so a resume must not compare its answers


def learner(name, **settings):
    def rival(turn):
        return rivals.get(name, load_player("random"))(turn)

    settings |= {"opponents": rival, "opponents_share": 1, "self_play_share": 0.5, "overlap": False}
    length = {"num_envs": 512, "total_timesteps": ROUNDS * UPDATES * 512 * 8}
    return Trainer(Config(run_dir=HOME / name, resume=True, **length, **settings))


with learner("greedy") as greedy, learner("seeker", reward_bonus=surprise, seed=2) as seeker:
    if not len(shared):
        shared.add("untrained", greedy.agent)
        shared.rating.set_anchor("untrained")
    for name, trainer in ROUNDS * [("greedy", greedy), ("seeker", seeker)]:
        rivals[name] = shared.sample(1, shared.pfsp_weights(trainer.agent, 20)).players[0]
        if updates := list(islice(trainer, UPDATES)):
            panel, entry = shared.snapshots[-4:], f"{name}-{updates[-1]['global_step']}"
            shared.add(entry, trainer.agent)
            shared.play([(entry, other) for other in panel])
            shared.save(HOME)
            profiles = torch.stack([shared.profile(n, panel, 20) for n in [entry, *panel]])
            trainer.log({"shared/rating": shared.rating.stats[entry]})
            trainer.log({"shared/novelty": novelty(profiles[0], profiles[1:])})

print(shared.rating.stats)
runs = [greedy.folder, seeker.folder]
print(*write_report(runs, HOME / "report.html", metrics=["shared/rating", "shared/novelty"]))
