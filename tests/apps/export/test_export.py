import ast
import itertools
import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from c4ppo import Agent, export_agent, make_env, rollout, with_search
from c4ppo.agents.lines.evaluator import LinesEvaluator
from c4ppo.apps.export import graph, kaggle, onnx_model
from c4ppo.apps.export.bundle import bundled_source
from c4ppo.apps.export.traced_evaluator import TracedEvaluator
from c4ppo.games.connect.batches import from_observations
from c4ppo.support.errors import InputError
from tests.helpers import Linear, as_kaggle, turn_at

RULES = {"rows": 6, "columns": 7, "inarow": 4, "actTimeout": 2}


@pytest.fixture(scope="module")
def obs():
    env = make_env(num_envs=100, seed=0, opening_moves=10)
    return rollout(env, Agent.load("pretrained")).obs[:1000]


def load_with_numpy_alone(path, monkeypatch):
    """As Kaggle does it: with no path, and the last function as the agent."""
    monkeypatch.setitem(sys.modules, "numba", None)
    with monkeypatch.context() as patch:
        for name in ("torch", "c4ppo", "scipy"):
            patch.setitem(sys.modules, name, None)
        exec(Path(path).read_text("utf-8"), names := {})
    return names, [value for value in names.values() if callable(value)][-1]


def assert_top_moves(agent, obs, moves):
    log_probs = agent.predict(obs).log_probs
    assert (log_probs.amax(1) - log_probs[range(len(obs)), moves]).max() < 1e-4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Numba can't compile")
def test_kaggle_file_plays_the_agents_moves_and_searches_with_numpy_alone(c4ppo, obs, monkeypatch):
    assert c4ppo("export", "pretrained", "--format", "kaggle", "--seconds", 0).status == 0
    agent = Agent.load("pretrained")
    expected = with_search(agent, 30).search(turn_at("4453"))[0]
    names, play = load_with_numpy_alone("submission.py", monkeypatch)
    moves = [play(as_kaggle(row), RULES) for row in obs]
    assert len(moves) == 1000 and {type(move) for move in moves} == {int}

    ticks = itertools.count()  # a clock that moves on at each look
    names |= {"SECONDS": 1, "perf_counter": lambda: next(ticks) / 12}
    lost = [("456534641212", {2}), ("25163471466644521655777574456122117", {1})]
    for position, best in [("121212", {0}), ("41414", {3}), ("3344", {1, 4}), *lost]:
        assert play(as_kaggle(turn_at(position).obs[0]), RULES) in best
    start = next(ticks)
    assert play(as_kaggle(turn_at("").obs[0]), RULES) == 3 and next(ticks) - start <= 2  # proven
    names["PROVEN_SEATS"], start = (), next(ticks)
    assert play(as_kaggle(turn_at("").obs[0]), RULES) == 3 and 12 <= next(ticks) - start <= 16

    engine, evaluator = names["_searcher"]()
    engine.forget()
    thinking = engine.think(names["after_moves"](engine.rules, [3, 3, 4, 2]), 30, None)
    found = names["think_together"]([engine], [thinking], evaluator)[0]
    assert not names["_is_compiled"].is_set() and found.weights == expected.weights
    monkeypatch.undo()
    assert_top_moves(agent, obs, moves)


@pytest.mark.slow
def test_kaggle_file_compiles_the_search_and_plays_meanwhile_if_the_bank_is_empty():
    names = runpy.run_path(str(export_agent(Agent("c4-7x8"), "submission.py", seconds=0.05)))
    three_in_the_last_column = {"board": [0] * 32 + [2, 0, 0, 0, 0, 0, 0, 1] * 3, "mark": 1}
    for bank, is_compiled in [(0, False), (600, True)]:
        observation = three_in_the_last_column | {"remainingOverageTime": bank}
        assert names["agent"](observation, RULES | {"rows": 7, "columns": 8}) == 7
        assert names["_is_compiled"].is_set() == is_compiled
    assert names["agent"](
        {"board": [0] * 56, "mark": 1}, RULES | {"rows": 7, "columns": 8}
    ) in range(8)
    assert not names["without_numba"].get()


@pytest.mark.parametrize("evaluator", [LinesEvaluator, TracedEvaluator])
def test_modules_of_the_kaggle_file_define_no_name_twice(evaluator):
    body = ast.parse(bundled_source(evaluator.__module__, "c4ppo.apps.export.connectx")).body
    names = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    targets = [target for node in body if isinstance(node, ast.Assign) for target in node.targets]
    names += [node.id for t in targets for node in ast.walk(t) if isinstance(node, ast.Name)]
    assert len(names) > 100 and [name for name in names if names.count(name) > 1] == []


