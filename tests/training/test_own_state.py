"""Whatever a run depends on is in its checkpoint, or the run says at its start that it can't be."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from c4ppo import Agent, Config, Trainer, train
from c4ppo.support.errors import InputError
from c4ppo.support.storage import pack_tree, unpack_tree
from c4ppo.training.own_state import encoding
from c4ppo.training.own_state.part_state import PartState, Surroundings
from tests.helpers import flags, small
from tests.training import stateful

BRIEF = {"network": "mlp-small", "num_envs": 8, "total_timesteps": 256, "league_interval": 4}
AGENT = Agent("c3-3x3", "mlp-small")


@pytest.mark.slow
@pytest.mark.parametrize(
    "parts",
    [
        {"extra_loss": stateful.Distiller, "reward_bonus": stateful.Curiosity},
        {"extra_loss": stateful.ModuleDistiller, "matchmaking": stateful.TakesTurns},
        {"extra_loss": stateful.LateOptimizer},
        {
            "reward_bonus": stateful.global_noise,
            "opponents": stateful.noisy_player,
            "overlap": True,
        },
    ],
    ids=lambda parts: next(iter(parts.values())).__name__,
)
def test_resume_gives_the_same_weights_and_says_nothing(parts, caplog):
    whole = train(small(**BRIEF, **parts, run_dir="whole"))
    with Trainer(small(**BRIEF, **parts, run_dir="stopped")) as trainer:
        for _ in range(3):
            next(trainer)
    np.random.rand()
    resumed = train(Config(**parts, run_dir="stopped", resume=True))
    name = "agent.safetensors"
    assert (whole / name).read_bytes() == (resumed / name).read_bytes()
    assert "may not be exact" not in caplog.text


def test_numpys_and_pythons_generators_follow_the_seed():
    def first_bonus(seed):
        with Trainer(small(**BRIEF, reward_bonus=stateful.global_noise, seed=seed)) as trainer:
            return next(trainer)["rewards/bonus_mean"]

    assert first_bonus(1) == first_bonus(1) != first_bonus(2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "part", "reason"),
    [
        ("reward_bonus", "{}:counts_in_a_global", "changes VISITS, which is outside it"),
        ("reward_bonus", "{}:seeds_itself", "depends on something that is in no checkpoint"),
        ("reward_bonus", "{}:HasAGenerator", "of the class generator in sizes"),
        ("reward_bonus", "{}:MakesALayerLater", "a layer in layer only after a call"),
        ("teacher", "search:1ms:self", "searches by the clock"),
    ],
)
def test_run_says_once_at_its_start_what_it_cannot_save(c4ppo, setting, part, reason):
    settings = BRIEF | {"env_id": "c3-3x3", "total_timesteps": 64, "n_eval_matches": 1}
    said = c4ppo("train", *flags(settings | {setting: part.format(stateful.__file__)})).err
    assert said.count("may not be exact") == 1 and reason in said.partition("Training in")[0]


def test_edit_to_a_constant_is_still_noticed(monkeypatch):
    train(small(**BRIEF, reward_bonus=stateful.Curiosity, run_dir="run"))

    class Curiosity(stateful.Curiosity):
        def __init__(self):
            super().__init__()
            self.scale = 0.06

    with pytest.raises(InputError, match="Curiosity has changed"):
        train(Config(reward_bonus=Curiosity, run_dir="run", resume=True))


class Holder:
    pass


def after_a_resume(value):
    stopped, resumed = Holder(), Holder()
    state = PartState("it", stopped, Surroundings(AGENT, None, None))
    stopped.value = value
    saved = unpack_tree("games", pack_tree("games", state.state_dict()))
    PartState("it", resumed, Surroundings(AGENT, None, None)).load_state_dict(saved)
    return resumed.value, state.problems


keys = st.integers() | st.text(max_size=3) | st.binary(max_size=3) | st.tuples(st.booleans())
values = st.recursive(
    keys | st.none() | st.floats(allow_nan=False) | st.frozensets(keys, max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
)


@given(values)
def test_plain_values_come_back_equal(value):
    assert after_a_resume(value) == (value, [])


def test_large_table_is_kept_out_of_the_files_header_up_to_a_limit(monkeypatch):
    table = {bytes(512) + str(n).encode(): n for n in range(1000)}
    assert after_a_resume(table) == (table, [])
    kind, packed = encoding.Encoder()(table)
    assert kind == "packed" and packed.dtype == torch.uint8 and len(packed) < 20_000
    monkeypatch.setattr(encoding, "MOST_ENTRIES", 999)
    assert "more than the limit of 999 entries" in after_a_resume(table)[1][0]
