"""Every command, on boards other than the standard one."""

import io
import runpy
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from fastapi.testclient import TestClient
from PIL import Image

from c4ppo import Agent, Config, load_metrics, load_player, match, train
from c4ppo.apps.web import server
from c4ppo.support.storage import VERSIONS, load_tree, pack_tree
from tests.helpers import tiny


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tiny(env_id="c4-7x8", capture_video=True, run_dir=tmp_path_factory.mktemp("7x8")))


def test_run_has_the_fast_backend_the_tables_network_and_a_mistake_rate(run):
    last = load_metrics(run)[-1]
    assert (last["backend"], last["network"]) == ("torch", "tables")
    assert 0 < last["eval/mistake_rate"] < 0.5 and "policy/column_8" in last
    assert Image.open(run / "game.gif").size == (400, 352)


@pytest.mark.slow
def test_commands_take_the_board_from_the_run(c4ppo, run):
    assert c4ppo("eval", run, "--games", 2, "--json").json["positions"] > 500
    assert c4ppo("analyze", f"search:20:{run}", "818181", "--json").json["best"] == 8
    assert c4ppo("match", run, "minimax:2", "--games", 4, "--record", "games").status == 0
    assert c4ppo("replay", "games").status == 0 and Image.open("game.gif").size == (400, 352)
    assert c4ppo("league", run, "--rounds", 1, "--games", 2, "--json").json["ratings"]
    assert c4ppo("report", run, "--out", "report.html").status == 0
    exploited = c4ppo("exploit", run, "--total-timesteps", 1, "--games", 2, "--json").json
    assert Agent.load(exploited["run_dir"]).game.name == "c4-7x8"


@pytest.mark.parametrize("game", ["c4-7x8", "c5-6x9", "c3-4x12"])
def test_players_that_look_further_win(game):
    assert match("greedy", "random", 100, env_id=game).score > 0.7
    assert match("minimax:3", "greedy", 100, env_id=game, opening_moves=0).score > 0.55


@pytest.mark.slow
def test_perfect_player_makes_no_mistake_on_a_small_board_and_random_does(c4ppo):
    perfect, random = (
        c4ppo("eval", player, "--env-id", "c3-4x4", "--games", 2, "--json").json
        for player in ("perfect", "random")
    )
    assert perfect["mistake_rate"] == 0 and random["mistake_rate"] > 0.2


def test_position_file_is_read_by_the_boards_own_size(c4ppo):
    Path("wide.txt").write_text("moves\n12 1 12 1\n11,10,11,10\n")
    lines = c4ppo("analyze", "greedy", "--env-id", "c3-4x12", "--positions", "wide.txt").out
    assert [line.split()[1] for line in lines.splitlines()] == ["12", "11"]


def test_terminal_game_has_every_column_and_a_hint(c4ppo, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("12\nh\n13\nq\n"))
    shown = c4ppo("play", "random", "--env-id", "c4-4x12").out
    assert (
        " 9 10 11 12\n" in shown and "Hint: play" in shown and "'13' is not a legal move" in shown
    )
    assert "The game: 12 " in shown


def test_server_tells_the_size_and_takes_the_last_column(run):
    app = server.make_app(
        Agent.load(run).game, {"run": load_player(run)}, 0, "::", torch.Generator()
    )
    client = TestClient(app)
    assert client.get("/api/setup").json().items() >= {"rows": 7, "columns": 8}.items()
    assert client.get("/api/position?moves=8888888").json()["legal"] == [1, 2, 3, 4, 5, 6, 7]
    assert client.get("/api/move?moves=818181&strength=strong").json() == {"column": 8}


@pytest.mark.filterwarnings("ignore:Numba can't compile")
def test_kaggle_file_plays_its_own_board_and_no_other(c4ppo, run, monkeypatch):
    assert c4ppo("export", run, "--format", "kaggle", "--seconds", 0.05).status == 0
    monkeypatch.setitem(sys.modules, "numba", None)  # or the file would compile its search
    agent = runpy.run_path("submission.py")["agent"]
    three_in_the_last_column = {"board": [0] * 32 + [2, 0, 0, 0, 0, 0, 0, 1] * 3, "mark": 1}
    assert agent(three_in_the_last_column, {"rows": 7, "columns": 8, "inarow": 4}) == 7
    with pytest.raises(ValueError, match="4 in a row, on 7 rows and 8 columns"):
        agent({"board": [0] * 42, "mark": 1}, {"rows": 6, "columns": 7, "inarow": 4})


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("review 44 --env-id c4-8x8", "c4-8x8 runs on OpenSpiel only"),
        ("train --env-id c4-8x8 --network lines", "c4-8x8 runs on OpenSpiel only"),
        ("play pretrained --env-id c4-7x8", "for c4, not for c4-7x8"),
        ("match minimax:8 random --env-id c4-4x12", "too deep for c4-4x12"),
        ("replay 9 --env-id c4-7x8", "not a column from 1 to 8"),
        ("train --env-id c4-0x7", "rows must be from 1"),
    ],
)
def test_what_a_board_cannot_have_is_named(c4ppo, command, cause):
    assert cause in c4ppo(*command.split()).refusal


@pytest.mark.slow
def test_run_under_openspiels_name_resumes_under_the_short_one():
    name = "connect_four(columns=5,rows=4)"
    folder = train(tiny(env_id=name, network="mlp", backend="openspiel"))
    train(Config(run_dir=folder, resume=True, env_id="c4-4x5", total_timesteps=640))
    weights = load_tree(folder / "agent.safetensors", "weights")
    weights["game"]["name"] = name  # as version 1 stored it
    with mock.patch.dict(VERSIONS, weights=1):
        Path("old").write_bytes(pack_tree("weights", weights))
    assert match("old", folder, 2).game.name == "c4-4x5"
