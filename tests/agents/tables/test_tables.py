from contextlib import ExitStack

import numpy as np
import pytest
import torch

from c4ppo import Agent, Config, make_env, match, rollout, train, update_model
from c4ppo.agents.players.search import own_evaluator
from c4ppo.agents.tables.judge import TIE_BREAK
from c4ppo.collect.protocols import LOOKAHEAD_VALUE
from c4ppo.games.connect.batches import from_observations, winning_moves
from c4ppo.support.deferred import is_deferred
from c4ppo.support.kernels import without_numba
from c4ppo.support.threads import row_parts
from tests.helpers import TINY, opinionated, turn_at, weights


def agent_and_data(game="c4", network="tables"):
    env = make_env(game, 15, opening_moves=8)
    agent = opinionated(env, network)
    return agent, rollout(env, agent, num_steps=13)


def gradients_of(agent, outputs, directions):
    return torch.autograd.grad(outputs[:2], list(agent.parameters()), directions)


@pytest.mark.parametrize(
    ("game", "network"),
    [
        ("c4", "tables"),
        ("c4", "tables(width=96, head=32, layers=2, temperature=0.05)"),
        ("c5-6x9", "tables"),
        ("c3-3x4", "tables"),
        ("c3-2x2", "tables"),
    ],
)
@pytest.mark.parametrize("rows", [1, 195])
def test_the_kernels_outputs_and_gradients_are_torchs(game, network, rows):
    agent, data = agent_and_data(game, network)
    features, mask = data.features[-rows:], data.action_masks[-rows:]
    expected, found = agent.network.in_torch(features), agent.network(features)
    assert "Kernels" in found[0].grad_fn.name()
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    directions = [torch.randn(mask.shape) * mask, torch.randn(rows)]
    gradients = [gradients_of(agent, outputs, directions) for outputs in (found, expected)]
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=2e-3)


