import signal

import numpy as np
import pytest
import torch

from c4ppo import Agent, Config, Trainer, evaluate, load_metrics, train
from c4ppo.support.errors import InputError
from tests.helpers import assert_same_run, small, tiny, weights


def steps(run):
    return [row["global_step"] for row in load_metrics(run)]


def test_each_update_has_its_parts_at_hand_and_takes_own_metrics():
    with Trainer(small()) as trainer:
        assert trainer.data is None
        trainer.log({"mine/note": "start"})
        for number, metrics in enumerate(trainer, 1):
            assert metrics["global_step"] == number * len(trainer.data)
            assert trainer.optimizer.param_groups[0]["lr"] == metrics["charts/learning_rate"]
            trainer.log({"mine/n": torch.tensor(number), "mine/nan": np.float32("nan")})
        assert trainer.archive.snapshots[-1] == "step-512"
        assert weights(Agent.load(trainer.folder)).equal(weights(trainer.agent))
        trainer.log({"mine/note": "end"})
    rows = load_metrics(trainer.folder)
    assert [(row["mine/n"], row["mine/nan"]) for row in rows] == [(n, None) for n in (1, 2, 3, 4)]
    assert [row.get("mine/note") for row in rows] == ["start", None, None, "end"]


@pytest.mark.parametrize("metrics", [{"global_step": 1}, {"losses/loss": 1}, {"a": torch.ones(2)}])
def test_metric_that_would_spoil_the_log_is_refused(metrics):
    with Trainer(small()) as trainer, pytest.raises(InputError, match=next(iter(metrics))):
        next(trainer)
        trainer.log(metrics)
    assert steps(trainer.folder) == [128]


@pytest.mark.slow
@pytest.mark.parametrize("overlap", [False, True])
def test_every_way_of_leaving_the_loop_saves_a_run_that_goes_on_exactly(overlap):
    config = small(overlap=overlap, total_timesteps=640, run_dir="run", resume=True)
    with Trainer(config) as trainer:
        for _ in trainer:
            break
        assert weights(Agent.load("run")).equal(weights(trainer.agent))
    with pytest.raises(KeyError), Trainer(config) as trainer:
        for _ in trainer:
            raise KeyError
    for _ in trainer:  # with no block, and after it was closed
        evaluate(trainer.agent, ["23"])
        break
    with pytest.raises(KeyboardInterrupt), Trainer(config) as trainer:
        for _ in trainer:
            signal.raise_signal(signal.SIGINT)
    assert steps("run") == [128, 256, 384, 512]
    assert_same_run(train(config), train(small(overlap=overlap, total_timesteps=640)))


def test_fine_tuning_finds_the_network_and_lowers_the_rate_unless_one_is_given():
    row = load_metrics(train(tiny(initial_weights="pretrained", total_timesteps=1)))[0]
    assert (row["network"], row["learning_rate"]) == ("tables(head=96, width=96)", 5e-4)
    assert Config(initial_weights="pretrained", learning_rate=1e-2).resolved().learning_rate == 1e-2


def test_loops_without_a_with_block_leave_nothing_open_in_any_order():
    before = signal.getsignal(signal.SIGINT), torch.get_num_threads()
    first, second = (Trainer(small(run_dir=name, total_timesteps=128, threads=2)) for name in "ab")
    assert first.agent is not second.agent
    for trainer in (first, second):
        assert len(list(trainer)) == 1
        train(Config(run_dir=trainer.folder, resume=True))  # its lock is free
    assert (signal.getsignal(signal.SIGINT), torch.get_num_threads()) == before


def test_our_metrics_cannot_be_overwritten_after_the_loop():
    with Trainer(small(total_timesteps=128)) as trainer:
        list(trainer)
        with pytest.raises(InputError, match="a name of c4ppo's"):
            trainer.log({"league/rating": 5})


def test_train_shows_a_progress_bar_only_when_asked(capsys):
    settings = {"network": "mlp-small", "total_timesteps": 128}
    train(tiny(**settings))
    assert capsys.readouterr() == ("", "")
    train(tiny(**settings), progress=True)
    out, err = capsys.readouterr()
    assert not out and "100%" in err and "moves/s" in err
