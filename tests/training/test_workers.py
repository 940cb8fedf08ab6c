import os
import signal
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from c4ppo import Config, Trainer, train
from c4ppo.envs.backends.workers import Worker
from c4ppo.support.ranks import ALONE
from c4ppo.training import sharing
from c4ppo.training.assembly import _new_games
from tests.aec_tic_tac_toe import AecTicTacToe
from tests.helpers import COMMAND, ROOT, TINY, flags, tiny, untimed_metrics

SMALL = {"network": "mlp-small", "num_envs": 15}
SLOW_GAME = f"{ROOT}/benchmarks/slow_game.py:SlowGame"


def assert_same_results(a, b):
    assert (a / "agent.safetensors").read_bytes() == (b / "agent.safetensors").read_bytes()
    one, other = ([row | {"workers": 0} for row in untimed_metrics(run)] for run in (a, b))
    assert one == other


def test_a_game_with_no_file_gives_the_same_run_on_workers_also_across_a_resume():
    class InANotebook(AecTicTacToe):
        pass

    settings = SMALL | {"env_id": InANotebook, "opening_moves": 3, "opponents": ["minimax:1"]}
    with Trainer(tiny(**settings, workers=1, run_dir="run")) as trainer:
        next(trainer), next(trainer)
        [worker] = trainer.run.state.env.positions.simulator._workers
    assert worker._process.poll() is not None
    train(Config(run_dir="run", resume=True, env_id=InANotebook, workers=0))
    assert_same_results(Path("run"), train(tiny(**settings, workers=0)))


@pytest.mark.slow
@pytest.mark.parametrize("game", ["backgammon", "othello", SLOW_GAME])
def test_the_number_of_workers_changes_no_result(game):
    runs = [train(tiny(**SMALL, env_id=game, workers=count)) for count in (0, 2)]
    assert_same_results(*runs)


@pytest.mark.slow
def test_an_error_of_the_game_in_a_worker_is_one_line_that_names_it():
    parent = os.getpid()

    class Failing(AecTicTacToe):
        def step(self, action):
            if os.getpid() != parent:
                raise KeyError("no such cell")
            super().step(action)

    with pytest.raises(ValueError, match="no such cell"):
        train(tiny(**SMALL, env_id=Failing, workers=1))


def test_what_workers_cannot_hold_is_refused_if_they_were_asked_for():
    lock = threading.Lock()
    for game, cause in [("c4", "tensors"), (lambda: lock and AecTicTacToe(), "pickled")]:
        with pytest.raises(ValueError, match=cause):
            train(tiny(env_id=game, workers=1))


@pytest.mark.parametrize(
    ("seconds_a_move", "settings", "count"),
    [
        (2e-4, {"threads": 4}, 4),
        (2e-4, {"threads": 1}, 0),
        (2e-4, {"threads": 4, "total_timesteps": 1000}, 0),
        (2e-6, {"threads": 4}, 0),
    ],
)
def test_by_default_only_a_long_run_of_a_slow_game_gets_workers(
    monkeypatch, seconds_a_move, settings, count
):
    monkeypatch.setattr(sharing, "timed_move", lambda _: seconds_a_move)
    monkeypatch.setattr(Worker, "__init__", lambda *_: None)
    config = Config(env_id="tic_tac_toe", num_envs=64, **settings).resolved()
    assert len(sharing.start_workers(config, _new_games(config, ALONE, 0))) == count


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_no_worker_outlives_a_signal(name):
    settings = TINY | SMALL | {"env_id": SLOW_GAME, "workers": 1, "total_timesteps": 10**8}
    with subprocess.Popen([*COMMAND, "train", *flags(settings)], stderr=subprocess.PIPE) as run:
        next(line for line in run.stderr if line.startswith(b"Training in"))
        [worker] = psutil.Process(run.pid).children()
        run.send_signal(getattr(signal, name))
        assert b"Traceback" not in run.stderr.read()  # it ends once the worker has closed it too
    assert not psutil.wait_procs([worker], 10)[1] or worker.status() == psutil.STATUS_ZOMBIE
