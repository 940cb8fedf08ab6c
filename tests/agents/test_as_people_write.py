"""People's own code works as they wrote it, or gets a message that names the cause."""

import threading
from pathlib import Path

import pyspiel
import pytest
import safetensors.torch
import torch
from open_spiel.python.games import kuhn_poker
from torch import nn

from c4ppo import (
    Agent,
    Planes,
    exploitability,
    export_agent,
    make_env,
    match,
    rollout,
    train,
    update_model,
)
from c4ppo.evaluation.files.records import RecordedGame
from c4ppo.support.errors import InputError
from tests.games.small_games import Bet
from tests.helpers import FIXTURES, ROOT, Linear, tiny, turn_at


def test_difference_of_two_planes_is_a_signed_board():
    planes = Planes(make_env().game)(turn_at("443").obs)
    assert (planes[:, 0] - planes[:, 1]).unique().tolist() == [-1, 0, 1]


def test_weights_that_were_trained_on_bytes_keep_them_and_say_so():
    network = f"{FIXTURES}/0.3.0/parts.py:SignedBoard"
    with pytest.warns(UserWarning, match="0 - 1 is 255"):
        Agent.load(FIXTURES / "0.3.0" / "signed-run", network).save("again")
        old = Agent.load("again", network)
    env = make_env("c3-3x3")
    env.step(torch.tensor([0]))
    assert old.compute_features(env.observe()).max() == 255
    assert Agent(env, network).compute_features(env.observe()).min() == -1


class Sizes(dict):
    __getattr__ = dict.__getitem__


def test_network_may_keep_a_dict_whose_keys_are_attributes():
    class Net(Linear):
        def __init__(self):
            super().__init__()
            self.sizes = [Sizes(head=Sizes(moves=7))]

        def forward(self, obs):
            return self.layer(obs).split([self.sizes[0].head.moves, 1], 1)

    agent = Agent.load(train(tiny(network=Net, total_timesteps=128)), Net)
    assert agent.frozen().network.sizes[0].head is not agent.network.sizes[0].head


def test_network_that_cannot_be_copied_is_named():
    class Locked(Linear):
        def __init__(self):
            super().__init__()
            self.lock = threading.Lock()

    with pytest.raises(InputError, match=r"copying the network Locked failed.*lock"):
        train(tiny(network=Locked))


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.actor, self.critic = nn.Linear(128, 8), nn.Linear(8, 7), nn.Linear(8, 1)

    def get_action_and_value(self, x, legal_moves, action=None):
        hidden = self.body(x)
        policy = torch.distributions.Categorical(logits=self.actor(hidden).where(legal_moves, -1e8))
        return action, policy.log_prob(action), policy.entropy(), self.critic(hidden)


def test_cleanrl_agent_gets_a_mask_where_it_asks_for_one():
    agent = Agent.load(train(tiny(network=Masked, total_timesteps=128)), Masked)
    turn = turn_at("444444")
    own = agent.network.get_action_and_value(turn.obs, turn.action_mask, torch.tensor([2]))
    assert agent.get_action_and_value(turn.obs, [2])[1].item() == pytest.approx(
        own[1].item(), abs=1e-6
    )
    assert export_agent(agent, "bot.py", seconds=0).exists()


def test_cleanrl_method_that_needs_more_or_does_more_is_named():
    class Recurrent(Masked):
        def get_action_and_value(self, x, lstm_state, action=None):
            raise AssertionError

    class Squashed(Masked):
        def get_action_and_value(self, x, action=None):
            *others, value = super().get_action_and_value(x, x[:, :7] > -1, action)
            return *others, (5 * value).tanh()

    with pytest.raises(InputError, match="needs lstm_state"):
        Agent("c4", Recurrent)
    with pytest.warns(UserWarning, match="does not give the outputs of its actor and critic"):
        train(tiny(network=Squashed, total_timesteps=128))


@pytest.mark.parametrize("save", [torch.save, safetensors.torch.save_file, None])
def test_torch_weights_point_to_wrapping_the_module(save):
    state = Linear().state_dict()
    if save:
        save(state, "weights")
    with pytest.raises(InputError, match=r"Agent\(env, module\)"):
        Agent.load("weights" if save else state)


def test_reference_names_a_game_in_python_too_but_a_stored_name_never_runs():
    assert make_env(f"{ROOT}/examples/tic_tac_toe.py:TicTacToe").game.name == "TicTacToe"
    Path("trap.py").write_text("open('sprung', 'w')")
    recorded = RecordedGame.model_construct(game="trap.py:Game", dominant_sequence="")
    with pytest.raises(InputError, match="unknown game"):
        _ = recorded.played_game
    assert not Path("sprung").exists()


class MyPoker(kuhn_poker.KuhnPokerGame):
    pass


@pytest.mark.parametrize("game", [MyPoker, MyPoker(), pyspiel.load_game("kuhn_poker")])
def test_openspiel_game_trains_as_a_class_or_loaded(game):
    run = train(tiny(env_id=game, total_timesteps=128))
    assert match(run, "random", 2, env_id=game).game.has_hidden_information
    assert exploitability("random", game).exploitability == pytest.approx(11 / 24)


class Retoss(Bet):
    """The coin may land on its edge, and is then tossed again."""

    def chance(self, state):
        edge = self.probability
        return torch.tensor([0.3 * (1 - edge), 0.7 * (1 - edge), edge]).expand(len(state[0]), 3)

    def step(self, state, actions):
        after, payoffs, over = super().step(state, actions)
        again = actions == 2
        return (after[0].masked_fill(again, 1),), payoffs * ~again, over & ~again


def test_chance_events_that_may_repeat_are_followed_until_they_are_negligible():
    # Betting wins 0.4, and the random player gets the mean of that and -0.2.
    assert exploitability("random", Retoss(0.5)).exploitability == pytest.approx((0.4 - 0.1) / 2)


@pytest.mark.slow
def test_chance_events_that_never_end_are_refused(monkeypatch):
    monkeypatch.setattr("c4ppo.games.chance.MOST_EVENTS_IN_A_ROW", 50)
    with pytest.raises(InputError, match="limit of 50 chance events in a row"):
        match("random", "random", 20, env_id=Retoss(1.0))
    with pytest.raises(InputError, match="limit of 50 chance events in a row"):
        exploitability("random", Retoss(1.0))


def test_different_devices_are_named():
    env = make_env(num_envs=2)
    agent, elsewhere = Agent(env, "mlp-small"), Agent(env, "mlp-small").to("meta")
    with pytest.raises(InputError, match="the agent is on meta, and its games on cpu"):
        rollout(env, elsewhere)
    data, optimizer = rollout(env, agent), torch.optim.Adam(agent.parameters())
    with pytest.raises(InputError, match="one of the references is on meta"):
        update_model(agent, optimizer, data, references=[elsewhere], novelty_coef=1)
    with pytest.raises(InputError, match="the rollout is on meta"):
        update_model(agent, optimizer, data.to("meta"))
    with pytest.raises(InputError, match="float64, which mps lacks"):
        make_env(device="mps")
