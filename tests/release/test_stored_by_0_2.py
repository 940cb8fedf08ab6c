"""Runs in other games, a sweep and a record that release 0.2.0 wrote still open and go on.

Never write the fixtures again. `tests/support/test_storage.py` has the runs of Connect Four.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from c4ppo import Agent, Archive, load_metrics
from c4ppo.evaluation.files.records import read_record
from c4ppo.support.own_code import load_code
from tests.helpers import FIXTURES

V3 = FIXTURES / "v3"
EXPECTED = json.loads((V3 / "other-expected.json").read_text())
NETWORK = "--network own_game.py:Net"
OWN_GAME = f"{NETWORK} --env-id own_game.py:Race"
OWN_CODE = {
    "own-game-run": f"{OWN_GAME} --extra-loss own_game.py:ValueScale "
    "--reward-bonus own_game.py:small_steps",
    "openspiel-run": NETWORK,
    "poker-run": "",
    "proof-run": NETWORK,
}


@pytest.fixture(autouse=True)
def copies(isolated):
    shutil.copytree(V3, ".", ignore=shutil.ignore_patterns("run"), dirs_exist_ok=True)


@pytest.mark.parametrize("run", OWN_CODE)
def test_weights_and_archive_give_the_same_outputs_and_ratings(run):
    network = load_code("own_game.py:Net") if OWN_CODE[run] else None
    agent = Agent.load(run, network)
    obs = (torch.arange(agent.game.observation_size) % 3 == 0).float()
    any_move = torch.ones(agent.game.num_actions, dtype=torch.bool)
    *_, value, logits = agent.get_action_and_value(obs, action_mask=any_move)
    assert [value.item(), *logits.tolist()] == pytest.approx(EXPECTED[run]["outputs"], abs=1e-4)
    assert Archive.load(run, network).rating.stats == EXPECTED[run]["ratings"]


@pytest.mark.slow
@pytest.mark.parametrize("run", OWN_CODE)
def test_run_goes_on(c4ppo, run):
    line = f"train --run-dir {run} --resume --total-timesteps 96 {OWN_CODE[run]} --json"
    assert c4ppo(*line.split()).json["global_step"] >= 96
    steps = [row["global_step"] for row in load_metrics(run)]
    assert steps[: len(EXPECTED[run]["steps"])] == EXPECTED[run]["steps"] and steps[-1] >= 96


@pytest.mark.slow
def test_config_starts_a_new_run(c4ppo):
    line = f"train --config own-game-run/config.toml {OWN_CODE['own-game-run']} --run-dir new"
    assert c4ppo(*line.split(), "--json").json["global_step"] == 64


def test_run_of_an_own_game_plays_matches_and_a_league(c4ppo):
    played = c4ppo(*f"match own-game-run random --games 4 {OWN_GAME} --json".split()).json
    assert played["wins"] + played["losses"] == 4
    rated = c4ppo(*f"league own-game-run --games 2 --rounds 1 {OWN_GAME} --json".split()).json
    assert {entry["name"] for entry in rated["ratings"]} == {*EXPECTED["own-game-run"]["ratings"]}


def test_record_of_a_game_with_chance_opens():
    assert len(read_record(Path("poker-games.jsonl"))) == 4


def test_sweep_is_reported(c4ppo):
    assert c4ppo("report", "sweep", "--out", "r.html", "--json").json["files"] == ["r.html"]
    assert "bonus" in Path("r.html").read_text()


@pytest.mark.slow
def test_sweep_goes_on_with_another_seed(c4ppo):
    Path("sweep.toml").write_text(Path("sweep.toml").read_text().replace("seeds = 1", "seeds = 2"))
    runs = c4ppo("sweep", "sweep.toml", "--out", "sweep", "--jobs", 1, "--json").json["runs"]
    assert [(run["variant"], run["seed"], run["moves"]) for run in runs] == [
        ("bonus", 1, 64),
        ("bonus", 2, 64),
    ]
    weights = "sweep/bonus-1/agent.safetensors"
    # The finished run is not trained again, though its files move on to the present format.
    torch.testing.assert_close(load_file(weights), load_file(V3 / weights), atol=0, rtol=0)
