"""The built-in networks keep their meaning: stored weights depend on their features and layers.

Release 0.1.0 wrote the fixture, for 400 positions of every length. Never write it again.
"""

import numpy as np
import pytest
import torch

from c4ppo import Agent, Planes, make_env
from tests.helpers import FIXTURES

PINNED = FIXTURES / "v1" / "networks.npz"


def with_known_weights(agent):
    """Weights that follow from their names and shapes alone, on any version of torch."""
    for offset, (_, weight) in enumerate(sorted(agent.named_parameters())):
        wave = (torch.arange(weight.numel()).double().square() * 0.37 + offset).sin()
        weight.data = wave.view_as(weight).float() / max(9, weight[0].numel()) ** 0.5
    return agent


@pytest.fixture(scope="module")
def pinned():
    return {name: torch.from_numpy(array) for name, array in np.load(PINNED).items()}


def test_observations_are_the_releases(pinned):
    env = make_env(num_envs=len(pinned["moves"]))
    env.reset(openings=pinned["moves"].long())
    assert torch.equal(env.observe(), pinned["obs"].float())


@pytest.mark.parametrize("network", ["lines", "lines-large"])
def test_features_are_the_releases_byte_for_byte(pinned, network):
    features = Agent(make_env(), network).features(pinned["obs"].float())
    assert features.dtype == torch.uint8 and torch.equal(features, pinned["features"])


@pytest.mark.parametrize("game", ["c4", "c4-dominant"])
@pytest.mark.parametrize("network", ["lines", "lines-large", "mlp", "resnet"])
def test_outputs_are_the_releases(pinned, game, network):
    agent = with_known_weights(Agent(make_env(game), network))
    *_, values, logits = agent.get_action_and_value(pinned["obs"].float())
    outputs = torch.cat([logits, values[:, None]], 1)
    torch.testing.assert_close(outputs, pinned[f"{game} {network}"], atol=1e-4, rtol=1e-4)


@pytest.fixture(scope="module")
def pinned_later():
    """Release 0.2.0 wrote these, for the networks and games that it added."""
    arrays = np.load(FIXTURES / "v3" / "networks.npz")
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


@pytest.mark.parametrize(
    ("game", "network"),
    [
        ("c4", "patterns"),
        ("hex(board_size=3)", "patterns"),
        ("mancala", "counts"),
        ("leduc_poker", "mlp-small"),
    ],
)
def test_outputs_of_the_later_networks_are_the_releases(pinned_later, game, network):
    agent, obs = with_known_weights(Agent(game, network)), pinned_later[f"{game} obs"]
    any_move = torch.ones(len(obs), agent.game.num_actions, dtype=torch.bool)
    *_, values, logits = agent.get_action_and_value(obs, action_mask=any_move)
    outputs = torch.cat([logits, values[:, None]], 1)
    torch.testing.assert_close(outputs, pinned_later[f"{game} {network}"], atol=1e-4, rtol=1e-4)


def test_planes_are_the_releases(pinned_later):
    planes = Planes(make_env().game, tactics=True)(pinned_later["c4 obs"])
    assert torch.equal(planes, pinned_later["c4 planes"])
