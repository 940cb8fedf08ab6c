import pytest
import torch

from c4ppo import Agent, make_env, rollout
from c4ppo.agent import features
from tests.helpers import turn_at


def by_name(position):
    row = features.line_features(turn_at(position).obs)[0]
    columns = row[features.BOARD_SIZE :].view(7, -1)
    sizes = [size for size, _ in features.COLUMN_FEATURES.values()]
    return dict(zip(features.COLUMN_FEATURES, columns.split(sizes, 1), strict=True))


def test_cpu_kernel_equals_the_portable_definition():
    env = make_env(num_envs=300, seed=0)
    obs = rollout(env, Agent(env), "greedy").obs
    assert torch.equal(features.line_features(obs), features.portable_line_features(obs))


def test_empty_board_has_the_known_number_of_lines_through_each_bottom_cell():
    assert by_name("")["lines_through_landing"][:, 0].tolist() == [3, 4, 5, 7, 5, 4, 3]


def test_tactics_mark_a_win_and_a_block_from_the_movers_side():
    assert by_name("121212")["tactics"].nonzero().tolist() == [[0, 0], [1, 1]]
    assert by_name("1212127")["tactics"].nonzero().tolist() == [[0, 1], [1, 0]]


def test_threat_is_filed_by_its_player_and_by_whose_row_it_is_on():
    # The first player, to move, has three on the bottom row, which is its own. The second
    # player has three on the row above, which is not the mover's, and so not the lowest.
    assert by_name("112233")["threats"][3].tolist() == [1, 0, 0, 1, 1, 0, 0, 0]


def test_chains_mark_an_open_three_as_a_win_and_not_stopping_it_as_a_loss():
    safe, wins, _, _, _ = by_name("3344")["chains"].T
    assert (safe.tolist(), wins.tolist()) == ([1] * 7, [0, 1, 0, 0, 1, 0, 0])
    assert by_name("334")["chains"][:, 3].tolist() == [1, 0, 1, 1, 0, 1, 1]


@pytest.mark.parametrize("network", ["lines", "lines-large"])
def test_network_treats_a_position_and_its_mirror_image_alike(network):
    agent = Agent(make_env(), network)
    for weight in agent.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    log_probs, values, _ = agent.predict(turn_at("445362117", "443526771").obs)
    assert log_probs[0].std() > 0.01
    torch.testing.assert_close(log_probs[0], log_probs[1].flip(0))
    torch.testing.assert_close(values[0], values[1])


def test_network_can_learn_to_open_on_one_side_where_the_rules_favour_it():
    torch.manual_seed(0)
    agent, empty_board = Agent(make_env("c4-dominant")), turn_at("").obs
    optimizer = torch.optim.Adam(agent.parameters(), lr=1e-2)
    for _ in range(30):
        optimizer.zero_grad()
        agent.predict(empty_board).log_probs[0, 1].neg().backward()
        optimizer.step()
    assert agent.predict(empty_board).log_probs[0, 1].exp() > 0.9
