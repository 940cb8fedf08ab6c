"""The ONNX model."""

import json
import logging
import warnings
from importlib.util import find_spec
from typing import Any

import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.tables.images import NeedsRules
from c4ppo.apps.export.check import check_export
from c4ppo.apps.export.tracing import refusing_failures, trace
from c4ppo.envs.make import game_of
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError

_PRODUCER = "c4ppo"
MARK = b"\x12\x05" + _PRODUCER.encode()  # that field, as protobuf writes it


def _require_onnx() -> None:
    if not (find_spec("onnxscript") and find_spec("onnxruntime")):
        raise InputError('this export needs the ONNX extra: pip install ".[onnx]"')


def _shifts() -> dict[Any, Any]:
    """ONNX shifts only unsigned numbers, which suits sets of cells."""
    from onnx import TensorProto
    from onnxscript import opset18

    op: Any = opset18

    def shift(direction: str) -> Any:
        def translation(bits: Any, places: Any) -> Any:
            unsigned = [op.Cast(number, to=TensorProto.UINT64) for number in (bits, places)]
            shifted = op.BitShift(*unsigned, direction=direction)
            return op.CastLike(shifted, places if isinstance(bits, int) else bits)

        return translation

    aten = torch.ops.aten
    left = (aten.__lshift__.Scalar, aten.__lshift__.Tensor, aten.bitwise_left_shift.Scalar_Tensor)
    right = (aten.__rshift__.Scalar, aten.__rshift__.Tensor)
    return dict.fromkeys(left, shift("LEFT")) | dict.fromkeys(right, shift("RIGHT"))


def onnx_model(agent: Agent) -> bytes:
    """The model's bytes. Off the standard board, the legal moves are a second input."""
    if isinstance(agent.features, NeedsRules):
        raise InputError(
            f"{agent.title} looks ahead by your rules, which an ONNX model can't hold: for an "
            'export, train with --network "tables(look_ahead=False)"'
        )
    _require_onnx()
    logging.getLogger("c4ppo").info("Converting the network, which can take a minute...")
    takes_mask = not agent.game.shares_board(game_of("c4"))
    inputs = ["obs", "action_mask"][: 1 + takes_mask]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists packages that we don't use
    advice = "must use only operations that ONNX has"
    with warnings.catch_warnings(action="ignore"), refusing_failures(agent, advice):
        program = torch.onnx.export(
            trace(agent, None, takes_mask=takes_mask),
            input_names=inputs,
            output_names=["logits", "value"],
            custom_translation_table=_shifts(),
            dynamo=True,
            optimize=False,  # it takes minutes here, and a runtime does it as it loads
            verbose=False,
        )
    assert program is not None
    graph: Any = program.model.graph
    for node in graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths in them
    program.model.producer_name = _PRODUCER
    program.model.metadata_props.update(_description(agent.game, takes_mask))
    if proof := agent.proof:
        program.model.metadata_props["stored_moves"] = str(proof.stored_moves)
    proto = program.model_proto
    for value in (*proto.graph.input, *proto.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    model = proto.SerializeToString()
    check_export(agent, lambda *tensors: _run(model, dict(zip(inputs, tensors, strict=False))))
    return model


def _description(game: Game, takes_mask: bool) -> dict[str, str]:
    """The model's metadata: all that a program needs in order to call it."""
    shape, actions = list(game.board_shape), game.num_actions
    described = {
        "game": game.name,
        "board_shape": json.dumps(shape),
        "num_actions": str(actions),
        "obs": f"float32, (batch, {game.observation_size}): the mover's observation, of the shape "
        f"{shape}, flattened row by row; and then 1, 0 for the first seat or 0, 1 for the second",
        "logits": f"float32, (batch, {actions}): log-probabilities, about -1e9 for illegal moves",
        "value": "float32, (batch,): the mover's expected payoff, in the game's own units",
    }
    if game.action_parts:
        described["action_parts"] = json.dumps(game.action_parts)
    if takes_mask:
        described["action_mask"] = f"bool, (batch, {actions}): true for each legal move"
    return described


def _run(model: bytes, inputs: dict[str, torch.Tensor]) -> list[Any]:
    import onnxruntime

    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # an error is raised as well, and warnings are about its speed
    return onnxruntime.InferenceSession(model, options).run(None, arrays)
