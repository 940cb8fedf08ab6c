"""Turns a traced network into the steps and arrays that `numpy_graph` runs."""

import json
import warnings
from typing import Any

import numpy as np
import torch
from torch.fx import Node

from c4ppo.apps.export.numpy_graph import OPERATIONS
from c4ppo.support.errors import InputError

_RESHAPES = {"view", "view_as", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze"}
_COPIES = {"to", "to_copy", "type_as", "alias", "clone", "contiguous", "detach", "lift_fresh_copy"}
_COPIES |= {"dropout", "feature_dropout"}  # an exported network is in eval mode
_EXPANSIONS = {"expand", "expand_as"}
_CONSTANTS = {"arange", "zeros", "ones", "full", "eye", "linspace", "scalar_tensor"}
_FILLS = {"zeros_like": 0, "new_zeros": 0, "ones_like": 1, "new_ones": 1, "zero": 0}
_FILLS |= dict.fromkeys(["empty", "empty_like", "new_empty"], 0)
_FILLS_BY_ARGUMENT = {"full_like", "new_full"}


def graph_arrays(program: torch.export.ExportedProgram) -> dict[str, Any]:
    """The weights by name, and under `graph` the steps, as the bytes of their JSON."""
    program = _in_known_operations(program)
    tensors: dict[str, Any] = program.state_dict | program.constants
    arrays = {
        spec.arg.name: tensors[spec.target].detach().numpy()
        for spec in program.graph_signature.input_specs
        if spec.target
    }
    steps = []
    for node in program.graph.nodes:
        if node.op != "call_function" or not node.users:  # it only asserts something
            continue
        if _operation(node) in _CONSTANTS:
            arrays[node.name] = node.target(*node.args, **node.kwargs).numpy()
        elif _operation(node) in {*_FILLS, *_FILLS_BY_ARGUMENT}:
            result, filling = node.meta["val"], _FILLS.get(_operation(node), node.args[-1])
            arrays[node.name] = torch.full(result.shape, filling, dtype=result.dtype).numpy()
        else:
            steps.append(_step(node))
    graph = {"steps": steps, "outputs": program.graph_signature.user_outputs}
    text = json.dumps(graph, default=lambda a: {"node": a.name} if isinstance(a, Node) else None)
    return arrays | {"graph": np.frombuffer(text.encode(), np.uint8)}


def _in_known_operations(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Torch rewrites the operations that NumPy lacks in simpler ones, and any write in place."""
    known = {*OPERATIONS, *_RESHAPES, *_COPIES, *_EXPANSIONS, *_CONSTANTS, *_FILLS}
    known |= _FILLS_BY_ARGUMENT
    calls = [node for node in program.graph.nodes if node.op == "call_function"]
    if all(_operation(node) in known if node.users else not _writes(node) for node in calls):
        return program
    rewrites = torch.export.default_decompositions().materialize()
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's, about itself
        return program.run_decompositions(
            {op: rewrite for op, rewrite in rewrites.items() if _name(op) not in known}
        )


def _writes(node: Node) -> bool:
    return bool(getattr(getattr(node.target, "_schema", None), "is_mutable", False))


def _name(operation: object) -> str:
    return getattr(operation, "__name__", "").split(".")[0].strip("_")


def _operation(node: Node) -> str:
    return _name(node.target)


def _step(node: Node) -> list[object]:
    """Its name, its operation, the arguments, and the result's type if that is one tensor."""
    operation, result = _operation(node), node.meta["val"]
    if operation in _RESHAPES | _COPIES | _EXPANSIONS:
        operation = "broadcast" if operation in _EXPANSIONS else "reshape"
        arguments: list[object] = [node.args[0], list(result.shape)]
    elif operation in OPERATIONS:
        arguments = _all_arguments(node)
    else:
        layers = [kind for _, kind in node.meta.get("nn_module_stack", {}).values()]
        place = f", which {layers[-1].rpartition('.')[2]} uses" if layers else ""
        raise InputError(f"the Kaggle export has no NumPy version of {operation}{place}")
    is_tensor = isinstance(result, torch.Tensor)
    dtype = str(result.dtype).removeprefix("torch.") if is_tensor else None
    return [node.name, operation, arguments, dtype]


def _all_arguments(node: Node) -> list[object]:
    """With the defaults filled in. Which ones a trace leaves out depends on torch's version."""
    schema = getattr(node.target, "_schema", None)
    left_out = schema.arguments[len(node.args) :] if schema else []
    return [*node.args, *(node.kwargs.get(a.name, a.default_value) for a in left_out)]
