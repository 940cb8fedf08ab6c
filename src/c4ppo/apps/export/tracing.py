"""An agent, features and stored moves included, as one graph of tensor operations."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from c4ppo.agents.agent import Agent
from c4ppo.apps.export.stored_moves import StoredMoves
from c4ppo.support.errors import InputError


class _FromObservation(nn.Module):
    def __init__(self, agent: Agent) -> None:
        super().__init__()
        proof, size = agent.proof, agent.game.observation_size
        self.stored_moves = StoredMoves(proof, size) if proof and proof.stored_moves else None
        self.agent = agent.frozen().cpu().float()

    def forward(self, obs: Tensor, action_mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        prediction = self.agent.predict(obs, action_mask)
        if self.stored_moves:
            return self.stored_moves(obs, prediction.log_probs), prediction.values
        return prediction.log_probs, prediction.values


def trace(
    agent: Agent, batch: int | None, *, takes_mask: bool = False
) -> torch.export.ExportedProgram:
    """From observations to masked log-probabilities and values. `batch=None` leaves it free."""
    inputs = [torch.zeros(batch or 2, agent.game.observation_size)]
    if takes_mask:
        inputs.append(torch.ones(batch or 2, agent.game.num_actions, dtype=torch.bool))
    shapes = None if batch else [{0: torch.export.Dim.DYNAMIC} for _ in inputs]
    module = _FromObservation(agent).eval()
    advice = "must not branch on a tensor's values, use NumPy, or take len()"
    with refusing_failures(agent, advice), _without_validation():
        program = torch.export.export(module, tuple(inputs), dynamic_shapes=shapes, strict=False)
    program.graph.eliminate_dead_code()  # such as the entropy that a CleanRL agent also returns
    program.graph_module.recompile()
    return program


@contextmanager
def _without_validation() -> Iterator[None]:
    """Torch's distributions branch on their arguments' values to check them."""
    was_on = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(was_on)


@contextmanager
def refusing_failures(agent: Agent, advice: str) -> Iterator[None]:
    """Turn an exporter's failure, and the pages that it prints, into one line."""
    try:
        with redirect_stderr(io.StringIO()):
            yield
    except InputError:
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        detail = str(cause).strip().partition("\n")[0][:200]
        raise InputError(f"{agent.title} can't be exported ({detail}): it {advice}") from error
