import pytest
import torch

from c4ppo import Agent, make_env
from c4ppo.support.errors import DivergedError, InputError
from tests.helpers import Linear, turn_at, weights

NETWORKS = ["lines", "mlp", "counts", "resnet"]


@pytest.mark.parametrize("network", [*NETWORKS, Linear()])
def test_one_observation_and_a_batch_give_the_same_answers(network):
    agent, obs = Agent(make_env(), network), turn_at("4453", "111111").obs
    batch = agent.get_action_and_value(obs)
    single = agent.get_action_and_value(obs[1].numpy(), batch[0][1])
    assert [tuple(part.shape) for part in batch] == [(2,), (2,), (2,), (2,), (2, 7)]
    for one, many in zip(single, batch, strict=True):
        torch.testing.assert_close(one, many[1])
    torch.testing.assert_close(agent.get_value(obs), batch[3])


def test_a_batch_that_is_taken_in_parts_gets_the_same_answers():
    env = make_env(num_envs=5000, seed=0, opening_moves=30)
    agent, obs = Agent(env, "lines"), env.observe()
    whole, sizes = agent.predict(obs), []
    agent.network.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    with torch.no_grad():
        torch.testing.assert_close(agent.predict(obs), whole)
    assert len(sizes) > 1 and sum(sizes) == len(obs)


def test_missing_mask_is_read_off_the_board():
    agent, obs = Agent(make_env()), turn_at("111111").obs[0]
    assert (agent.get_action_and_value(obs)[4].exp() > 0).tolist() == [False] + [True] * 6
    assert agent.get_action_and_value(obs, action_mask=[0, 0, 1, 0, 0, 0, 0])[0] == 2


@pytest.mark.parametrize("network", NETWORKS)
def test_saved_agent_rebuilds_itself_without_touching_the_global_generator(network):
    agent = Agent(make_env("c4-dominant", dominant_sequence=[4, 5]), network)
    agent.save("agent.safetensors")
    state = torch.get_rng_state()
    for loaded in (Agent.load("agent.safetensors"), Agent.load(".")):
        assert torch.equal(weights(loaded), weights(agent))
        assert loaded.game == agent.game
    assert torch.equal(state, torch.get_rng_state())


def test_own_network_reloads_into_a_new_one():
    agent = Agent(make_env(), Linear())
    agent.save("own")
    assert torch.equal(weights(Agent.load("own", Linear())), weights(agent))
    with pytest.raises(InputError, match="network of your own"):
        Agent.load("own")
    with pytest.raises(InputError, match="do not fit"):
        Agent.load("own", torch.nn.Linear(2, 2))


def test_weights_that_are_not_finite_are_never_saved(tmp_path):
    agent = Agent(make_env())
    agent.network.value_head.weight.data[0] = torch.nan
    with pytest.raises(DivergedError):
        agent.save("agent.safetensors")
    assert not list(tmp_path.iterdir())


def test_network_must_suit_the_game():
    assert Agent(make_env("backgammon")).network_name == "mlp"
    with pytest.raises(InputError, match=r"unlike mlp, needs a board .* not tic_tac_toe"):
        Agent(make_env("tic_tac_toe"), "lines")


def test_mancalas_default_network_sees_each_pits_exact_count():
    network, seen = Agent("mancala").network, []
    network.actor.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0]))
    network(torch.tensor([[3.0, 20.0] + [0.0] * 16]))
    one_hots, scaled = seen[0].split([18 * 16, 18])
    assert one_hots.view(18, 16)[:3].nonzero().tolist() == [[0, 3], [2, 0]]
    assert scaled[:3].tolist() == [0.375, 2.5, 0]
