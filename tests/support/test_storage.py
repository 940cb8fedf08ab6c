"""The fixtures were written by the code of their format version. Never write them again."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

from c4ppo import Agent, Archive, Config, analyze, evaluate, load_metrics, make_env, train
from c4ppo.evaluation.files.records import read_record
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import STANDARD
from c4ppo.support import files, storage
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import load_code
from c4ppo.training.config_file import read_settings
from tests.helpers import FIXTURES, ROOT, Linear, turn_at

V1 = FIXTURES / "v1"
each_version = pytest.mark.parametrize("stored", sorted(V1.parent.glob("v*")), ids=lambda p: p.name)


def expected(stored, key):
    return json.loads((stored / "expected.json").read_text())[key]


def test_the_newest_version_has_a_fixture():
    assert (V1.parent / f"v{max(storage.VERSIONS.values())}").is_dir()


@each_version
def test_stored_weights_give_the_same_policy_and_value(stored):
    *_, value, logits = Agent.load(stored / "run").get_action_and_value(turn_at("445362").obs[0])
    assert [value.item(), *logits.tolist()] == pytest.approx(expected(stored, "outputs"), abs=1e-4)


@each_version
def test_stored_archive_gives_the_same_ratings(stored):
    assert Archive.load(stored / "run").rating.stats == expected(stored, "ratings")


@each_version
def test_stored_config_metrics_and_checkpoint_open_and_go_on(stored):
    assert Config(**read_settings(stored / "run" / "config.toml")).num_envs == 4
    shutil.copytree(stored / "run", "run")
    train(Config(run_dir="run", resume=True, total_timesteps=96))
    assert [row["global_step"] for row in load_metrics("run")] == [32, 64, 96]
    assert read_settings("run/config.toml")["tactics_coef"] == 0  # as when it began


def test_stored_weights_and_archive_of_a_batched_game_still_play_it():
    stored, rules = FIXTURES / "v4", load_code(f"{ROOT}/examples/tic_tac_toe.py:TicTacToe")
    run = stored / "batched-run"
    agent, archive = Agent.load(run), Archive.load(run, env=rules)
    assert agent.game.is_batched and archive.rating.stats == expected(stored, "batched_ratings")
    policy = analyze(agent, "15", env_id=rules).policy
    assert policy == pytest.approx(expected(stored, "batched_policy"), abs=1e-4)


def test_first_releases_pretrained_agent_plays_as_it_did():
    assert evaluate(V1 / "pretrained.safetensors").mistake_rate == pytest.approx(0.043, abs=0.001)


def test_version_1_game_record_replays_to_its_results():
    for game in read_record(V1 / "games.jsonl"):
        assert (
            Position.of(STANDARD, game.actions(game.played_game)).winner
            == {1: 0, 0: None, -1: 1}[game.result]
        )


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def newer(path, kind):
    header = json.dumps({"format": kind, "format_version": 99})
    safetensors.torch.save_file({}, path, {"c4ppo": header})


DAMAGE = {
    "newer .* Upgrade": newer,
    "truncated": lambda path, _: path.write_bytes(path.read_bytes()[:-100]),
    "not c4ppo's": lambda path, _: path.write_bytes(pickle.dumps(Trap())),
    "another program's": lambda path, _: safetensors.torch.save_file({"w": torch.ones(1)}, path),
    "is damaged": lambda path, kind: path.write_bytes(storage.pack_tree(kind, {})),
    "holds c4ppo's games": lambda path, _: path.write_bytes(storage.pack_tree("games", {})),
}
READERS = {
    "weights": ("agent", Agent.load),
    "archive": ("archive", Archive.load),
    "checkpoint": ("checkpoint", lambda run: train(Config(run_dir=run, resume=True))),
}


@pytest.mark.parametrize("cause", DAMAGE)
@pytest.mark.parametrize("kind", READERS)
def test_file_that_can_not_be_used_says_why_and_runs_no_code(kind, cause):
    name, read = READERS[kind]
    shutil.copytree(V1 / "run", "run")
    DAMAGE[cause](Path(f"run/{name}.safetensors"), kind)
    with pytest.raises(InputError, match=f"{name}.safetensors.*{cause}"):
        read("run")
    assert not Path("sprung").exists()


@pytest.mark.parametrize(("line", "cause"), [('{"format_version": 9}', "newer"), ("?", "line 1")])
def test_metrics_that_can_not_be_used_say_why(line, cause):
    shutil.copytree(V1 / "run", "run")
    Path("run/metrics.jsonl").write_text(line + "\n")
    with pytest.raises(InputError, match=cause):
        load_metrics("run")
    with pytest.raises(InputError, match=cause):
        train(Config(run_dir="run", resume=True))


@pytest.mark.parametrize("kind", READERS)
def test_tensor_that_was_zeroed_is_noticed(smoke_run, kind):
    name, read = READERS[kind]
    path = shutil.copytree(smoke_run, Path("run")) / f"{name}.safetensors"
    with safetensors.safe_open(path, "pt") as file:
        tensors, metadata = {k: file.get_tensor(k).clone() for k in file.keys()}, file.metadata()  # noqa: SIM118
    max(tensors.values(), key=torch.numel).zero_()
    path.write_bytes(safetensors.torch.save(tensors, metadata))
    with pytest.raises(InputError, match="does not match its checksum"):
        read("run")


@pytest.mark.parametrize("error", [KeyError, TypeError])
def test_callers_own_error_is_not_blamed_on_the_file(error):
    class Faulty(Linear):
        def _load_from_state_dict(self, *_):
            raise error("mine")

    Agent(make_env(), Linear()).save("own")
    with pytest.raises(error, match="mine"):
        Agent.load("own", Faulty())


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "config.toml", "metrics.jsonl"])
def test_saving_replaces_only_a_file_of_its_own_kind(name):
    run = shutil.copytree(V1 / "run", Path("run"))
    agent, archive = Agent.load(run), Archive.load(run)
    for saved, other in [(agent, "archive"), (archive, "agent")]:
        for path in (run / name, run / f"{other}.safetensors"):
            with pytest.raises(InputError, match="choose another name"):
                saved.save(path)
    assert all(path.read_bytes() == (V1 / path).read_bytes() for path in run.iterdir())
    for saved in (agent, archive) * 2:
        saved.save(run)


def test_write_waits_for_a_reader_on_windows(monkeypatch):
    refusals, replace = [PermissionError] * 2, Path.replace

    def busy(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(Path, "replace", busy)
    files.write_atomically(Path("file"), b"new")
    assert Path("file").read_bytes() == b"new"


def test_released_run_with_own_parts_replay_and_a_retired_snapshot_opens_and_goes_on():
    shutil.copytree(V1.parent / "v2", ".", dirs_exist_ok=True)
    found, network = json.loads(Path("own-expected.json").read_text()), "parts.py:Net"
    *_, value, logits = Agent.load("own-run", network).get_action_and_value(
        turn_at("445362").obs[0]
    )
    assert [value.item(), *logits.tolist()] == pytest.approx(found["outputs"], abs=1e-4)
    assert Archive.load("own-run", network).rating.stats == found["ratings"]
    parts = {"network": network, "reward_bonus": "parts.py:Bonus", "opponents": "parts.py:leftmost"}
    with pytest.warns(UserWarning, match="the run has no probes yet"):
        train(Config(run_dir="own-run", resume=True, total_timesteps=128, **parts))
    bonuses = [row["rewards/bonus_mean"] for row in load_metrics("own-run")]
    assert bonuses == pytest.approx([0.001, 0.002, 0.003, 0.004], abs=1e-6)


@pytest.mark.slow
def test_stored_config_repeats_its_run_and_not_todays_defaults(c4ppo):
    c4ppo("train", "--config", V1 / "run" / "config.toml", "--run-dir", "again")
    for row in load_metrics(["again", V1 / "run"]):
        assert (row["tactics_coef"], row["rating_method"]) == (0, "fit")


def test_archive_from_before_openskills_ratings_has_its_payoffs_rated():
    estimates = Archive.load(V1 / "run").rating.estimates
    assert estimates["random"].openskill_mu == 1000 < estimates["greedy"].openskill_mu - 300
