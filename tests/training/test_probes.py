import random
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import torch

from c4ppo import Agent, Config, Trainer, load_metrics, train
from c4ppo.support.errors import InputError
from c4ppo.support.storage import load_tree
from tests.helpers import FIXTURES, flags, tiny, weights

SMALL = {"network": "mlp-small", "num_envs": 4, "total_timesteps": 32, "n_eval_matches": 1}
STORED_SOURCE = (FIXTURES / "v4" / "parts.py").read_text()
# Each version of the source has its own trial games, which are far quicker in this game.
SOURCE = STORED_SOURCE.replace('make_aec_env("c3-3x3")', "AecTicTacToe()")
SOURCE += "from tests.aec_tic_tac_toe import AecTicTacToe\n"
PARTS = {"env_id": "game", "reward_bonus": "Bonus", "extra_loss": "loss", "teacher": "player"}
PARTS |= {"matchmaking": "matchmaking", "admission": "admission"}


def parts_in(source):
    """Each version needs a folder of its own, since a process imports a file only once."""
    Path("parts.py").write_text(source)
    return {setting: f"parts.py:{name}" for setting, name in PARTS.items()}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("probed")):
        return train(tiny(**SMALL, **parts_in(SOURCE), run_dir="run")).resolve()


def resume(source):
    return train(Config(run_dir="run", resume=True, total_timesteps=64, **parts_in(source)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("+reward", "-reward", "the game game .* what a move pays"),
        ("self.env.observe(agent)", "1 - self.env.observe(agent)", "what a player sees"),
        ("AecTicTacToe()", "make_aec_env('c3-3x4')", "the game game has changed"),
        ("== 1", "== 2", "reward_bonus Bonus has changed"),
        ("0.01 *", "0.011 *", "reward_bonus Bonus has changed"),
        ("1e-3 * size", "2e-3 * size", "extra_loss loss has changed"),
        ("1e-3 * size", "1e-3 * size.detach()", "extra_loss loss has changed"),
        ("1e-3 * size", "missing", "extra_loss loss .* now fails .* NameError"),
        ("long().argmax(1)", "float()", "the player player has changed"),
        ("1.5 -", "1.5 +", "matchmaking matchmaking has changed"),
        ("> 0.4", "> 0.45", "admission admission has changed"),
    ],
)
def test_resume_refuses_a_part_that_behaves_differently(first_run, old, new, cause):
    checkpoint = shutil.copytree(first_run, Path("run")) / "checkpoint.safetensors"
    with pytest.raises(InputError, match=f"{cause}.*--initial-weights run in place of --resume"):
        resume(SOURCE.replace(old, new))
    assert checkpoint.read_bytes() == (first_run / checkpoint.name).read_bytes()


def test_comments_names_and_rounding_are_no_change(first_run):
    shutil.copytree(first_run, "run")
    source = SOURCE.replace("size", "mean_square").replace("0.01 *", "0.0100001 *")
    assert load_metrics(resume("# A comment\n" + source))[-1]["global_step"] == 64


@pytest.mark.slow
def test_new_run_goes_on_from_the_weights_under_the_edited_rules(first_run, c4ppo):
    parts = parts_in(SOURCE.replace("+reward", "-reward")) | {"learning_rate": 1e-9}
    run = c4ppo("train", *flags(SMALL | parts), "--initial-weights", first_run, "--json")
    before, after = (weights(Agent.load(folder)) for folder in (first_run, run.json["run_dir"]))
    assert after.allclose(before, atol=1e-6)


def again(updates, **parts):
    length = {"total_timesteps": 32 * updates, "run_dir": "run", "resume": True}
    return train(tiny(**SMALL | length, env_id="c3-3x3", **parts))


def test_probes_leave_no_trace_in_a_part_or_in_pythons_generator():
    sizes = []

    def bonus(data):
        sizes.append(len(data))
        return 0 * data.rewards

    state = random.getstate()
    again(1, reward_bonus=bonus), again(2, reward_bonus=bonus)
    assert sizes == [32, 32] and random.getstate() == state


def test_part_whose_answers_do_not_repeat_resumes_with_a_warning():
    calls = iter(range(1, 100))
    bonus = {"reward_bonus": lambda data: torch.full([len(data)], next(calls) / 1000)}
    again(1, **bonus)
    with pytest.warns(UserWarning, match="can't check that reward_bonus function did not change"):
        assert len(load_metrics(again(2, **bonus))) == 2


def test_schedule_outside_a_part_needs_may_change_only_in_another_trainer():
    scale = 0.01

    def bonus(data):
        return scale * data.rewards

    settings = SMALL | {"total_timesteps": 64, "env_id": "c3-3x3", "run_dir": "run"}
    trainer = Trainer(tiny(**settings, reward_bonus=bonus))
    for _ in range(2):
        for _ in trainer:
            scale *= 2
            break
    with pytest.raises(InputError, match="may_change = True"):
        again(3, reward_bonus=bonus)
    bonus.may_change = True
    assert len(load_metrics(again(3, reward_bonus=bonus))) == 3


def test_run_from_before_probes_resumes_with_a_warning_and_has_them_from_then_on():
    shutil.copytree(FIXTURES / "v2", ".", dirs_exist_ok=True)
    parts = {"network": "parts.py:Net", "reward_bonus": "parts.py:Bonus"}
    config = Config(run_dir="own-run", resume=True, opponents="parts.py:leftmost", **parts)
    with pytest.warns(UserWarning, match="has no probes yet"):
        train(config)
    train(config)
    probes = load_tree(Path("own-run/checkpoint.safetensors"), "checkpoint")["probes"]
    assert [probe["is_repeatable"] for probe in probes["parts"].values()] == [True, True]


@pytest.mark.slow
def test_stored_probes_still_accept_the_code_that_they_were_taken_from():
    shutil.copytree(FIXTURES / "v4" / "own-run", "run")
    assert len(load_metrics(resume(STORED_SOURCE))) == 2
