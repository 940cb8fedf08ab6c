import re
import sys
import tomllib
import warnings
from pathlib import Path
from unittest import mock

import psutil
import pytest
import torch

from c4ppo import Config, load_metrics, train
from c4ppo.apps.sweep.experiment import read_experiment
from c4ppo.support import memory as limits
from c4ppo.support.errors import InputError
from c4ppo.training.config_file import read_settings, shipped_configs, write_config
from tests.helpers import ROOT, TINY, Linear, flags, tiny


def from_toml(text):
    Path("c.toml").write_bytes(text.encode())
    return Config(**read_settings("c.toml"))


def test_shipped_configs_are_valid_and_the_default_one_is_the_defaults():
    configs = {name: Config(**read_settings(name)) for name in shipped_configs()}
    manual = (ROOT / "docs" / "training.md").read_text()
    assert configs and all(f"`{name}`" in manual for name in configs)
    assert dict(configs["default"]) == dict(Config())
    assert not any(config.resolved().without_effect() for config in configs.values())
    chosen = re.findall(r"^# (\w+ = .*)", shipped_configs()["default"].read_text(), re.MULTILINE)
    assert chosen and tomllib.loads("\n".join(chosen)).items() <= dict(Config().resolved()).items()


@pytest.mark.parametrize(
    "text",
    [
        "\ufefftotal_timesteps = 1000000\r\nnetwork = 'mlp'\r\n",
        "# mine\n\ntotal-timesteps = 1e6\nnetwork = 'MLP'",
        "Total_Timesteps = 1_000_000\nnetwork = 'mlp'",
        "total_timesteps = '1e6'\nnetwork = 'mlp'",
    ],
)
def test_toml_is_read_as_people_save_it(text):
    assert dict(from_toml(text)) == dict(Config(total_timesteps=10**6, network="mlp"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learning_rat = 0.1", "did you mean learning_rate"),
        ("learning_rate = -1", "learning_rate = -1: .*greater than 0"),
        ("gamma = nan", "gamma = nan"),
        ("num_envs = 1.5", "num_envs = 1.5"),
        ("num_envs = true", "whole number"),
        ("num_envs = '1e999999999'", "num_envs"),
        ("num-envs = 1\nnum_envs = 2", "set twice"),
        ("[ppo]\ngamma = 1", r"not under \[ppo\]"),
        ("gamma =", "not valid TOML"),
        ("format_version = 99", "newer"),
        ("matchmaking = 'best'", "'latest', 'uniform', 'pfsp' or 'nash'"),
        ("dominant_sequence = [0, 1]", "0-based"),
        ("env_id = 'tic_tac_toe'\nbackend = 'torch'", "needs a board of Connect Four"),
        ("num_envs = 1\nnum_steps = 4", "num_minibatches .* is more than"),
        ("num_steps = 1", "at least 3"),
        ("opponents = 'greedy'\nself_play_share = 1", "opponents get no games"),
        ("resume = true", "needs run_dir"),
    ],
)
def test_bad_setting_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        from_toml(text)


def test_written_config_has_every_setting_and_reads_back(tmp_path):
    config = Config(exp_name='é "x"', opponents=["greedy"], target_kl=0.1).resolved()
    write_config(tmp_path / "config.toml", config)
    stored = read_settings(tmp_path / "config.toml")
    assert set(stored) == set(Config.model_fields)
    assert dict(Config(**stored)) == dict(config)


@pytest.mark.slow
def test_each_setting_without_effect_gets_one_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        train(tiny(mc_threshold=0.9, env_id="c4-dominant", opening_moves=3, wandb_group="g"))
    named = sorted(str(warning.message).split()[0] for warning in caught)
    assert named == ["mc_threshold", "opening_moves", "wandb_group"]


def test_settings_that_can_not_fit_in_memory_are_refused_with_the_estimate(tmp_path):
    with pytest.raises(InputError, match=r"need about [\d,.]+ GB"):
        train(Config(num_envs=10**10))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("own_group", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")],
)
def test_memory_limit_of_a_container_counts(tmp_path, monkeypatch, own_group, file):
    for name, text in {"own": own_group, file: 2**28, "job/step/memory.max": "max"}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    with pytest.raises(InputError, match=r"there are 0\.2 GB"):
        train(tiny())


@pytest.mark.skipif(sys.platform != "linux", reason="ulimit -v")
def test_limit_of_ulimit_is_heeded(c4ppo):
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**30, before[1]))
    try:
        assert "GB of memory" in c4ppo("train", "--num-envs", 150_000).refusal
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


def test_memory_that_runs_out_all_the_same_gives_one_line(c4ppo):
    Path("greedy.py").write_text("import torch\ndef play(turn): return torch.empty(2**60).long()")
    assert "allocate" in c4ppo("match", "greedy.py:play", "random").refusal
    with mock.patch("c4ppo.apps.cli.match.match", lambda *_, **__: torch.empty(2**60)):
        assert "out of memory" in c4ppo("match", "random", "random").refusal


QUICK = {"env_id": "c3-3x3", "network": "mlp-small", "run_dir": "run"}


@pytest.mark.slow
def test_typed_moves_replace_a_configs_time(c4ppo):
    Path("timed.toml").write_text("max_seconds = 1e-3")
    command = ["train", "--config", "timed.toml", *flags(TINY | QUICK), "--resume", "--json"]
    outcome = c4ppo(*command, "--total-timesteps", 256)
    assert outcome.json["global_step"] == 256 and "no effect" not in outcome.err
    assert c4ppo(*command, "--total-timesteps", 384).json["global_step"] == 384


@pytest.mark.slow
def test_typed_time_replaces_a_configs_moves_without_a_warning(c4ppo):
    outcome = c4ppo("train", "--config", "smoke", *flags(QUICK), "--max-seconds", 1e-3)
    assert len(load_metrics("run")) == 1 and "no effect" not in outcome.err


def test_given_length_replaces_that_of_a_networks_own_settings(monkeypatch):
    monkeypatch.setattr(Linear, "settings", {"max_seconds": 60}, raising=False)
    assert Config(network=Linear).resolved().max_seconds == 60
    assert Config(network=Linear, total_timesteps=100).resolved().max_seconds is None


def test_last_length_in_a_sweeps_tables_wins():
    Path("sweep.toml").write_text(
        "seeds = 1\n[settings]\nconfig = 'poker'\ntotal_timesteps = 10_000\n[variants]\n"
        "same = {}\ntimed = {max_seconds = 5}\nuntimed = {max_seconds = 'none'}"
    )
    configs = [Config(**t.settings) for t in read_experiment(Path("sweep.toml"), Path("out"))[1]]
    assert [c.max_seconds or c.total_timesteps for c in configs] == [10_000, 5, 10_000]


@pytest.mark.parametrize(
    ("more", "advice"),
    [([], "add --teacher RUN"), (["--teacher", "random", "--teacher-coef", 0], "teacher_coef")],
)
def test_run_with_nothing_to_learn_from_is_refused(c4ppo, more, advice):
    refusal = c4ppo("train", "--config", "mend", *flags(TINY | QUICK), *more).refusal
    assert advice in refusal and not Path("run").exists()
