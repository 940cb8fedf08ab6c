import torch

from c4ppo import Agent, make_env, rollout
from c4ppo.agent import features
from tests.helpers import turn_at


def by_name(position):
    row = features.line_features(turn_at(position).obs)[0]
    board, columns = row[: len(features.BOARD_SCALES)], row[len(features.BOARD_SCALES) :]
    named = {}
    for layout, table in [
        (features.BOARD_FEATURES, board),
        (features.COLUMN_FEATURES, columns.view(7, -1)),
    ]:
        named |= zip(layout, table.split([size for size, _ in layout.values()], -1), strict=True)
    return named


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
