"""A rough bound on a run's memory, so that one that can't fit is refused before it starts."""

import torch

from c4ppo.agents.networks import built_in_network, choose_network
from c4ppo.support.errors import InputError
from c4ppo.support.memory import available_bytes
from c4ppo.support.ranks import local_processes
from c4ppo.training.config import Config

_LIBRARIES = 500 * 2**20
_BOARD_BYTES = {"torch": 5_000, "openspiel": 15_000, "pettingzoo": 60_000}
"""For each board, with its share of the openings."""


def estimate_bytes(config: Config) -> int:
    game = config.game
    own = config.own_network is not None  # nothing is known of its size, so it counts as an mlp
    network = "mlp" if own else choose_network(game, config.network and str(config.network))
    with torch.device("meta"):
        weights = 4 * sum(weight.numel() for weight in built_in_network(game, network).parameters())
    # A row has an observation, features of about twice its size, a mask, logits and scalars.
    row = 12 * game.observation_size + 5 * game.num_actions + 100
    activations = 1000 * game.observation_size if network.startswith("resnet") else 16_000
    board = _BOARD_BYTES[config.backend or "torch"] + 24 * game.max_moves + activations // 2
    rating_games = 2 * config.n_eval_matches * (config.rating_opponents + 1)
    return (
        _LIBRARIES
        + 3 * row * config.batch_size  # two rollouts, and a checkpoint's copy of one
        + activations * (config.batch_size // config.num_minibatches)
        + board * (config.num_envs + min(rating_games, 20_000))
        + weights
        * (4 + 4 * config.archive_size)  # a checkpoint copies the archive as it is written
    )


def check_memory(config: Config) -> None:
    needed, present = local_processes() * estimate_bytes(config), available_bytes()
    if needed > present:
        raise InputError(
            f"these settings need about {needed / 2**30:,.1f} GB of memory, and there are "
            f"{present / 2**30:,.1f} GB: lower num_envs, num_steps or archive_size"
        )
