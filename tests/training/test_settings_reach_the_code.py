"""Every setting changes what a tiny run does: its metrics, or what it does to the outside."""

from contextlib import chdir
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import MagicMock, patch

import pytest
import torch
import wandb

from c4ppo import Archive, Config, train
from c4ppo.learning import learner
from c4ppo.support.errors import InputError
from c4ppo.training import machine
from c4ppo.training.loop import training_loop
from c4ppo.training.metrics_file import read_metrics
from c4ppo.training.open_run import open_run
from tests.helpers import tiny

QUICK = {"env_id": "tic_tac_toe", "network": "mlp-small", "optimizer": "adam"}
QUICK |= {"learning_rate": 1e-3}
UNLIKE_SNAPSHOTS = {"learning_rate": 0.02, "total_timesteps": 1024}
NOVELTY = {"admission": "novelty", "mc_threshold": 0, "novelty_threshold": 0}
WALKS = {"env_id": "c4-4x5", "hole_replay": 0.5, "walk_positions": 500}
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
    "final_ent_coef": 1,
    "vf_coef": 0.1,
    "pg_coef": 0,
    "teacher": "mcts:2",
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
    "td_replay": 0.5,
    "imitation_coef": 1,
    "surprise_replay": 0.5,
    "mu": 2000,
    "sigma": 50,
    "extra_loss": lambda rows, logits, values: values.mean(),
    "reward_bonus": lambda data: -0.5 * data.rewards,
}
CHANGES_GIVEN = {
    "clip_vloss": (True, {"clip_coef": 1e-3}),
    "teacher_coef": (0.1, {"teacher": "mcts:2"}),
    "teacher_share": (0.5, {"teacher": "mcts:2"}),
    "tactics_coef": (0, {"env_id": "c4"}),
    "hole_replay": (0.5, {"env_id": "c4", "walk_positions": 500}),
    "correction_coef": (1, WALKS),
    "hold_coef": (1, WALKS),
    "walk_share": (0.9, WALKS),
    "walk_positions": (2000, WALKS),
    "prove": (True, WALKS),
    "store_moves": (True, {"env_id": "c3-3x4", "prove": True}),
    "correct_draws": (True, {"env_id": "c3-3x4", "prove": True}),
    "psro": (True, {"payoff_games": 2}),
    "payoff_games": (4, {"psro": True, "payoff_games": 2}),
    "rating_method": ("fit", UNLIKE_SNAPSHOTS),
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
TRACKED = {"track": True}
OUTWARD = {
    "exp_name": ("other", {}),
    "run_dir": ("other", {}),
    "resume": (True, {"run_dir": "used"}),
    "max_seconds": (1e-3, {"total_timesteps": Config().total_timesteps, "max_seconds": 1e3}),
    "initial_weights": ("pretrained", {"env_id": "c4", "network": None}),
    "backend": ("pettingzoo", {}),
    "threads": (3, {"overlap": False}),
    "cuda": (True, {}),
    "torch_deterministic": (False, {}),
    "compile": (True, {}),
    "capture_video": (True, {"env_id": "c4"}),
    "checkpoint_seconds": (0, {"total_timesteps": 256}),
    "tensorboard": (True, {}),
    "track": (True, {}),
    "wandb_project_name": ("other", TRACKED),
    "wandb_entity": ("other", TRACKED),
    "wandb_group": ("other", TRACKED),
    "wandb_tags": (("other",), TRACKED),
}
ACCEPTED_ONLY = {"kle_stop"}
NEED_A_CARD = {"fit_to_gpu"}  # test_devices.py has them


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
    assert {*CHANGES, *CHANGES_GIVEN, *OUTWARD, *ACCEPTED_ONLY, *NEED_A_CARD} == {
        *Config.model_fields
    }


def test_runs_differ_only_when_a_setting_does(behaviour):
    assert behaviour(**QUICK) == behaviour(**QUICK, seed=1)


@pytest.mark.filterwarnings("ignore:walk_positions has no effect")  # before hole_replay is set
@pytest.mark.filterwarnings("ignore:payoff_games has no effect")  # before psro is set
@pytest.mark.parametrize("name", [*CHANGES, *CHANGES_GIVEN])
def test_setting_changes_the_run(behaviour, name):
    value, given = CHANGES_GIVEN.get(name) or (CHANGES[name], {})
    given = QUICK | given
    assert behaviour(**given | {name: value}) != behaviour(**given)


def first_update(**settings):
    """What a run shows to the outside by the end of its first update, apart from its settings."""
    with (
        chdir(mkdtemp(dir=".")),
        patch.object(wandb, "init") as init,
        patch.object(machine, "_check_cpp_compiler"),
        patch.object(learner, "_compiled", MagicMock(side_effect=lambda f: f)) as compiler,
        patch.object(torch.cuda, "is_available", return_value=False),
        patch.object(machine, "warnings") as warned,
    ):
        Path("used/notes").mkdir(parents=True)
        init.return_value.dir = "files"
        try:
            with open_run(tiny(**{"total_timesteps": 128} | settings)) as run:
                seen = [next(training_loop(run))["losses/loss"], compiler.called]
                run.settle(final=run.state.clock.progress(run.state.config) == 1)
                seen += [torch.get_num_threads(), torch.backends.cudnn.deterministic]
                seen += [type(run.state.env.positions.simulator)]
                seen += [Archive.load(run.folder).snapshots]
        except InputError as error:
            return str(error)
        return [
            *seen,
            run.folder.name[:5],
            sorted(path.name for path in run.folder.iterdir()),
            [call for call in warned.warn.call_args_list if "no GPU" in str(call)],
            [
                [call.kwargs[key] for key in ("project", "entity", "group", "tags")]
                for call in init.call_args_list
            ],
        ]


def test_runs_look_the_same_from_outside_unless_a_setting_differs():
    assert first_update(**QUICK, **TRACKED) == first_update(**QUICK, **TRACKED)


@pytest.mark.parametrize("name", OUTWARD)
def test_setting_changes_what_the_run_does_to_the_outside(name):
    value, given = OUTWARD[name]
    assert first_update(**QUICK | given | {name: value}) != first_update(**QUICK | given)


def test_kle_stop_is_only_accepted_since_target_kl_always_stops(behaviour):
    given = QUICK | {"target_kl": 1e-9, "update_epochs": 2}
    assert behaviour(**given, kle_stop=True) == behaviour(**given)
