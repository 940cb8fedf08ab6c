import errno
import os
import random
import shutil
import signal
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pytest

from c4ppo import Agent, Archive, Config, load_metrics, train
from c4ppo.support import files
from c4ppo.support.errors import InputError
from c4ppo.training.loop import training_loop
from c4ppo.training.metrics_file import MetricsFile
from c4ppo.training.open_run import open_run
from examples.kuhn_poker import KuhnPoker
from examples.tic_tac_toe import TicTacToe
from tests.envs.test_any_game import Cards
from tests.helpers import (
    BACKENDS,
    FIXTURES,
    ROOT,
    SMALL_BOARD,
    assert_same_run,
    flags,
    opinionated,
    run_command,
    small,
    start,
    tiny,
    untimed_metrics,
    weights,
)

RUN = Path("a rün")
REPLAYS = {"td_replay": 0.3, "surprise_replay": 0.3, "hole_replay": 0.3, "imitation_coef": 0.1}
PSRO = {"psro": True, "payoff_games": 4, "num_steps": 3, "total_timesteps": 180}
GAMES = ["mancala", "pig(winscore=10)", "leduc_poker", "dark_hex", Cards, TicTacToe, KuhnPoker]
BUSY = {
    "total_timesteps": 640,
    "active_opponents": 4,
    "rating_opponents": 1,
    "archive_size": 2,
    "league_interval": 1,
    "matchmaking": "pfsp",
    "illegal_moves": "skip",
    "opponents": "greedy",
    "novelty_coef": 0.1,
}


def abandon(config, updates):
    """Stop as a crash would: with no last checkpoint."""
    with open_run(config) as run:
        list(islice(training_loop(run), updates))


def resume(run=RUN, **settings):
    return train(Config(run_dir=run, resume=True, **settings))


def lines_logged():
    path = RUN / "metrics.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


@contextmanager
def trainer_past(updates, settings):
    words = flags(SMALL_BOARD | settings | {"run_dir": RUN, "resume": True})
    process = start(run_command, ["train", *words], "stderr")
    while lines_logged() < updates:
        assert process.is_alive(), Path("stderr").read_text()
        time.sleep(0.002)
    yield process
    process.join()


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        BUSY | {"env_id": "c4", "overlap": True, "threads": 2},
        {"admission": "novelty", "novelty_threshold": 0.05, "mc_threshold": 0, "optimizer": "adam"},
        {"kle_rollback": True, "target_kl": 0.01, "weights_init": "xavier"},
        {"env_id": "c4-dominant", "matchmaking": "nash", "illegal_moves": "forfeit"},
        {
            "env_id": "tic_tac_toe",
            "admission": "win-rate",
            "central_critic": True,
            "value_lr": 1e-3,
            "weights_init": "orthogonal",
        },
        REPLAYS | {"overlap": False},
        REPLAYS | {"overlap": True},
        {
            "env_id": "c4-4x5",
            "prove": True,
            "hole_replay": 0.5,
            "walk_positions": 200,
            "hold_coef": 1,
        },
        PSRO | {"env_id": "kuhn_poker"},
        PSRO | {"env_id": "tic_tac_toe"},
        *(
            {"env_id": game, "overlap": True, "threads": 2, "total_timesteps": 384}
            for game in GAMES
        ),
    ],
)
def test_run_that_is_resumed_after_every_update_ends_with_the_same_bits(settings):
    whole = train(small(**settings))
    for _ in load_metrics(whole):
        abandon(small(**settings, run_dir=RUN, resume=True, checkpoint_seconds=0), 1)
    assert_same_run(whole, RUN)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.slow
