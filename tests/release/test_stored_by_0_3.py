"""All that release 0.3.0 could store still opens and goes on. Never write the fixtures again."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from c4ppo import Agent, Archive, exploitability, load_metrics, load_player
from c4ppo.evaluation.files.records import read_record
from c4ppo.support.own_code import load_code
from tests.helpers import FIXTURES

STORED = FIXTURES / "0.3.0"
EXPECTED = json.loads((STORED / "expected.json").read_text())
NET, RULES = "parts.py:Net", "tic_tac_toe.py:TicTacToe"
NETWORKS = dict.fromkeys(EXPECTED, NET) | {"signed-run": "parts.py:SignedBoard"}
MORE_CODE = {
    "parts-run": "--extra-loss parts.py:Anchor --reward-bonus parts.py:Bonus",
    "proof-run": f"--env-id {RULES}",
}


@pytest.fixture(autouse=True)
def copies(isolated):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


@pytest.mark.filterwarnings("ignore:.*planes as bytes")
@pytest.mark.parametrize("run", EXPECTED)
def test_weights_and_archive_give_the_same_outputs_and_ratings(run):
    agent = Agent.load(f"{run}/agent.safetensors", NETWORKS[run])
    obs = (torch.arange(agent.game.observation_size) % 3 == 0).float()
    obs[:6] = 0
    any_move = torch.ones(agent.game.num_actions, dtype=torch.bool)
    *_, value, logits = agent.get_action_and_value(obs, action_mask=any_move)
    assert [value.item(), *logits.tolist()] == pytest.approx(EXPECTED[run]["outputs"], abs=1e-4)
    assert Archive.load(run, NETWORKS[run]).rating.stats == EXPECTED[run]["ratings"]


@pytest.mark.slow
@pytest.mark.parametrize("run", EXPECTED)
def test_run_goes_on(c4ppo, run):
    line = f"train --run-dir {run} --resume --total-timesteps 96 --network {NETWORKS[run]} --json"
    resumed = c4ppo(*line.split(), *MORE_CODE.get(run, "").split())
    assert resumed.json["global_step"] >= 96 and "can't check" not in resumed.err
    rows = load_metrics(run)
    assert [row["global_step"] for row in rows][: len(EXPECTED[run]["steps"])] == (
        EXPECTED[run]["steps"]
    )
    if run == "parts-run":
        assert [row["rewards/bonus_mean"] for row in rows] == pytest.approx(
            [0.001, 0.002, 0.003], abs=1e-6
        )


@pytest.mark.parametrize("run", ["psro-run", "board-psro-run"])
def test_psro_run_still_names_its_mixture(run):
    assert load_player(run, NET).weights == pytest.approx(EXPECTED[run]["mixture"])


def test_stored_moves_still_make_their_network_unbeatable():
    found = exploitability(Agent.load("proof-run", NET), load_code(RULES))
    assert found.first.proven and found.second.proven
    assert found.stored_moves == EXPECTED["proof-run"]["stored_moves"]


@pytest.mark.parametrize(("run", "game"), [("parts-run", "c3-3x3"), ("proof-run", RULES)])
def test_unfinished_proof_goes_on(c4ppo, run, game):
    proven = c4ppo(
        *f"prove {run} --out {run}.proven --network {NET} --env-id {game} --json".split()
    )
    assert "Going on from" in proven.err and proven.json["first"]["proven"]


def test_record_and_sweep_open(c4ppo):
    assert [game.game for game in read_record(Path("games.jsonl"))] == ["TicTacToe"] * 4
    assert c4ppo("report", "sweep", "--out", "r.html", "--json").json["files"] == ["r.html"]
    assert "52.8%" in Path("r.html").read_text()
