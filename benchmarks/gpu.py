"""Check a GPU against the CPU, and then measure `--config gpu` on it.

Usage: python benchmarks/gpu.py [--seconds 60] [--num-envs N] [--positions FILE] [--cpu]

With --cpu, the compiled path runs on the CPU in the GPU's place. The measured run is a process of
its own with empty caches, so its time to the first update is a new user's.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from c4ppo import Agent, Config, evaluate, load_metrics, make_env, rollout, train, update_model
from c4ppo.learning.learner import Learner, optimizer_for
from c4ppo.training.cards import fitted, this_card

BOARDS = 256


def check_features(learner: Agent, reference: Agent) -> None:
    obs = make_env("c4", BOARDS, seed=0, opening_moves=40).observe()
    found = learner.compute_features(obs.to(learner.device)).cpu()
    torch.testing.assert_close(found, reference.compute_features(obs))


def check_rewards(learner: Agent) -> None:
    """The device draws other random numbers, so its games are played again on the CPU."""
    env = make_env("c4", BOARDS, seed=0, opening_moves=20, device=learner.device)
    data = rollout(env, learner, num_steps=16, with_moves=True).to("cpu")
    assert data.moves is not None
    again = make_env("c4", len(data))
    again.reset(openings=data.moves.long())
    torch.testing.assert_close(again.observe(), data.obs)
    wins, ended = again.step(data.actions)
    torch.testing.assert_close(data.ends_game, ended)
    torch.testing.assert_close(data.rewards.clamp(min=0), wins)
    assert wins.any()
    losers = data.ends_game[BOARDS:] & (data.episode[BOARDS:] == data.episode[:-BOARDS])
    torch.testing.assert_close(data.rewards[:-BOARDS][losers], -wins[BOARDS:][losers])


def check_gradients(learner: Agent, reference: Agent) -> None:
    data = rollout(make_env("c4", BOARDS, seed=0, opening_moves=20), reference, num_steps=4)
    gradients = []
    for agent in (reference, learner):
        still = torch.optim.SGD(agent.parameters(), 0)
        update_model(agent, still, data.to(agent.device), num_minibatches=1, tactics_coef=0.1)
        gradients.append(torch.cat([w.grad.flatten().cpu() for w in agent.network.parameters()]))
    torch.testing.assert_close(*gradients, rtol=1e-2, atol=1e-4)


def check_optimizer(learner: Agent, reference: Agent) -> None:
    """One step on the same gradients."""
    gradients, moved = [torch.randn_like(weight) for weight in reference.parameters()], []
    for agent in (reference, learner):
        for weight, gradient in zip(agent.parameters(), gradients, strict=True):
            weight.grad = gradient.to(agent.device, copy=True)
        optimizer_for(agent, 0.01).step()
        moved.append(torch.cat([weight.detach().flatten().cpu() for weight in agent.parameters()]))
    torch.testing.assert_close(*moved, rtol=0, atol=1e-4)


def check_resume(folder: Path, there: dict[str, Any]) -> None:
    here = {"cuda": False, "compile": False}
    small = {"num_envs": BOARDS, "self_play_share": 1, "n_eval_matches": 2, "overlap": False}
    for updates, machine in enumerate([there, here, there], 1):
        moves = updates * BOARDS * Config().num_steps
        train(Config(run_dir=folder, resume=True, total_timesteps=moves, **small, **machine))
    assert [row["losses/steps"] for row in load_metrics(folder)] == [Config().num_minibatches] * 3


def measure(folder: Path, flags: list[str], positions: str | None) -> None:
    caches = {f"{n}_CACHE_DIR": str(folder / n) for n in ("TORCHINDUCTOR", "TRITON", "NUMBA")}
    run, start = folder / "run", time.monotonic()
    command = [sys.executable, "-m", "c4ppo", "train", "--config", "gpu", "--run-dir", run, *flags]
    with subprocess.Popen(command, env=os.environ | caches, stdout=subprocess.DEVNULL) as process:
        metrics = run / "metrics.jsonl"
        while process.poll() is None and not (metrics.exists() and metrics.stat().st_size):
            time.sleep(0.1)
        waited = time.monotonic() - start
    if process.returncode:
        sys.exit(process.returncode)
    last = load_metrics(run)[-1]
    print(f"To the first update: {waited:.0f} s")
    print(f"Moves a second: {last['charts/SPS']:,}")
    print(f"Time spent on rating: {last['charts/league_seconds'] / last['charts/seconds']:.1%}")
    rate = evaluate(run, positions).mistake_rate
    print(f"Mistakes after {last['charts/seconds']:.0f} s: {rate:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", default="60")
    parser.add_argument("--num-envs", help="default: that of --config gpu")
    parser.add_argument("--positions", help="to count the mistakes on; default: the shipped ones")
    parser.add_argument("--cpu", action="store_true", help="in the GPU's place")
    args = parser.parse_args()
    if not (args.cpu or torch.cuda.is_available()):
        parser.error("there is no GPU: add --cpu to follow its path on the CPU")
    there = {"cuda": not args.cpu, "compile": True, "fit_to_gpu": True}
    can_compile = args.cpu or fitted(Config(**there), this_card(), is_new=False)[0].compile
    reference = Agent.load("pretrained")
    learner = Learner(
        Agent.load("pretrained").to("cpu" if args.cpu else "cuda"), compiled=can_compile
    )
    learner.eval()
    with TemporaryDirectory() as folder:
        checks = {
            "features": lambda: check_features(learner, reference),
            "a rollout's rewards": lambda: check_rewards(learner),
            "one update's gradients": lambda: check_gradients(learner, reference),
            "the optimizer's step": lambda: check_optimizer(learner, reference),
            "a resume in both directions": lambda: check_resume(Path(folder, "resumed"), there),
        }
        for name, check in checks.items():
            check()
            print(f"Checked {name}", flush=True)
        flags = ["--max-seconds", args.seconds]
        flags += ["--num-envs", args.num_envs] if args.num_envs else []
        flags += ["--no-cuda", "--no-overlap", "--precision", "float32"] if args.cpu else []
        measure(Path(folder), flags, args.positions)


if __name__ == "__main__":
    main()
