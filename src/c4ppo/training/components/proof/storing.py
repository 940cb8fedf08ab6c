"""The end of a run with `store_moves`: what training has not closed is stored."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path

from c4ppo.agents.agent import Agent
from c4ppo.agents.proof import Proof
from c4ppo.evaluation.proving.prove import find_proof
from c4ppo.evaluation.solving import new_graph
from c4ppo.support.errors import InputError

_MOST_POSITIONS_A_SECOND = 200_000


def proof_in_time(
    agent: Agent, unfinished: Path, seconds: float | None, must_stop: Callable[[], bool]
) -> Proof | None:
    """The agent's proof; or `None`, with a warning if that is not because of a signal.

    Args:
        agent: Its game has the rules.
        unfinished: The file that keeps the work after a stop.
        seconds: How many are left, if the run has a limit.
        must_stop: Whether those have passed, or a signal has come.
    """
    expected = new_graph(agent.game, 0).expected_positions
    if seconds is not None and expected > seconds * _MOST_POSITIONS_A_SECOND:
        return _no_proof("that would take far longer than max_seconds. Use c4ppo prove")

    def check_in() -> None:
        if must_stop():
            raise _StoppedError

    logging.getLogger("c4ppo").info("Storing the moves that training has left wrong...")
    try:
        return find_proof(agent, agent.game, unfinished=unfinished, check_in=check_in)
    except _StoppedError:
        return _no_proof("the run had to stop first. Use c4ppo prove") if seconds else None
    except InputError as refusal:  # the trained network must not be lost over this
        return _no_proof(str(refusal))


class _StoppedError(KeyboardInterrupt):
    """Leaves the prover, which then saves its work."""


def _no_proof(reason: str) -> Proof | None:
    warnings.warn(f"no moves were stored: {reason}", stacklevel=1)
    return None