def test_rows_that_need_no_policy_get_the_same_values_and_gradients():
    agent, data = agent_and_data()
    wanted = torch.rand(len(data)) < 0.3
    some, every = agent.network(data.features, wanted), agent.network(data.features)
    assert some[0][wanted].equal(every[0][wanted]) and some[1].equal(every[1])
    directions = [torch.randn(len(data), 7) * wanted[:, None], torch.randn(len(data))]
    gradients = [gradients_of(agent, outputs, directions) for outputs in (some, every)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_gradients_of_gradients_are_torchs():
    agent, data = agent_and_data()
    trained = list(agent.parameters())

    def of_penalty(outputs):
        first = torch.autograd.grad(outputs[1].square().mean(), trained, create_graph=True)
        return torch.autograd.grad(sum(g.square().sum() for g in first), trained)

    expected = of_penalty(agent.network.in_torch(data.features))
    found = of_penalty(agent.network(data.features))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_a_moves_logit_is_minus_the_value_of_where_it_leads_over_the_temperature():
    agent = opinionated(make_env(), "tables")
    after = agent.get_value(turn_at(*(f"445{column}" for column in range(1, 8))).obs)
    logits = agent.predict(turn_at("445").obs).raw_logits[0]
    torch.testing.assert_close(0.1 * logits, -after, atol=TIE_BREAK / 4, rtol=0)


def test_a_mirror_image_has_the_same_value_and_mirrored_logits():
    agent = opinionated(make_env(), "tables")
    found = agent.predict(turn_at("12273", "76615").obs)
    torch.testing.assert_close(found.values[0], found.values[1])
    torch.testing.assert_close(found.raw_logits[0], found.raw_logits[1].flip(0), atol=1e-4, rtol=0)


@pytest.mark.parametrize("bias", [-50, 0, 50])
def test_it_takes_every_win_and_blocks_every_four_whatever_its_weights(bias):
    agent = opinionated(env := make_env(num_envs=300, seed=0), "tables")
    agent.network.value_head.bias.data += bias
    data = rollout(env, Agent(env, "mlp-small"))
    sensible = env.game.extras.sensible_moves(data.obs) & data.action_masks
    moves = agent.top_moves(agent.compute_features(data.obs), data.action_masks)
    has_choice = sensible.any(1) & (sensible != data.action_masks).any(1)
    assert has_choice.sum() > 500 and sensible.gather(1, moves[:, None])[has_choice].all()


@pytest.mark.parametrize("game", ["c4", "c4-7x8", "c3-3x2"])
@pytest.mark.parametrize("as_plain_python", [False, True])
def test_the_searchs_evaluator_is_torchs(game, as_plain_python):
    agent, data = agent_and_data(game)
    boards = torch.stack(from_observations(agent.game.rules, data.obs), 1).numpy()[:40]
    logits, _, more = agent.network.in_torch(data.features[:40])
    with np.errstate(over="ignore"), ExitStack() as stack:
        stack.callback(without_numba.reset, without_numba.set(as_plain_python))
        found = own_evaluator(agent)(boards)
    np.testing.assert_allclose(found[0], logits.detach(), atol=1e-4, rtol=1e-5)
    np.testing.assert_allclose(found[1], more[LOOKAHEAD_VALUE], atol=1e-4)


@pytest.mark.parametrize("game", ["c4", "c3-3x3"])
def test_skipping_won_boards_changes_no_top_move(game):
    agent, _ = agent_and_data(game)
    obs = rollout(make_env(game, 64, seed=0), agent, num_steps=30).obs
    board, evaluator = from_observations(agent.game.rules, obs), own_evaluator(agent)
    boards, can_win = torch.stack(board, 1).numpy(), winning_moves(agent.game.rules, board).any(1)
    logits, values = evaluator(boards)
    quick, quick_values = evaluator.skipping_won_boards(boards)
    assert 10 < can_win.sum() < len(boards) - 10
    assert ((quick == quick.max(1)[:, None]) == (logits == logits.max(1)[:, None])).all()
    assert (quick_values == np.where(can_win, 1, values)).all()
    assert (evaluator.skipping_won_boards(boards[can_win])[1] == 1).all()  # none is left to value


def test_a_position_gets_the_same_bits_in_any_batch():
    agent, data = agent_and_data()
    with torch.no_grad():
        alone = torch.cat([agent.network(row[None])[0] for row in data.features])
        assert alone.equal(agent.network(data.features)[0])


def test_threads_change_only_the_rounding_of_gradients_and_repeat_their_bits():
    agent, data = agent_and_data()
    chosen = torch.randint(len(data), (rows := 1031,))
    directions = torch.randn(rows, 7) * data.action_masks[chosen], torch.randn(rows)

    def answers(threads):
        torch.set_num_threads(threads)
        try:
            assert len(row_parts(rows)) == threads
            outputs = agent.network(data.features[chosen])
            return outputs, gradients_of(agent, outputs, directions)
        finally:
            torch.set_num_threads(1)

    alone, shared = answers(1), answers(4)
    torch.testing.assert_close(shared[0], alone[0], atol=0, rtol=0)
    torch.testing.assert_close(shared[1], alone[1], atol=1e-2, rtol=1e-3)
    for _ in range(3):
        torch.testing.assert_close(answers(4), shared, atol=0, rtol=0)


def test_observations_are_worked_out_only_when_they_are_read():
    agent, data = agent_and_data()
    update_model(agent, torch.optim.SGD(agent.parameters()), data)
    assert is_deferred(data, "obs")
    assert agent.compute_features(data.obs).equal(data.features)


def test_the_clipped_loss_alone_trains_the_policy():
    torch.manual_seed(0)
    env = make_env("c4-5x5", 256, seed=0)
    start = (agent := Agent(env)).frozen()
    optimizer = torch.optim.Adam(agent.parameters(), lr=5e-3)
    for _ in range(12):
        update_model(agent, optimizer, rollout(env, agent, num_steps=12), vf_coef=0, ent_coef=0)
    assert match(agent, start, 1000, env_id="c4-5x5").score > 0.56


def test_values_alone_learn_and_need_a_network_that_looks_ahead():
    env = make_env("c4-5x5", 256, seed=0)
    start = (agent := Agent(env)).frozen()
    optimizer = torch.optim.Adam(agent.parameters(), lr=5e-3)
    for _ in range(12):
        update_model(agent, optimizer, rollout(env, agent, num_steps=12), objective="values")
    assert match(agent, start, 1000, env_id="c4-5x5").score > 0.56
    before = weights(other := Agent(env, "mlp-small"))
    with pytest.raises(ValueError, match="trains no policy"):
        data = rollout(env, other, num_steps=4)
        update_model(other, torch.optim.SGD(other.parameters()), data, objective="values")
    assert weights(other).equal(before)


def test_what_looking_ahead_cannot_see_gets_another_network_or_a_warning():
    for unusual in ({"env_id": "c4-dominant"}, {"reward_bonus": len}, {"illegal_moves": "skip"}):
        assert Config(**unusual).resolved().network == "lines"
    with pytest.warns(UserWarning, match="may not learn what is new in c4-dominant"):
        train(Config(**TINY | {"total_timesteps": 1}, env_id="c4-dominant", network="tables"))
    agent, data = agent_and_data()
    data.rewards += 0.1 * (data.actions == 3)
    with pytest.warns(UserWarning, match="a reward for the move itself"):
        update_model(agent, torch.optim.SGD(agent.parameters()), data)
