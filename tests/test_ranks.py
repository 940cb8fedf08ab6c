"""Two CPU ranks under torchrun."""

import subprocess
import sys
from pathlib import Path

import torch

from c4ppo import Agent, load_metrics
from tests.helpers import TINY, assert_same_run, flags, weights

# Each rank trains a whole run, and another that it abandons and resumes after every update.
# Then it runs the command.
SCRIPT = f"""
import os
import runpy
import torch
from c4ppo import Config
from c4ppo.run.loop import training_loop
from c4ppo.run.open_run import open_run

settings = {TINY} | dict(total_timesteps=768, checkpoint_seconds=0)
settings |= dict(target_kl=0.01, kle_rollback=True)
seen = []
with open_run(Config(**settings, run_dir="whole")) as run:
    for _ in training_loop(run):
        weights = torch.nn.utils.parameters_to_vector(run.state.agent.parameters())
        seen.append((weights, run.state.env.moves, run.state.league.archive.snapshots))
torch.save(seen, os.environ["RANK"])
for _ in seen:
    with open_run(Config(**settings, run_dir="resumed", resume=True)) as run:
        next(training_loop(run))
runpy.run_module("training", run_name="__main__")
"""


def torchrun(*arguments):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launcher += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    command = [sys.executable, *launcher, "--local-addr", "127.0.0.1", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_ranks_play_their_own_games_keep_equal_weights_and_resume_exactly(c4ppo):
    Path("script.py").write_text(SCRIPT)
    assert torchrun("script.py", *flags(TINY)).count("Trained on 512 moves") == 1
    for first, second in zip(torch.load("0"), torch.load("1"), strict=True):
        assert torch.equal(first[0], second[0]) and first[2] == second[2]
        assert not torch.equal(first[1], second[1])
    assert torch.equal(weights(Agent.load("whole")), second[0])
    assert [row["global_step"] for row in load_metrics("whole")] == [256, 512, 768]
    assert_same_run(Path("whole"), Path("resumed"))

    (run,) = Path("runs").iterdir()
    more = c4ppo("train", "--run-dir", run, "--resume", "--total-timesteps", 640, "--json")
    assert more.json["global_step"] == 640 and "had 2 processes" in more.err
