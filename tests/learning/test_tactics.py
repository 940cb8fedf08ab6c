import math

import pytest
import torch

from c4ppo import Agent, Config, make_env, rollout, update_model
from c4ppo.games.connect.game import CONNECT_FOUR
from c4ppo.learning.objectives.tactics import tactics_loss
from c4ppo.support.errors import InputError
from tests.helpers import turn_at


@pytest.mark.parametrize(
    ("position", "columns"),
    [
        ("121212", "1"),  # a win comes before a block
        ("41414", "4"),
        ("44553", "1234567"),  # both ends are open, so nothing helps
        ("2322344", "23467"),  # columns 1 and 5 lie under the opponent's fours
        ("4", "1234567"),
    ],
)
def test_sensible_moves_win_or_else_allow_no_win(position, columns):
    found = CONNECT_FOUR.extras.sensible_moves(turn_at(position).obs)[0]
    assert "".join(str(column + 1) for column in found.nonzero()[:, 0].tolist()) == columns


def test_the_loss_is_that_of_all_sensible_moves_together():
    log_probs = torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]).log()
    sensible = torch.tensor([[True, True, False], [True, True, True]])
    assert tactics_loss(log_probs, sensible) == pytest.approx(-math.log(0.8) / 2)


def test_it_teaches_sensible_moves_with_no_help_from_results():
    env = make_env(num_envs=128, opening_moves=20)
    data = rollout(env, agent := Agent(env), num_steps=4)
    data.rewards[:], data.values[:], data.bootstrap[:] = 0, 0, 0
    optimizer = torch.optim.Adam(agent.parameters(), 1e-2)
    update_model(agent, optimizer, data, tactics_coef=0.1, train_share=0.3, update_epochs=4)
    top_moves = agent.predict(data.obs).log_probs.argmax(1, keepdim=True)
    assert env.game.extras.sensible_moves(data.obs).gather(1, top_moves).all()


@pytest.mark.parametrize(
    ("settings", "coef"),
    [
        ({}, 0),  # the default network sees those moves itself
        ({"network": "lines"}, 0.1),
        ({"env_id": "c4-4x5", "network": "mlp"}, 0.1),
        ({"tactics_coef": 0}, 0),
        ({"env_id": "c4-dominant"}, 0),
        ({"env_id": "tic_tac_toe"}, 0),
        ({"reward_bonus": lambda data: -2 * data.rewards}, 0),
    ],
)
def test_a_run_uses_it_only_where_a_quick_four_is_surely_best(settings, coef):
    assert Config(**settings).resolved().tactics_coef == coef


def test_a_game_with_secrets_refuses_it():
    with pytest.raises(InputError, match="tactics_coef would see what kuhn_poker hides"):
        Config(env_id="kuhn_poker", tactics_coef=0.1)
