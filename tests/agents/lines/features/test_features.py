import pytest
import torch

from c4ppo import Agent, make_env, rollout
from c4ppo.agents.lines.features.layout import column_features, layout_of
from c4ppo.agents.lines.features.line_features import LineFeatures
from c4ppo.agents.lines.features.lookahead import own_rows
from c4ppo.agents.lines.features.portable import portable_features
from c4ppo.games.connect.batches import from_observations
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import STANDARD, Rules
from tests.helpers import turn_at


def by_name(position):
    row = LineFeatures(STANDARD)(turn_at(position).obs)[0]
    columns, named = row[layout_of(STANDARD).board_size :].view(7, -1), column_features(6)
    sizes = [size for size, _ in named.values()]
    return dict(zip(named, columns.split(sizes, 1), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    "game", ["c4", "c4-7x8", "c5-6x9", "c3-3x4", "c6-7x8", "c4-15x4", "c3-2x11"]
)
def test_cpu_kernel_on_bitboards_equals_the_portable_definition_on_observations(game):
    env = make_env(game, 200, seed=0)
    agent, rules = Agent(env, "lines"), env.game.rules
    data = rollout(env, agent, "greedy")
    board = from_observations(rules, data.obs)
    assert torch.equal(data.features, portable_features(board, rules, agent.features.tables))
    assert torch.equal(data.features, agent.features(data.obs))


@pytest.mark.parametrize("size", [(6, 7), (5, 6), (5, 7), (7, 8), (4, 4)])
def test_own_rows_are_those_that_a_player_gets_in_the_last_column_to_be_filled(size):
    rules = Rules(*size, 4)
    full = Position(rules, tuple(c for c in range(rules.columns) for _ in range(rules.rows)))
    for row in range(rules.rows):
        seat = full.stones[rules.columns - 1, row]
        assert (own_rows(rules, seat) >> row & 1, own_rows(rules, 1 - seat) >> row & 1) == (1, 0)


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
    log_probs, values, *_ = agent.predict(turn_at("445362117", "443526771").obs)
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


def test_network_is_symmetric_on_a_board_with_no_middle_column():
    env = make_env("c4-7x8", 2)
    env.reset(openings=torch.tensor([[3, 3, 4, 0, 6], [4, 4, 3, 7, 1]]))
    agent = Agent(env)
    for weight in agent.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    log_probs = agent.predict(env.observe()).log_probs
    assert log_probs[0].std() > 0.01
    torch.testing.assert_close(log_probs[0], log_probs[1].flip(0))
