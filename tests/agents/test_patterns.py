import runpy
import sys

import onnxruntime
import pytest
import torch
from fastapi.testclient import TestClient

from c4ppo import (
    Agent,
    Config,
    Trainer,
    export_agent,
    load_player,
    make_env,
    match,
    rollout,
    train,
    with_search,
)
from c4ppo.agents.patterns.table import straight_runs
from c4ppo.apps.web import server
from examples.popout import PopOut
from tests.helpers import as_kaggle, assert_same_run, opinionated, tiny, turn_at, weights


@pytest.mark.parametrize(("board", "lines"), [((6, 7, 4), 69), ((3, 3, 3), 8), ((2, 5, 4), 4)])
def test_every_winning_line_is_a_run(board, lines):
    assert len(straight_runs(*board).unique(dim=0)) == len(straight_runs(*board)) == lines


def test_a_lines_pattern_tells_its_four_cells_from_the_movers_side():
    features = Agent("c4", "patterns").features
    bottom_left = features.lines.sum(1)[:, :4].sum(1).argmax()
    # From the left: the mover's, the opponent's, and two on which a stone would land.
    assert features(turn_at("12").obs)[0, 42 + bottom_left] == 0 + 1 * 5 + 2 * 25 + 2 * 125
    assert features(turn_at("127").obs)[0, 42 + bottom_left] == 1 + 0 * 5 + 2 * 25 + 2 * 125


@pytest.mark.parametrize(
    "env_id", ["c4", "c4-4x5", "c4-9x9", "c5-7x8", "tic_tac_toe", "othello", "hex(board_size=5)"]
)
def test_it_plays_any_board_and_every_weight_gets_a_gradient(env_id):
    agent = opinionated(env := make_env(env_id, 4, seed=0), "patterns")
    data = rollout(env, agent, num_steps=6)
    prediction = agent.predict(data.obs, data.action_masks)
    (prediction.raw_logits.square().sum() + prediction.values.sum()).backward()
    assert all(weight.grad.any() for weight in agent.parameters())
    agent.save("agent.safetensors")
    assert (
        Agent.load("agent.safetensors")
        .predict(data.obs, data.action_masks)
        .values.equal(prediction.values)
    )


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_head_for_cells_does_no_harm_where_moves_are_not_cells(optimizer):
    settings = {"env_id": PopOut, "optimizer": optimizer, "total_timesteps": 256}
    with Trainer(tiny(**settings, run_dir="parts")) as trainer:
        network = trainer.agent.network
        head, others = weights(network.cell_head), weights(network.board_head)
        assert next(trainer)["losses/skipped_steps"] == 0
    assert weights(network.cell_head).equal(head) and not weights(network.board_head).equal(others)
    assert_same_run(train(tiny(**settings, run_dir="parts", resume=True)), train(tiny(**settings)))


@pytest.mark.parametrize(
    ("env_id", "network"),
    [
        ("c4", "tables"),
        ("c4-9x9", "patterns"),
        ("othello", "tables(look_ahead=False)"),
        ("nim", "mlp"),
    ],
)
def test_it_is_the_default_on_planes_that_tables_cannot_read(env_id, network):
    assert Agent(env_id).network_name == network


@pytest.mark.slow
def test_it_learns_with_no_tactics_given():
    settings = {"num_envs": 256, "num_minibatches": 4, "n_eval_matches": 2, "tactics_coef": 0}
    run = train(Config(network="patterns", total_timesteps=60_000, **settings))
    assert match(load_player(run), "random", 200).score > 0.9


def test_it_searches_and_is_served():
    agent = opinionated("c4", "patterns")
    assert with_search(agent, 200).search(turn_at("3344"))[0].move in (1, 4)
    app = server.make_app(
        agent.game, {"patterns": load_player(agent)}, 0, "127.0.0.1", torch.Generator()
    )
    client = TestClient(app, base_url="http://localhost")
    value = client.get("/api/position?moves=4453").json()["value"]
    assert value == pytest.approx(agent.get_value(turn_at("4453").obs).item())


@pytest.mark.slow
def test_both_exports_answer_as_it_does(monkeypatch):
    agent, turn = opinionated("c4", "patterns"), turn_at("", "4453", "44533", "7777771")
    expected = agent.predict(turn.obs)
    session = onnxruntime.InferenceSession(export_agent(agent, "agent.onnx"))
    _, values = session.run(None, {session.get_inputs()[0].name: turn.obs.numpy()})
    assert values == pytest.approx(expected.values.detach().numpy(), abs=1e-4)

    export_agent(agent, "submission.py", seconds=0)
    monkeypatch.setitem(sys.modules, "numba", None)
    play = runpy.run_path("submission.py")["agent"]
    moves = [play(as_kaggle(row), {"rows": 6, "columns": 7, "inarow": 4}) for row in turn.obs]
    assert moves == expected.log_probs.argmax(1).tolist()
