import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from c4ppo import Agent, make_env, rollout
from tests.helpers import turn_at

RULES = {"rows": 6, "columns": 7, "inarow": 4, "actTimeout": 2}


@pytest.fixture(scope="module")
def obs():
    env = make_env(num_envs=100, seed=0, opening_moves=10)
    return rollout(env, Agent.load("pretrained")).obs[:1000]


def as_kaggle(obs):
    board = (obs[:42] + 2 * obs[42:84]).long().view(6, 7).flip(0)
    return {"board": board.flatten().tolist(), "mark": 1 + int(obs[-1])}


def load_without_our_packages(path, monkeypatch):
    with monkeypatch.context() as patch:
        for name in ("torch", "c4ppo", "numba", "scipy"):
            patch.setitem(sys.modules, name, None)
        exec(Path(path).read_text("utf-8"), names := {})
    return names, [value for value in names.values() if callable(value)][-1]


def assert_top_moves(agent, obs, moves):
    log_probs = agent.predict(obs).log_probs
    assert (log_probs.amax(1) - log_probs[range(len(obs)), moves]).max() < 1e-4


def test_kaggle_file_plays_the_agents_moves_and_searches_until_its_time_is_up(
    c4ppo, obs, monkeypatch
):
    assert c4ppo("export", "pretrained", "--format", "kaggle", "--seconds", 0).status == 0
    names, play = load_without_our_packages("submission.py", monkeypatch)
    moves = [play(as_kaggle(row), RULES) for row in obs]
    assert len(moves) == 1000 and {type(move) for move in moves} == {int}
    assert_top_moves(Agent.load("pretrained"), obs, moves)

    # With a network that knows nothing, and a clock that ticks at each look, search has to do it.
    class Clock:
        ticks = 0

        def monotonic(self):
            self.ticks += 1
            return self.ticks / 500

    names |= {"SECONDS": 1, "predict": lambda *_: (np.zeros((7, 7)), np.zeros(7))}
    for position, best in [("121212", {0}), ("17271", None), ("41414", {3}), ("3344", {1, 4})]:
        names["time"] = clock = Clock()
        move = play(as_kaggle(turn_at(position).obs[0]), RULES)
        assert move in best if best else 500 <= clock.ticks <= 502


@pytest.mark.parametrize("network", ["mlp", "resnet"])
def test_kaggle_file_of_each_other_network(c4ppo, obs, network):
    agent = Agent(make_env(), network)
    agent.save("weights")
    c4ppo("export", "weights", "--format", "kaggle", "--seconds", 0)
    play = runpy.run_path("submission.py")["agent"]
    assert_top_moves(agent, obs[::20], [play(as_kaggle(row), RULES) for row in obs[::20]])


def test_onnx_model_equals_the_agent_at_any_batch_size(c4ppo, obs):
    assert c4ppo("export", "pretrained", "--format", "onnx").err.count("\n") == 1
    assert b"site-packages" not in Path("agent.onnx").read_bytes()
    session, agent = onnxruntime.InferenceSession("agent.onnx"), Agent.load("pretrained")
    for batch in (obs[:1], obs):
        logits, values = map(
            torch.from_numpy, session.run(["logits", "value"], {"obs": batch.numpy()})
        )
        torch.testing.assert_close((logits, values), agent.predict(batch)[:2], atol=1e-3, rtol=1e-4)
        assert_top_moves(agent, batch, logits.argmax(1))


def test_onnx_model_of_another_game_takes_a_mask_and_replaces_only_its_own_kind(c4ppo):
    env = make_env("tic_tac_toe", 3)
    Agent(env).save("weights")
    for _ in range(2):
        assert c4ppo("export", "weights", "--format", "onnx").status == 0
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
