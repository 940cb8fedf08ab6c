"""Every export is run against its agent before it is written."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.envs.samples import played_positions, sample_positions
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.support.errors import InputError
from c4ppo.support.shell import pasteable

_TOLERANCE, _STORED_MOVES_CHECKED = 2e-3, 256


def check_export(
    agent: Agent,
    exported: Callable[[Tensor, Tensor], Sequence[np.ndarray]],
    *,
    looks_ahead: bool = False,
) -> None:
    """`exported` maps observations and masks to log-probabilities and values, as the agent does.

    With `looks_ahead`, those are the values that a search gets: the agent's `best_values`.
    """
    obs, mask = _positions_of(agent.game)
    if proof := agent.proof:
        some = proof.observations(obs.shape[1])[:: 1 + proof.stored_moves // _STORED_MOVES_CHECKED]
        obs, mask = torch.cat([obs, some]), torch.cat([mask, agent.game.legal_moves_in(some)])
    expected = agent.frozen().cpu().predict(obs, mask)
    policy = expected.log_probs.exp()
    values = expected.best_values if looks_ahead else expected.values
    if proof:
        moves = proof.moves_in(obs)[:, None]
        policy = policy.where(moves == NO_MOVE, moves == torch.arange(policy.shape[1]))
    try:
        found = exported(obs, mask)
    except Exception as error:  # whatever it is, the file would fail in the same way
        raise InputError(
            f"the export fails when it is run, so it was not written: {error!r}"
        ) from error
    differences = [np.exp(found[0]) - policy.numpy(), found[1] - values.numpy()]
    if not (worst := np.max([np.abs(part).max() for part in differences])) <= _TOLERANCE:
        raise InputError(
            f"the export's policy or value is off by {worst:.3f}, so it was not written. A layer "
            "may have an option that the export lacks, or depend on the other rows of its batch"
        )


def _positions_of(game: Game) -> tuple[Tensor, Tensor]:
    if game.factory or not game.own_rules:
        return played_positions(game)
    if game.openspiel_name is None:
        warnings.warn(
            f"without the rules of {game.name}, the export is checked on random numbers. To check "
            f"it on real positions, add --env-id {pasteable(game.source or 'FILE.py:NAME')}",
            stacklevel=1,
        )
    return sample_positions(game)