@pytest.mark.parametrize("network", ["mlp", "resnet"])
def test_kaggle_file_of_each_other_network(c4ppo, obs, network):
    agent = Agent(make_env(), network)
    agent.save("weights")
    c4ppo("export", "weights", "--format", "kaggle", "--seconds", 0)
    play = runpy.run_path("submission.py")["agent"]
    assert_top_moves(agent, obs[::20], [play(as_kaggle(row), RULES) for row in obs[::20]])


@pytest.mark.slow
def test_onnx_model_equals_the_agent_at_any_batch_size(pretrained_onnx, obs):
    assert b"site-packages" not in pretrained_onnx.read_bytes()
    session, agent = onnxruntime.InferenceSession(pretrained_onnx), Agent.load("pretrained")
    for batch in (obs[:1], obs):
        logits, values = map(
            torch.from_numpy, session.run(["logits", "value"], {"obs": batch.numpy()})
        )
        torch.testing.assert_close((logits, values), agent.predict(batch)[:2], atol=1e-3, rtol=1e-4)
        assert_top_moves(agent, batch, logits.argmax(1))


@pytest.mark.slow
def test_onnx_model_of_another_game_takes_a_mask_and_replaces_only_its_own_kind(c4ppo):
    env = make_env("tic_tac_toe", 3)
    Agent(env).save("weights")
    for _ in range(2):
        outcome = c4ppo("export", "weights", "--format", "onnx")
        assert (outcome.status, outcome.err.count("\n")) == (0, 1)
    inputs = {"obs": env.observe().numpy(), "action_mask": np.eye(9, dtype=bool)[:3]}
    assert onnxruntime.InferenceSession("agent.onnx").run(None, inputs)[0].argmax(1).tolist() == [
        0,
        1,
        2,
    ]
    assert (
        "choose another"
        in c4ppo("export", "weights", "--format", "onnx", "--out", "weights").refusal
    )
    assert "tic_tac_toe" in c4ppo("export", "weights", "--format", "kaggle").refusal
    assert "only a network" in c4ppo("export", "greedy", "--format", "kaggle").refusal


class ManyLayers(nn.Module):
    def __init__(self):
        super().__init__()
        self.planes = nn.Sequential(
            *(nn.Conv2d(3, 8, 4, padding="same", bias=False), nn.BatchNorm2d(8), nn.GELU()),
            *(nn.Conv2d(8, 8, 3, 1, 2, dilation=2, groups=2), nn.InstanceNorm2d(8), nn.SiLU()),
            *(nn.LayerNorm([8, 6, 7]), nn.LeakyReLU(), nn.ELU(), nn.Dropout(), nn.PReLU(8)),
            *(nn.GroupNorm(2, 8), nn.Mish(), nn.MaxPool2d(2, 1), nn.AvgPool2d(2, 1)),
        )
        self.cells = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.head = nn.Sequential(nn.RMSNorm(8), nn.Linear(8, 8), nn.BatchNorm1d(8))
        for tensor in self.state_dict().values():
            if tensor.ndim != 2 and tensor.ndim != 4 and tensor.is_floating_point():
                tensor.uniform_(0.5, 1.5)

    def forward(self, obs):
        cells = self.cells(self.planes(obs[:, :126].view(-1, 3, 6, 7)).flatten(2).transpose(1, 2))
        return self.head(cells[:, 0] + self.attention(cells, cells, cells)[0].mean(1)).split(7, 1)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_kaggle_file_keeps_the_options_and_weights_of_common_layers(obs):
    agent = Agent(make_env(), ManyLayers()).eval()
    exec(kaggle.kaggle_file(agent, 0), names := {})
    board = torch.stack(from_observations(agent.game.rules, obs[500:501]), 1)
    log_probs, values = names["new_evaluator"]()(board.numpy())
    expected = agent.predict(obs[500:501])
    assert [*log_probs[0], values[0]] == pytest.approx(
        [*expected.log_probs[0].tolist(), expected.values.item()], abs=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("export", [lambda a: kaggle.kaggle_file(a, 0), onnx_model.onnx_model])
def test_export_that_differs_from_its_agent_is_not_written(export):
    class Fickle(Linear):
        def forward(self, obs):
            return super().forward(obs + torch.compiler.is_compiling())

    with pytest.raises(InputError, match="is off by"):
        export(Agent(make_env(), Fickle()))


def test_export_that_fails_when_it_is_run_is_not_written(c4ppo, monkeypatch):
    Agent(make_env(), "mlp").save("weights")
    monkeypatch.setattr(graph, "_all_arguments", lambda node: list(node.args[:1]))
    assert "fails when it is run" in c4ppo("export", "weights", "--format", "kaggle").refusal
    assert not Path("submission.py").exists()


class Gamma(nn.Module):
    def forward(self, x):
        return x.lgamma()


def test_layer_that_numpy_lacks_is_refused_by_name():
    network = Linear()
    network.layer = nn.Sequential(network.layer, Gamma())
    with pytest.raises(InputError, match="lgamma, which Gamma uses"):
        kaggle.kaggle_file(Agent(make_env(), network), 0)
