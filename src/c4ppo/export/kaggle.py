"""The Kaggle file: `connectx.py`, with an agent's traced graph and weights filled in."""

import base64
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.fx import Node

from c4ppo.agent.agent import Agent
from c4ppo.envs.game import require_connect_four
from c4ppo.errors import InputError
from c4ppo.export import connectx
from c4ppo.export.tracing import trace

MARK = b"A ConnectX agent, exported by c4ppo"


def kaggle_file(agent: Agent, seconds: float) -> bytes:
    require_connect_four(agent.game, "the Kaggle export")
    source = Path(connectx.__file__).read_text("utf-8")
    source = source.replace(f"SECONDS = {connectx.SECONDS}", f"SECONDS = {seconds}", 1)
    return source.replace('MODEL = ""', f'MODEL = "{_packed(agent)}"', 1).encode()


def _packed(agent: Agent) -> str:
    program = trace(agent, connectx.COLUMNS)
    tensors = program.state_dict | program.constants
    arrays: dict[str, Any] = {
        spec.arg.name: np.asarray(tensors[spec.target])
        for spec in program.graph_signature.input_specs
        if spec.target
    }
    # A node with no result only asserts something about a tensor.
    steps = [
        _step(node) for node in program.graph.nodes if node.op == "call_function" and node.users
    ]
    graph = {"steps": steps, "outputs": program.graph_signature.user_outputs}
    arrays["graph"] = np.frombuffer(json.dumps(graph, default=_reference).encode(), np.uint8)
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    return base64.b64encode(packed.getvalue()).decode()


def _step(node: Node) -> list[object]:
    """Its name, its operation, the arguments, and the result's type."""
    operation = getattr(node.target, "__name__", "").split(".")[0].strip("_")
    if operation not in connectx.OPERATIONS:
        raise InputError(f"the Kaggle export has no NumPy version of {node.target}")
    options = {key: value for key, value in node.kwargs.items() if key == "alpha"}
    result = node.meta["val"]
    dtype = (result if isinstance(result, torch.Tensor) else result[0]).dtype
    arguments = [*(node.args[:1] if operation == "to" else node.args), *options.values()]
    return [node.name, operation, arguments, str(dtype).removeprefix("torch.")]


def _reference(node: Node) -> str:
    return node.name