def test_run_that_is_killed_ends_with_the_same_bits(backend):
    settings, chance = BUSY | {"backend": backend}, random.Random(backend)
    with trainer_past(2, settings | {"checkpoint_seconds": 0}) as process:
        time.sleep(chance.uniform(0, 0.15))
        process.kill()
    assert_same_run(train(small(**settings)), resume())


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows can't send these signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_saves_the_update_in_hand_and_a_second_trainer_is_refused(number):
    with trainer_past(2, {"total_timesteps": 10**6, "checkpoint_seconds": 1000}) as process:
        try:
            with pytest.raises(InputError, match="another trainer"):
                resume()
            assert Agent.load(RUN) and Archive.load(RUN) and load_metrics(RUN)
        finally:
            os.kill(process.pid, number)
    said = Path("stderr").read_text()
    assert process.exitcode == 128 + number
    assert "--resume" in said and "Traceback" not in said
    logged = lines_logged()
    with open_run(Config(run_dir=RUN, resume=True)) as run:
        assert run.state.clock.updates == logged


def test_metrics_are_cut_back_to_the_checkpoint_and_a_moved_folder_goes_on(two_runs):
    abandon(small(run_dir="old", checkpoint_seconds=0), 1)
    abandon(Config(run_dir="old", resume=True, checkpoint_seconds=1000), 2)
    with Path("old/metrics.jsonl").open("a") as file:
        file.write('{"half a li')
    assert len(load_metrics("old")) == 3
    shutil.move("old", RUN)
    assert_same_run(two_runs[0], resume())


def test_folder_is_complete_at_every_checkpoint():
    with open_run(small(run_dir=RUN, checkpoint_seconds=0)) as run:
        for row in training_loop(run):
            run.settle(final=False)  # as the loop does when it goes on
            assert Archive.load(RUN).rating.stats == run.state.league.archive.rating.stats
            assert weights(Agent.load(RUN)).equal(weights(run.state.agent))
            assert load_metrics(RUN)[-1]["global_step"] == row["global_step"]


@pytest.mark.slow
def test_full_disk_leaves_the_previous_checkpoint_whole(two_runs, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with open_run(small(run_dir=RUN, checkpoint_seconds=0)) as run, monkeypatch.context() as patch:
        updates = training_loop(run)
        next(updates)
        run.settle(final=False)
        before = (RUN / "checkpoint.safetensors").read_bytes()
        patch.setattr(MetricsFile, "sync", lambda self: None)
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=r"No space.*checkpoint"):
            list(updates)
    assert (RUN / "checkpoint.safetensors").read_bytes() == before
    assert not list(RUN.glob("*.partial"))
    assert_same_run(two_runs[0], resume())


def test_finished_run_stays_as_it_is_until_it_is_extended(two_runs):
    before = untimed_metrics(shutil.copytree(two_runs[0], RUN))
    assert untimed_metrics(resume(network="tables")) == before
    rows = load_metrics(resume(total_timesteps=1024))
    assert [row["global_step"] for row in rows] == list(range(128, 1025, 128))
    assert rows[4]["charts/learning_rate"] == pytest.approx(Config().resolved().learning_rate / 2)


@pytest.mark.parametrize(
    "change", [{"num_envs": 8}, {"seed": 7}, {"total_timesteps": 100}, {"max_seconds": 1e-3}]
)
def test_setting_that_can_not_change_is_refused_by_name(two_runs, change):
    shutil.copytree(two_runs[0], RUN)
    with pytest.raises(InputError, match=f"^{next(iter(change))} "):
        resume(**change)


@pytest.mark.slow
def test_own_function_must_be_passed_again():
    def oldest(standings):
        return [name == "step-0" for name in standings.names]

    abandon(small(run_dir=RUN, matchmaking=oldest, checkpoint_seconds=0), 2)
    with pytest.raises(InputError, match="pass matchmaking again"):
        resume()
    assert_same_run(train(small(matchmaking=oldest)), resume(matchmaking=oldest))


def test_timed_run_is_extended_from_the_moves_that_it_made():
    train(small(run_dir=RUN, max_seconds=1e-3, total_timesteps=Config().total_timesteps))
    with pytest.raises(InputError, match="has made 128 moves"):
        resume(total_timesteps=100)
    assert load_metrics(resume(total_timesteps=256))[-1]["global_step"] == 256


def test_rollout_that_was_played_ahead_is_used_once_when_overlap_is_turned_off():
    abandon(small(run_dir=RUN, overlap=True, checkpoint_seconds=0), 1)
    assert len({row["policy/column_1"] for row in load_metrics(resume(overlap=False))}) == 4


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    return [train(small(seed=seed, run_dir=tmp_path_factory.mktemp("run"))) for seed in (1, 2)]


