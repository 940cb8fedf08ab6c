from functools import cache

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from c4ppo import Agent, Lineup, compute_gae, make_env, rollout
from c4ppo.ppo.gae import through_replies
from tests.helpers import Linear, Scripted, scripted_agent

TRIPLES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def test_advantages_equal_those_worked_out_on_paper():
    data = rollout(make_env(), scripted_agent("1212121", value=0.5))
    advantages, targets = compute_gae(data, gamma=0.5, gae_lambda=0.5)
    # Each delta is -0.25, but for the winner's last, 0.5, and the loser's last, -1.5.
    assert advantages.tolist() == [-0.3203125, -0.40625, -0.28125, -0.625, -0.125, -1.5, 0.5]
    assert torch.equal(targets, advantages + 0.5)


def test_nothing_flows_back_past_a_move_that_the_user_marks_as_done():
    data = rollout(make_env(), scripted_agent("1212121", value=0.5))
    data.dones[2] = True
    advantages, _ = compute_gae(data, gamma=0.5, gae_lambda=0.5)
    assert advantages[[0, 2]].tolist() == [-0.375, -0.5]


def test_through_replies_each_move_of_self_play_links_to_the_other_players():
    data = rollout(make_env(), scripted_agent("1212121", value=0.5))
    advantages, targets = through_replies(data, gamma=1, gae_lambda=0.25)
    # Each delta is -0.5 - 0.5, but for the winning move's, 1 - 0.5. Each link weighs -0.5.
    expected = [0.5]
    for _ in range(6):
        expected.insert(0, -1 - 0.5 * expected[0])
    assert advantages.tolist() == expected and targets.equal(0.5 + 0.5 * advantages)


def test_through_replies_is_plain_gae_against_an_opponent():
    env = make_env(num_envs=8, seed=0)
    data = rollout(env, Agent(env), "random", num_steps=20)
    found, expected = (estimate(data, 0.9, 0.5)[0] for estimate in (through_replies, compute_gae))
    torch.testing.assert_close(found, expected)


def naive_advantages(data, gamma, gae_lambda):
    """One game and one player at a time, with no use of the links."""
    advantages = torch.zeros(len(data))
    for episode in data.episode.unique():
        for seat in (0, 1):
            later_value, later_advantage = None, 0
            for row in ((data.episode == episode) & (data.agent_id == seat)).nonzero().flip(0):
                if later_value is None:
                    later_value = 0 if data.dones[row] else data.bootstrap[row]
                    is_lost_at_cut = row >= len(data) - 4 and later_value < 0
                else:
                    is_lost_at_cut = False
                if not data.awaits_reply[row]:
                    delta = (
                        data.rewards[row]
                        + (1 if is_lost_at_cut else gamma) * later_value
                        - data.values[row]
                    )
                    advantages[row] = delta + gamma * gae_lambda * later_advantage
                later_value, later_advantage = data.values[row], advantages[row]
    return advantages


@pytest.mark.slow
@given(st.integers(0, 999), st.none() | st.integers(1, 50), st.floats(0, 1), st.floats(0, 1))
def test_gae_equals_the_naive_version_on_generated_games(seed, steps, gamma, gae_lambda):
    torch.manual_seed(seed)
    env = make_env(num_envs=4, opening_moves=9)
    data = rollout(env, Agent(env, Linear()), Lineup([None, "random"]), num_steps=steps)
    data.rewards += torch.randn(len(data))
    expected = naive_advantages(data, gamma, gae_lambda)
    torch.testing.assert_close(compute_gae(data, gamma, gae_lambda)[0], expected, atol=1e-4, rtol=0)


@cache
def move_values(cells):
    """Exact tic-tac-toe. `cells` has 1 for the mover and -1 for the other."""
    values = [-9] * 9
    for move in (cell for cell in range(9) if not cells[cell]):
        after = (*cells[:move], 1, *cells[move + 1 :])
        if any(all(after[cell] == 1 for cell in triple) for triple in TRIPLES):
            values[move] = 1
        else:
            values[move] = 0 if all(after) else -max(move_values(tuple(-c for c in after)))
    return values


class PerfectTicTacToe(nn.Module):
    def forward(self, obs):
        _, noughts, crosses = obs[:, :27].view(-1, 3, 9).unbind(1)
        cells = ((crosses - noughts) * (1 - 2 * obs[:, -1:])).long()
        values = torch.tensor([move_values(tuple(row)) for row in cells.tolist()]).float()
        return 1000 * values, values.amax(1)


@pytest.mark.parametrize("steps", range(1, 11))
def test_perfect_play_with_exact_values_has_no_advantage_wherever_it_is_cut(steps):
    env = make_env("tic_tac_toe", 40, seed=0, opening_moves=4)
    agent = Agent(env, PerfectTicTacToe())
    for opponent in (None, agent.frozen()):
        data = rollout(env, agent, opponent, num_steps=steps)
        assert data.values.any()
        assert not compute_gae(data, gamma=1, gae_lambda=0.9)[0].any()


@pytest.mark.parametrize("steps", range(1, 10))
def test_no_cut_gives_a_negative_target_against_an_opponent_that_always_loses(steps):
    def loser(turn):
        return torch.tensor([2, 2, 4, 4, 6, 6, 2, 2])[(turn.moves >= 0).sum(1)]

    env, agent = make_env(num_envs=2), scripted_agent("1" * 8, value=1.0)
    for _ in range(3):
        data = rollout(env, agent, loser, num_steps=steps)
        assert (compute_gae(data)[1][data.is_learner] == 1).all()
        assert not data.trainable[-2:][~data.dones[-2:]].any()


@pytest.mark.parametrize("steps", range(1, 8))
def test_discounted_targets_are_the_same_wherever_the_game_is_cut(steps):
    returns = torch.tensor([0.125, -0.25, 0.25, -0.5, 0.5, -1, 1, 0])

    class Exact(Scripted):
        def forward(self, obs):
            return super().forward(obs)[0], returns[obs[:, :84].sum(1).long()]

    data = rollout(make_env(), Agent(make_env(), Exact("1212121")), num_steps=steps)
    assert compute_gae(data, gamma=0.5)[1].tolist() == returns[:steps].tolist()
