import threading
import time
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import wandb
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from c4ppo import Archive, Config, load_metrics, train
from c4ppo.training.loop import training_loop
from c4ppo.training.open_run import open_run
from tests.helpers import small


@pytest.fixture
def init(monkeypatch):
    run, summary = MagicMock(dir="files", offline=False), {}
    run.summary, run.log.side_effect = summary, summary.update
    monkeypatch.setattr(wandb, "init", MagicMock(return_value=run))
    yield wandb.init
    wandb.teardown()


def logged_with(name):
    rows = [call.args[0] for call in wandb.init.return_value.log.call_args_list]
    return [row for row in rows if name in row]


def test_wandb_gets_the_archives_ratings_and_payoffs_as_tables(init):
    archive = Archive.load(train(small(track=True)))
    last = logged_with("league/ratings")[-1]
    ratings, payoffs = last["league/ratings"], last["league/payoffs"]
    assert {row[0]: row[1] for row in ratings.data} == archive.rating.stats
    assert {name for row in payoffs.data for name in row[:2]} == {*archive} and last[
        "global_step"
    ] == 512


def test_real_wandb_and_tensorboard_get_the_metrics_offline():
    run = train(small(track=True, tensorboard=True))
    wandb.teardown()
    [log] = run.glob("wandb/offline-run-*/*.wandb")
    assert b"losses/entropy" in log.read_bytes() and b"league/payoffs" in log.read_bytes()
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("losses/entropy")
    logged = {row["global_step"]: row["losses/entropy"] for row in load_metrics(run)}
    assert {event.step: event.value for event in events} == pytest.approx(logged)


@pytest.mark.slow
def test_wandb_run_is_named_grouped_and_the_same_after_a_resume(init):
    names = {"wandb_project_name": "p", "wandb_entity": "e", "wandb_group": "g", "wandb_tags": "t"}
    run = train(small(track=True, exp_name="x", seed=3, **names))
    train(Config(run_dir=run, resume=True, total_timesteps=640))
    first, second = (call.kwargs for call in init.call_args_list)
    shown = [first[key] for key in ("project", "entity", "group", "tags", "name")]
    assert shown == ["p", "e", "g", ("t",), "x-seed3"]
    assert first["config"]["num_envs"] == 16 and first["config"]["c4ppo_version"]
    assert (second["id"], second["resume"]) == (first["id"], "allow")
    assert [row["global_step"] for row in logged_with("losses/loss")] == [128, 256, 384, 512, 640]


@pytest.mark.parametrize(
    ("logged_in", "modes"), [(False, ["offline"]), (True, ["online", "offline"])]
)
def test_wandb_goes_offline_without_a_login_or_a_network(init, monkeypatch, logged_in, modes):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setattr(wandb, "login", lambda prompt, verify: logged_in and not prompt)
    Path("r/wandb/o/files").mkdir(parents=True)
    init.side_effect = [wandb.errors.CommError("no network")] * logged_in + [
        MagicMock(dir="r/wandb/o/files")
    ]
    with pytest.warns(UserWarning, match=r"wandb is offline.* wandb sync r.wandb.o$"):
        train(small(track=True))
    assert [call.kwargs["mode"] for call in init.call_args_list] == modes


def test_training_finishes_while_wandb_hangs_and_survives_its_failure(init):
    trained, waits = threading.Event(), []

    def hang(**_):
        waits.append(trained.wait(20))
        raise RuntimeError("gone")

    init.side_effect = hang
    with pytest.warns(UserWarning, match="wandb failed"), open_run(small(track=True)) as run:
        assert len(list(training_loop(run))) == 4
        trained.set()
    assert waits == [True]


@pytest.mark.parametrize("mode", ["offline", "disabled"])
def test_mode_that_wandbs_own_command_has_set_is_no_missing_login(init, monkeypatch, mode):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setattr(wandb, "login", MagicMock(return_value=False))
    Path("wandb").mkdir()
    Path("wandb/settings").write_text(f"[default]\nmode = {mode}\n")
    train(small(track=True, total_timesteps=128))
    assert init.call_args.kwargs["mode"] == mode and not wandb.login.called


def resume_from_an_earlier_checkpoint():
    """As after a kill, the trackers have had two updates more than the checkpoint."""
    run = train(small(track=True, total_timesteps=256, anneal_lr=False))
    kept = {file: file.read_bytes() for file in run.glob("*.safetensors")}
    time.sleep(1)  # wandb names its folders by the second
    train(Config(run_dir=run, resume=True, total_timesteps=512))
    for file, content in kept.items():
        file.write_bytes(content)
    time.sleep(1)
    return train(Config(run_dir=run, resume=True, total_timesteps=640))


@pytest.mark.slow
def test_wandb_online_gets_each_update_once_after_a_kill(init):
    resume_from_an_earlier_checkpoint()
    assert [row["global_step"] for row in logged_with("losses/loss")] == [128, 256, 384, 512, 640]


@pytest.mark.slow
def test_wandb_offline_has_one_log_with_each_update_once_after_a_kill():
    run = resume_from_an_earlier_checkpoint()
    wandb.teardown()
    [log] = run.glob("wandb/offline-run-*/*.wandb")
    assert (
        log.read_bytes().count(b"losses/old_approx_kl") == 2 * 5  # in the history and the summary
    )


@pytest.mark.parametrize("flags", [("--wandb-project-name", "me/c4"), ("--wandb-tags", "t" * 65)])
def test_name_that_wandb_rejects_is_refused_before_training(c4ppo, flags):
    assert "wandb" in c4ppo("train", "--config", "smoke", "--track", *flags).refusal
    assert not Path("runs").exists()