@pytest.mark.parametrize(
    "names",
    ["checkpoint.safetensors", "metrics.jsonl", "checkpoint.safetensors metrics.jsonl"],
)
@pytest.mark.parametrize("version", [1, 2])
def test_file_of_another_run_is_refused_and_nothing_is_replaced(two_runs, names, version):
    shutil.copytree(two_runs[0], RUN)
    other = two_runs[1] if version == 2 else FIXTURES / "v1" / "run"
    for name in names.split():
        shutil.copy(other / name, RUN)
    before = contents(RUN)
    with pytest.raises(InputError, match="does not belong here"):
        resume(total_timesteps=1024)
    assert contents(RUN) == before


@pytest.mark.slow
def test_kill_between_a_checkpoint_and_its_copies_is_no_reason_to_refuse(two_runs):
    abandon(small(run_dir=RUN, checkpoint_seconds=0), 1)
    older = (RUN / "agent.safetensors").read_bytes()
    with open_run(Config(run_dir=RUN, resume=True)) as run:
        next(training_loop(run))
    (RUN / "agent.safetensors").write_bytes(older)
    assert_same_run(two_runs[0], resume())


@pytest.mark.slow
@pytest.mark.parametrize("kept_bytes", [None, 10])
def test_lost_metrics_do_not_block_a_resume(c4ppo, two_runs, kept_bytes):
    path = shutil.copytree(two_runs[0], RUN) / "metrics.jsonl"
    path.write_bytes(path.read_bytes()[:kept_bytes]) if kept_bytes else path.unlink()
    assert "lacks 4 of the 4 updates" in c4ppo("train", "--run-dir", RUN, "--resume").err
    with pytest.warns(UserWarning, match="lacks"):
        assert [row["global_step"] for row in load_metrics(resume(total_timesteps=640))] == [640]


@pytest.mark.parametrize("is_a_run", [False, True])
def test_users_own_animation_is_never_replaced(two_runs, is_a_run):
    shutil.copytree(two_runs[0], RUN) if is_a_run else RUN.mkdir()
    (RUN / "game.gif").write_text("mine")
    with pytest.raises(InputError, match=r"game\.gif"):
        train(small(run_dir=RUN, resume=True, capture_video=True))
    assert (RUN / "game.gif").read_text() == "mine"


def test_file_that_a_reader_holds_open_on_windows_does_not_end_the_run(two_runs, monkeypatch):
    replace = Path.replace

    def unless_held(source, target):
        if target.name == "agent.safetensors" and 0 < lines_logged() < 4:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(Path, "replace", unless_held)
    monkeypatch.setattr(files, "WAIT_FOR_READER_SECONDS", 0, raising=False)
    with pytest.warns(UserWarning, match="agent.safetensors can't be written"):
        assert_same_run(two_runs[0], train(small(run_dir=RUN, checkpoint_seconds=0)))


@pytest.mark.slow
@pytest.mark.parametrize("teacher", ["teacher.safetensors", "search:4:self"])
def test_a_killed_run_with_a_teacher_and_its_own_objective_ends_with_the_same_bits(teacher):
    opinionated("c4").save("teacher.safetensors")
    own = f"{ROOT}/tests/own.py"
    parts = {"network": f"{own}:WithOutputs", "extra_loss": f"{own}:WithReference"}
    parts |= {"matchmaking": f"{own}:only_the_first", "admission": f"{own}:has_an_agent"}
    settings = parts | {"env_id": "c4", "league_interval": 4}
    settings |= {"teacher": teacher, "total_timesteps": 1280, "checkpoint_seconds": 0}
    whole = train(tiny(**settings))
    with trainer_past(3, settings) as process:
        process.kill()
    assert lines_logged() < 10
    Path("teacher.safetensors").unlink()  # the run has its own copy
    assert_same_run(resume(**parts), whole)
    assert load_metrics(whole)[-1]["losses/teacher_loss"] > 0
