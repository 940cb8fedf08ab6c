from types import SimpleNamespace

import pytest
import torch

from c4ppo import Agent, Lineup, RolloutData, compute_gae, make_env, rollout, update_model
from c4ppo.support.errors import InputError
from tests.helpers import BACKENDS, DRAWN_GAME, Linear, leftmost, rightmost, scripted_agent


@pytest.fixture
def agent():
    return Agent(make_env(), Linear())


def test_no_tensor_keeps_a_graph_so_the_data_can_be_used_again(agent):
    data = rollout(make_env(num_envs=8), agent, Agent(make_env()), num_steps=6)
    assert not any(column.requires_grad for column in data.to_dict().values())
    optimizer = torch.optim.Adam(agent.parameters())
    for _ in range(2):
        assert update_model(agent, optimizer, data, update_epochs=3, num_minibatches=2).steps == 6


@pytest.mark.parametrize("backend", BACKENDS)
def test_loser_is_paid_on_its_own_last_move(backend):
    data = rollout(make_env(backend=backend), scripted_agent("1212121"))
    assert data.agent_id.tolist() == [0, 1, 0, 1, 0, 1, 0]
    assert data.rewards.tolist() == [0, 0, 0, 0, 0, -1, 1]
    assert data.dones.tolist() == [False] * 5 + [True] * 2
    assert data.next_row.tolist() == [2, 3, 4, 5, 6, -1, -1]
    assert data.is_learner.all()


def test_draw_ends_the_game_for_both():
    data = rollout(make_env(), scripted_agent(DRAWN_GAME))
    assert not data.rewards.any()
    assert data.dones.tolist() == [False] * 40 + [True] * 2


def test_move_cut_off_from_the_winning_reply_is_not_done_and_bootstraps():
    env, agent = make_env(), scripted_agent("1212121", value=0.75)
    before = rollout(env, agent, num_steps=6)
    assert not before.dones.any() and not before.rewards.any()
    assert before.bootstrap.tolist() == [0, 0, 0, 0, 0.75, -0.75]
    after = rollout(env, agent, num_steps=3)
    assert after.rewards.tolist() == [1, 0, 0]
    assert after.episode.tolist() == [0, 1, 1]
    assert after.next_row.tolist() == [-1, -1, -1]


def test_opponents_moves_are_on_the_board_and_are_not_the_learners():
    data = rollout(make_env(num_envs=2), scripted_agent("1" * 8), rightmost)
    assert (data.actions == torch.where(data.is_learner, 0, 6)).all()
    for game in data.split_by_episode():
        assert game.obs[-1, 84:126].view(6, 7).sum(0).tolist() == [3, 6, 6, 6, 6, 6, 3]


@pytest.mark.parametrize("boards", [1, 6])
def test_learner_has_each_seat_in_half_of_its_games(agent, boards):
    env = make_env(num_envs=boards)
    games = [game for _ in range(4) for game in rollout(env, agent, "random").split_by_episode()]
    assert sum(bool(game.is_learner[0]) for game in games) == len(games) / 2


def test_game_keeps_its_opponent_across_rollouts_and_lineups(agent):
    env = make_env(num_envs=32, seed=0)
    parts = [rollout(env, agent, rival, num_steps=5) for rival in [leftmost] + [rightmost] * 10]
    data = RolloutData.combine(parts)
    assert all(len(game.opponent_id.unique()) == 1 for game in data.split_by_episode())
    assert (parts[1].opponent_id == 0).any() and (parts[-1].opponent_id == 1).all()
    turn = SimpleNamespace(action_mask=data.action_masks)
    expected = torch.where(data.opponent_id == 0, leftmost(turn), rightmost(turn))
    assert torch.equal(data.actions[~data.is_learner], expected[~data.is_learner])
    assert list(env.seating.opponents.values()) == [rightmost]


def test_lineup_shares_out_the_games_by_weight(agent):
    lineup = Lineup([None, "random", leftmost, rightmost], [6, 3, 1, 0])
    ids = rollout(make_env(num_envs=4000, seed=0), agent, lineup, num_steps=1).opponent_id
    shares = (ids + 1).bincount(minlength=4) / 4000
    assert shares.tolist() == pytest.approx([0.6, 0.3, 0.1, 0], abs=0.025)


def test_skipped_move_is_stored_as_it_was_chosen():
    env = make_env(seed=0, illegal_moves="skip")
    data = rollout(env, scripted_agent("1" * 8), num_steps=7)
    assert data.actions.tolist() == [0] * 7
    assert data.logprobs[-1] == 0
    assert env.moves[0, 6] != 0


def test_forfeit_pays_the_other_player():
    data = rollout(make_env(illegal_moves="forfeit"), scripted_agent("1" * 8))
    assert data.rewards.tolist() == [0, 0, 0, 0, 0, 1, -1]


def test_features_are_computed_once_for_learner_opponent_and_update():
    rows = []

    class Counting(Linear):
        @staticmethod
        def features(obs):
            rows.append(len(obs))
            return obs

    env = make_env(num_envs=10)
    agent = Agent(env, Counting())
    data = rollout(env, agent, agent.frozen(), num_steps=4)
    update_model(agent, torch.optim.SGD(agent.parameters()), data)
    assert [count for count in rows if count not in (16, 32)] == [10] * 5  # those are its checks


def test_combining_and_splitting_keep_the_links(agent):
    parts = [rollout(make_env(num_envs=5), agent, "random", num_steps=n) for n in (30, 7)]
    whole = parts[0].combine(parts[1])
    advantages = compute_gae(whole)[0]
    torch.testing.assert_close(advantages, torch.cat([compute_gae(part)[0] for part in parts]))
    games = whole.split_by_episode()
    assert len(games) == sum(len(part.episode.unique()) for part in parts)
    for game in games:
        torch.testing.assert_close(
            compute_gae(game)[0], advantages[whole.episode == game.episode[0]]
        )
        assert torch.equal(game.next_obs[:-2], game.obs[2:])
        assert not game.next_obs[-2:].any()
    assert len(whole.to("cpu")) == 185


@pytest.mark.parametrize(
    "answer", [torch.tensor([9]), torch.tensor([0.5]), torch.zeros(1, 7), torch.ones(1, 3)]
)
def test_player_that_returns_nonsense_is_named(agent, answer):
    with pytest.raises(InputError, match="a player must return 1 moves"):
        rollout(make_env(), agent, lambda turn: answer)
