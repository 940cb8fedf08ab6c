"""Where a default run's time and memory go."""

import resource
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch

from c4ppo import Agent, Config
from c4ppo.envs.env import Env
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.training.loop import training_loop
from c4ppo.training.open_run import open_run

PHASES = {
    "the games": [(Env, name) for name in ("prepare_restart", "restart", "play", "turn")],
    "forward passes": [(Agent, "run_network")],
    "backward passes": [(torch.Tensor, "backward")],
    "the optimizer": [(MuonAdam, "step_if")],
}


@contextmanager
def warm_updates(**settings: Any) -> Iterator[Iterator[object]]:
    """A run's updates, past the first ones and with no reviews among them."""
    with TemporaryDirectory() as folder:
        endless = {"total_timesteps": 10**12, "league_interval": 10**6, "checkpoint_seconds": 1e6}
        chosen = dict(Config(**settings).resolved()) | endless | {"run_dir": folder}
        with open_run(Config(**chosen)) as run:
            run.state.clock.updates = 10**6
            updates = training_loop(run)
            next(updates), next(updates)
            yield updates


def seconds_per_call(work: Callable[[], object], seconds: float) -> float:
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds or not calls:
        work()
        calls += 1
    return elapsed / calls


def phases(seconds: float, **settings: Any) -> dict[str, float]:
    """Shares of the time on one thread, where no two phases overlap."""
    spent: Counter[str] = Counter()

    def timed(phase: str, method: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            start, before = time.perf_counter(), spent.total()
            result = method(*arguments)
            within = 0 if phase == "all" else spent.total() - before
            spent[phase] += time.perf_counter() - start - within
            return result

        return call

    with warm_updates(threads=1, **settings) as updates, ExitStack() as patches:
        for phase, methods in PHASES.items():
            for owner, name in methods:
                patches.enter_context(patch.object(owner, name, timed(phase, getattr(owner, name))))
        seconds_per_call(timed("all", lambda: next(updates)), seconds)
    total = spent.pop("all")
    return {phase: spent[phase] / total for phase in PHASES} | {
        "the rest": 1 - spent.total() / total
    }


def seconds_and_memory(boards: int, seconds: float) -> tuple[float, int]:
    """Seconds a move, and this process's peak bytes."""
    with warm_updates(num_envs=boards) as updates:
        each = seconds_per_call(lambda: next(updates), seconds) / (boards * Config().num_steps)
    unit = 1 if sys.platform == "darwin" else 1024
    return each, unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def in_new_process(boards: int, seconds: float) -> tuple[float, int]:
    # Forked from a small server, since a process inherits the peak memory of its parent.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(seconds_and_memory, boards, seconds).result()
