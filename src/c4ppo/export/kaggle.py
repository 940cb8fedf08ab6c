"""The Kaggle file: the source of `connectx.py` and what it imports, with an agent filled in."""

import base64
import io
from typing import Any

import numpy as np
from torch import Tensor

from c4ppo.agent.agent import Agent
from c4ppo.envs.game import require_rules
from c4ppo.export import connectx
from c4ppo.export.bundle import bundled_source
from c4ppo.export.check import check_export
from c4ppo.export.graph import graph_arrays
from c4ppo.export.tracing import trace
from c4ppo.rules.rules import STANDARD

MARK = b"A ConnectX agent, exported by c4ppo"


def kaggle_file(agent: Agent, seconds: float) -> bytes:
    rules = require_rules(agent.game, "the Kaggle export")
    np.savez_compressed(packed := io.BytesIO(), **graph_arrays(trace(agent, rules.columns)))
    source = f"# {MARK.decode()}\n" + bundled_source(connectx.__name__)
    source = source.replace(f"RULES = {STANDARD}", f"RULES = {rules}", 1)
    source = source.replace(f"SECONDS = {connectx.SECONDS}", f"SECONDS = {seconds}", 1)
    model = base64.b64encode(packed.getvalue()).decode()
    source = source.replace('MODEL = ""', f'MODEL = "{model}"', 1)
    check_export(agent, lambda obs, _: _run(source, obs))
    return source.encode()


def _run(source: str, obs: Tensor) -> list[np.ndarray]:
    names: dict[str, Any] = {}
    exec(source, names)
    planes = obs[:, :-2].numpy().reshape(-1, 3, names["ROWS"], names["COLUMNS"])
    outputs = [
        names["predict"](np.stack([board] * names["COLUMNS"]), int(seat))
        for board, seat in zip(planes[:, 0] + 2 * planes[:, 1], obs[:, -1], strict=True)
    ]
    return [np.array([output[part][0] for output in outputs]) for part in (0, 1)]
