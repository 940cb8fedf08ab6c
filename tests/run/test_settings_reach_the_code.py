"""Every setting changes what a tiny run does, or else names the test that shows its effect."""

from functools import cache
from tempfile import mkdtemp

import pytest

from c4ppo import Config, train
from c4ppo.run.metrics_file import read_metrics
from tests.helpers import tiny

QUICK = {"env_id": "tic_tac_toe", "optimizer": "adam", "learning_rate": 1e-3}
UNLIKE_SNAPSHOTS = {"learning_rate": 0.02, "total_timesteps": 1024}
NOVELTY = {"admission": "novelty", "mc_threshold": 0, "novelty_threshold": 0}
CHANGES = {
    "seed": 2,
    "total_timesteps": 256,
    "network": "resnet",
    "optimizer": "muon",
    "learning_rate": 1e-2,
    "value_lr": 1e-5,
    "anneal_lr": False,
    "env_id": "c4",
    "num_envs": 8,
    "num_steps": 16,
    "opening_moves": 0,
    "illegal_moves": "forfeit",
    "gamma": 0.5,
    "gae_lambda": 0.1,
    "num_minibatches": 1,
    "update_epochs": 2,
    "train_share": 1,
    "overlap": True,
    "precision": "bfloat16",
    "weights_init": "xavier",
    "central_critic": True,
    "norm_adv": True,
    "clip_coef": 1e-3,
    "ent_coef": 1,
    "vf_coef": 0.1,
    "novelty_coef": 1,
    "max_grad_norm": 1e-4,
    "self_play_share": 1,
    "reference_players": ("mcts:2",),
    "league_interval": 3,
    "rating_opponents": 1,
    "n_eval_matches": 3,
    "admission": "novelty",
    "archive_size": 2,
    "anchor": "initial",
    "anchor_mu": 0,
    "mu": 2000,
    "sigma": 50,
}
CHANGES_GIVEN = {
    "clip_vloss": (True, {"clip_coef": 1e-3}),
    "target_kl": (1e-9, {"update_epochs": 2}),
    "kle_rollback": (True, {"target_kl": 1e-9}),
    "active_opponents": (64, UNLIKE_SNAPSHOTS),
    "matchmaking": ("latest", UNLIKE_SNAPSHOTS | {"active_opponents": 8}),
    "opponents": (("mcts:5",), {}),
    "dominant_sequence": ("4", {"env_id": "c4-dominant"}),
    "opponents_share": (1, {"opponents": ("mcts:5",)}),
    "win_rate_threshold": (0, {"admission": "win-rate", "win_rate_threshold": 1}),
    "mc_threshold": (1, NOVELTY),
    "novelty_threshold": (1, NOVELTY),
    "novelty_neighbours": (3, NOVELTY),
}
ELSEWHERE = {
    "test_loop.py": "exp_name run_dir max_seconds backend initial_weights threads cuda "
    "torch_deterministic",
    "test_devices.py": "compile",
    "test_pictures.py": "capture_video",
    "test_variants.py": "kle_stop",
    "test_resume.py": "resume checkpoint_seconds",
    "test_tracking.py": "track tensorboard wandb_project_name wandb_entity wandb_group wandb_tags",
}


@pytest.fixture(scope="module")
def behaviour(tmp_path_factory):
    @cache
    def run(**settings):
        folder = train(tiny(**settings, run_dir=mkdtemp(dir=tmp_path_factory.getbasetemp())))
        return [
            {k: v for k, v in row.items() if "charts/" not in k} for row in read_metrics(folder)
        ]

    return run


def test_no_setting_is_left_out():
    assert {*CHANGES, *CHANGES_GIVEN, *" ".join(ELSEWHERE.values()).split()} == {
        *Config.model_fields
    }


def test_runs_differ_only_when_a_setting_does(behaviour):
    assert behaviour(**QUICK) == behaviour(**QUICK, seed=1)


@pytest.mark.parametrize("name", [*CHANGES, *CHANGES_GIVEN])
def test_setting_changes_the_run(behaviour, name):
    value, given = CHANGES_GIVEN.get(name) or (CHANGES[name], {})
    given = QUICK | given
    assert behaviour(**given | {name: value}) != behaviour(**given)
