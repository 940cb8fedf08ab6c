import shutil
from pathlib import Path

import pytest

from c4ppo import Config
from c4ppo.apps.sweep.experiment import Trial
from c4ppo.apps.sweep.ledger import enter_trials
from c4ppo.training.config_file import read_settings
from c4ppo.training.exploit import exploiter_config
from tests.helpers import FIXTURES, ROOT

POPOUT = f"{ROOT}/examples/popout.py:PopOut"


@pytest.mark.parametrize(
    ("settings", "network", "boards"),
    [
        ({"env_id": POPOUT, "max_seconds": 20}, "patterns", 256),
        ({"env_id": POPOUT, "total_timesteps": 3e6}, "patterns", 1024),
        ({"env_id": POPOUT, "max_seconds": 3600}, "patterns", 2048),
        ({"env_id": POPOUT, "max_seconds": 20, "num_envs": 2048, "network": "mlp"}, "mlp", 2048),
        ({"env_id": POPOUT, "max_seconds": 20, "num_minibatches": 4096}, "patterns", 2048),
        ({"env_id": "c4", "max_seconds": 5}, "tables", 512),
        ({"env_id": "c4", "max_seconds": 20}, "tables", 1024),
        ({"env_id": "c4", "max_seconds": 60}, "tables", 2048),
        ({"env_id": "c4", "max_seconds": 600}, "tables", 4096),
        ({"env_id": "c4", "max_seconds": 60, "network": "lines"}, "lines", 2048),
        ({"env_id": "kuhn_poker", "max_seconds": 20, "network": None}, "mlp-small", 256),
    ],
)
def test_network_and_batch_follow_the_game_and_the_runs_length(settings, network, boards):
    chosen = Config(**settings).resolved()
    assert (chosen.network, chosen.num_envs) == (network, boards)
    assert chosen.resolved() == chosen


def test_hidden_information_gets_the_poker_recipe_but_not_its_length():
    chosen, recipe = Config(env_id="kuhn_poker").resolved(), read_settings("poker")
    assert {name: getattr(chosen, name) for name in recipe} == recipe | {"max_seconds": None}


def test_given_settings_overrule_the_recipe_and_keep_their_effect():
    chosen = Config(env_id="kuhn_poker", ent_coef=0.01, opponents=["random"]).resolved()
    assert (chosen.ent_coef, chosen.final_ent_coef) == (0.01, None)
    assert chosen.self_play_share < 1 and chosen.optimizer == "adam"


def test_an_exploiter_is_not_held_back_by_the_recipes_entropy_bonus():
    assert exploiter_config("random", None, "kuhn_poker").resolved().ent_coef == Config().ent_coef


def test_a_released_sweep_goes_on_with_the_defaults_that_it_began_with():
    def settings_in(folder):
        settings = {"env_id": "kuhn_poker", "max_seconds": 5}
        [trial] = enter_trials(folder, [Trial("", "new", 1, folder / "new-1", settings)], [])
        chosen = Config(**trial.settings).resolved()
        return chosen.network, chosen.num_envs, chosen.ent_coef

    shutil.copytree(FIXTURES / "v3" / "sweep", "old")
    assert settings_in(Path("old")) == settings_in(Path("old")) == ("mlp", 2048, 0.05)
    assert settings_in(Path("new")) == ("mlp-small", 256, 0.28)


def test_a_sweep_of_an_earlier_release_goes_on_with_lines():
    def network_in(folder):
        [trial] = enter_trials(folder, [Trial("", "new", 1, folder / "new-1", {})], [])
        return Config(**trial.settings).resolved().network

    shutil.copytree(FIXTURES / "0.3.0" / "sweep", "old")
    assert network_in(Path("old")) == network_in(Path("old")) == "lines"
    assert network_in(Path("new")) == network_in(Path("new")) == "tables"
