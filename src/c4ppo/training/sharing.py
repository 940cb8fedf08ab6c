"""Whether a run shares its boards among worker processes, and with how many."""

import logging
import pickle

import torch

from c4ppo.envs.backends.workers import SharedGame, Worker
from c4ppo.envs.env import Env
from c4ppo.envs.samples import timed_move
from c4ppo.support.errors import InputError
from c4ppo.support.ranks import local_processes
from c4ppo.training.config import Config
from c4ppo.training.pace import costs_of, moves_of

_FEWEST_BOARDS_IN_A_SHARE, _MOST_WORKERS = 8, 16
_SECONDS_WORTH_A_START = 10


def start_workers(config: Config, env: Env) -> list[Worker]:
    """They import their libraries while the rest of the run is put together."""
    count = _helpful_workers(config, env) if config.workers is None else config.workers
    if count and (obstacle := _obstacle(config, env)):
        if config.workers:
            raise InputError(f"workers can't hold the boards of {env.game.name}: {obstacle}")
        return []
    try:
        return [Worker(env.game, config.backend) for _ in range(count)]
    except (pickle.PicklingError, TypeError) as error:
        _do_without(config, f"it can't be pickled ({error})")
        return []


def share_boards(config: Config, env: Env, workers: list[Worker]) -> None:
    try:
        for worker in workers:
            worker.wait_until_ready()
    except InputError as error:
        for worker in workers:
            worker.close()
        return _do_without(config, f"another process can't make it ({error})")
    if workers:
        env.hand_over(SharedGame(env.positions.simulator, workers))
    return None


def _do_without(config: Config, cause: str) -> None:
    if config.workers:
        raise InputError(f"workers can't hold the boards of {config.game.name}: {cause}")
    logging.getLogger("c4ppo").info(f"One process plays all of {config.game.name}, since {cause}.")


def _obstacle(config: Config, env: Env) -> str | None:
    if not env.positions.simulator.holds_the_lock:
        return "its rules are tensors or compiled code, which threads share"
    if not env.game.repeats:
        return "it draws from global generators, so the results would depend on the workers"
    if env.game.has_chance and env.positions.simulator.shows_chance and config.opponents:
        return "an opponent may need to copy them"
    return None


def _helpful_workers(config: Config, env: Env) -> int:
    """One for each core, where the rules take longer than the network does.

    This may go by the clock, since the workers change no result.
    """
    cores = (config.threads or torch.get_num_threads() * (1 + bool(config.overlap))) // (
        1 if config.threads else local_processes()
    )
    if cores < 2 or _obstacle(config, env):
        return 0
    costs = costs_of(config, config.network)._replace(rules=timed_move(env.game))
    is_worth_it = moves_of(config, costs) * costs.rules > _SECONDS_WORTH_A_START
    if not is_worth_it or costs.rules < 4 * costs.network:
        return 0
    count = min(cores, _MOST_WORKERS, env.num_envs // _FEWEST_BOARDS_IN_A_SHARE)
    return count if count > 1 else 0
