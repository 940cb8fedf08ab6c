"""Every export is run against its agent before it is written."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from c4ppo.agent.agent import Agent
from c4ppo.envs.make import make_env
from c4ppo.errors import InputError

_POSITIONS, _TOLERANCE = 64, 2e-3


def check_export(agent: Agent, exported: Callable[[Tensor, Tensor], Sequence[np.ndarray]]) -> None:
    """`exported` maps observations and masks to log-probabilities and values, as the agent does."""
    obs, mask = _sample_positions(agent)
    log_probs, values, _ = agent.frozen().cpu().predict(obs, mask)
    try:
        found = exported(obs, mask)
    except Exception as error:  # whatever it is, the file would fail in the same way
        raise InputError(
            f"the export fails when it is run, so it was not written: {error!r}"
        ) from error
    differences = [np.exp(found[0]) - log_probs.exp().numpy(), found[1] - values.numpy()]
    if not (worst := np.max([np.abs(part).max() for part in differences])) <= _TOLERANCE:
        raise InputError(
            f"the export's policy or value is off by {worst:.3f}, so it was not written. A layer "
            "may have an option that the export lacks, or depend on the other rows of its batch"
        )


def _sample_positions(agent: Agent) -> tuple[Tensor, Tensor]:
    game = agent.game
    if game.openspiel_name is None and game.factory is None:  # its rules are not at hand
        noise = torch.rand(_POSITIONS, game.observation_size, generator=torch.Generator())
        return noise.round(), torch.ones(_POSITIONS, game.num_actions, dtype=torch.bool)
    board = replace(game, dominant_sequence=(), own_rules=False) if game.openspiel_name else game
    env = make_env(board, _POSITIONS, seed=0, opening_moves=min(game.max_moves, 60))
    return env.observe(), env.legal()
