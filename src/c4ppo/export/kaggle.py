"""The Kaggle file: the source of `connectx.py` and what it imports, with an agent filled in."""

import base64
import inspect
import io
import re
from typing import Any

import numpy as np
from torch import Tensor

from c4ppo.agent.agent import Agent
from c4ppo.envs.game import require_connect_four
from c4ppo.export import connectx, numpy_graph
from c4ppo.export.check import check_export
from c4ppo.export.graph import graph_arrays
from c4ppo.export.tracing import trace

MARK = b"A ConnectX agent, exported by c4ppo"


def kaggle_file(agent: Agent, seconds: float) -> bytes:
    require_connect_four(agent.game, "the Kaggle export")
    np.savez_compressed(packed := io.BytesIO(), **graph_arrays(trace(agent, connectx.COLUMNS)))
    source = f"# {MARK.decode()}\n" + "\n\n".join(map(inspect.getsource, (numpy_graph, connectx)))
    source = re.sub(r"from c4ppo\..*\n", "", source)
    source = source.replace(f"SECONDS = {connectx.SECONDS}", f"SECONDS = {seconds}", 1)
    model = base64.b64encode(packed.getvalue()).decode()
    source = source.replace('MODEL = ""', f'MODEL = "{model}"', 1)
    check_export(agent, lambda obs, _: _run(source, obs))
    return source.encode()


def _run(source: str, obs: Tensor) -> list[np.ndarray]:
    names: dict[str, Any] = {}
    exec(source, names)
    planes = obs[:, :-2].numpy().reshape(-1, 3, connectx.ROWS, connectx.COLUMNS)
    outputs = [
        names["predict"](np.stack([board] * connectx.COLUMNS), int(seat))
        for board, seat in zip(planes[:, 0] + 2 * planes[:, 1], obs[:, -1], strict=True)
    ]
    return [np.array([output[part][0] for output in outputs]) for part in (0, 1)]
