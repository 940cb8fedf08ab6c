"""Each component that has a state gives it to a new one, through a checkpoint's bytes."""

import pytest
import torch

from c4ppo import Trainer
from c4ppo.support.ranks import ALONE
from c4ppo.support.storage import pack_tree, unpack_tree
from c4ppo.training.assembly import new_state
from c4ppo.training.components.component import Component
from tests.helpers import small


class Counter:
    calls = 0

    def __call__(self, data):
        self.calls += 1
        return torch.zeros(len(data))


SETTINGS = {
    "replay": {"td_replay": 0.3, "surprise_replay": 0.3, "hole_replay": 0.3},
    "proof": {"prove": True, "hold_coef": 1, "walk_positions": 50},
    "own parts": {"reward_bonus": Counter},
}


def as_bytes(component):
    return pack_tree("checkpoint", component.state_dict())


def test_each_component_with_a_state_is_tested():
    assert {kind.name for kind in Component.__subclasses__() if "state_dict" in vars(kind)} == {
        *SETTINGS
    }


@pytest.mark.parametrize("name", SETTINGS)
def test_new_component_takes_over_the_state(name):
    with Trainer(small(**SETTINGS[name], network="mlp-small")) as trainer:
        next(trainer)
    states = trainer.run.state, new_state(trainer.run.state.config, ALONE)
    used, new = (next(each for each in state.components if each.name == name) for state in states)
    assert as_bytes(new) != as_bytes(used)
    new.load_state_dict(unpack_tree("checkpoint", as_bytes(used)))
    assert as_bytes(new) == as_bytes(used)
