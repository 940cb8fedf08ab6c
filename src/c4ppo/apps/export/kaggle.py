"""The Kaggle file: the source of `connectx.py` and what it imports, with an agent filled in."""

import base64
import io
from typing import Any

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.kaggle import EXPORT_MARK
from c4ppo.agents.players.search import own_evaluator
from c4ppo.apps.export import connectx
from c4ppo.apps.export.bundle import bundled_source
from c4ppo.apps.export.check import check_export
from c4ppo.apps.export.graph import graph_arrays
from c4ppo.apps.export.traced_evaluator import TRACED_BATCH, TracedEvaluator
from c4ppo.apps.export.tracing import trace
from c4ppo.collect.distribution import masked_log_probs
from c4ppo.games.connect.batches import from_observations
from c4ppo.games.connect.game import require_rules
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.game import SEATS

MARK = EXPORT_MARK.encode()


def kaggle_file(agent: Agent, seconds: float) -> bytes:
    rules = require_rules(agent.game, "the Kaggle export")
    proof, agent = agent.proof, agent.without_stored_moves()  # the file looks them up itself
    own = own_evaluator(agent.frozen().cpu().float())
    evaluator = type(own) if own else TracedEvaluator
    arrays = own.weights if own else graph_arrays(trace(agent, TRACED_BATCH))
    source = f"# {EXPORT_MARK}\n" + bundled_source(evaluator.__module__, connectx.__name__)
    source = source.replace(f"\nRULES = {STANDARD}", f"\nRULES = {rules}", 1)
    source = source.replace(f"\nSECONDS = {connectx.SECONDS}", f"\nSECONDS = {seconds}", 1)
    source = source.replace("\nEVALUATOR: Any = None", f"\nEVALUATOR = {evaluator.__name__}", 1)
    source = source.replace('\nMODEL = ""', f'\nMODEL = "{_as_text(arrays)}"', 1)
    if proof:
        boards = torch.stack(
            from_observations(rules, proof.observations(agent.game.observation_size)), 1
        )
        table = _as_text({"boards": boards.numpy(), "moves": proof.moves.numpy()})
        seats = tuple(SEATS.index(seat) for seat in proof.seats)
        source = source.replace(
            "\nPROVEN_SEATS: tuple[int, ...] = ()", f"\nPROVEN_SEATS = {seats}", 1
        )
        source = source.replace('\nSTORED_MOVES = ""', f'\nSTORED_MOVES = "{table}"', 1)
    check_export(agent, lambda obs, mask: _run(source, obs, mask), looks_ahead=bool(own))
    return source.encode()


def _as_text(arrays: Any) -> str:
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    return base64.b64encode(packed.getvalue()).decode()


@np.errstate(over="ignore")
def _run(source: str, obs: Tensor, mask: Tensor) -> list[np.ndarray]:
    names: dict[str, Any] = {}
    exec(source, names)
    boards = torch.stack(from_observations(names["RULES"], obs), 1)
    names["without_numba"].set(True)
    logits, values = names["new_evaluator"]()(boards.numpy())
    return [masked_log_probs(torch.from_numpy(logits), mask).numpy(), values]
