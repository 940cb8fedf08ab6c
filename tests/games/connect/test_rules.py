import pickle

import pyspiel
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from c4ppo import make_env
from c4ppo.games.chance import random_legal_moves
from c4ppo.games.connect import batches, bitboard
from c4ppo.games.connect.game import game_for
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import STANDARD, Rules
from c4ppo.games.game import write_moves
from c4ppo.support.errors import InputError

WITH_64_BITS = [(7, 8, 4), (7, 8, 6), (15, 4, 4), (3, 16, 3), (31, 2, 5), (1, 32, 3)]
SMALLER = [(6, 7, 4), (6, 9, 5), (8, 7, 5), (4, 5, 4), (5, 6, 4), (5, 10, 6), (3, 3, 3), (2, 2, 3)]
every_size = pytest.mark.parametrize("rules", [Rules(*s) for s in WITH_64_BITS + SMALLER], ids=repr)


def columns_of(mask):
    return mask[0].nonzero()[:, 0].tolist()


@every_size
@settings(max_examples=8)
@given(choices=st.lists(st.integers(0, 1000), min_size=62, max_size=62))
def test_rules_on_tensors_on_integers_and_as_plain_data_equal_openspiels(rules, choices):
    state = pyspiel.load_game(game_for(rules).openspiel_name).new_initial_state()
    board, position = batches.from_moves(rules, torch.empty(1, 0)), Position(rules)
    for ply, choice in enumerate(choices):
        legal = state.legal_actions()
        assert columns_of(batches.legal_moves(rules, board)) == position.legal == legal
        wins = [move for move in legal if state.child(move).player_return(ply % 2) == 1]
        assert columns_of(batches.winning_moves(rules, board)) == wins
        move = legal[choice % len(legal)]
        state.apply_action(move)
        board, position = bitboard.play(rules, board, torch.tensor([move])), position.after(move)
        assert board == batches.from_moves(rules, torch.tensor([[*state.history(), -1]]))
        assert board == bitboard.after_moves(rules, state.history())
        assert batches.to_observations(rules, board)[0].tolist() == state.observation_tensor(0)
        assert bitboard.wins(rules, board) == (position.winner is not None) == (move in wins)
        assert position.over == state.is_terminal()
        if position.over:
            break


@every_size
def test_fast_backend_equals_openspiels_move_by_move(rules):
    ours, theirs = (make_env(game_for(rules), 60, backend=b) for b in ("torch", "openspiel"))
    while not ours.over.all():
        assert torch.equal(ours.legal()[~ours.over], theirs.legal()[~theirs.over])
        actions = random_legal_moves(ours.legal(), ours.generator)
        assert all(map(torch.equal, ours.step(actions), theirs.step(actions)))
        assert torch.equal(obs := ours.observe(), theirs.observe())
        assert all(map(torch.equal, batches.from_observations(rules, obs), ours.positions.state))


def test_boards_have_their_known_numbers_of_lines():
    assert [len(Rules(*s).lines) for s in [(6, 7, 4), (7, 8, 4), (3, 3, 3)]] == [69, 107, 8]


def test_rules_are_a_frozen_value():
    assert pickle.loads(pickle.dumps(STANDARD)) == Rules(6, 7, 4) != Rules(6, 7, 5)
    with pytest.raises(AttributeError):
        STANDARD.rows = 7


@pytest.mark.parametrize("size", [(8, 8, 4), (6, 7, 2), (6, 7, 7), (0, 7, 4), (6, 1, 4)])
def test_board_outside_the_limits_has_no_rules(size):
    with pytest.raises(ValueError, match="at most 64"):
        Rules(*size)


def test_moves_are_spaced_only_where_they_can_have_two_digits():
    wide = Rules(4, 12, 4)
    assert read_moves(wide, write_moves([11, 0, 0], 12)) == [11, 0, 0]
    assert read_moves(Rules(7, 8, 4), "8 81") == [7, 7, 0]
    with pytest.raises(InputError, match="from 1 to 12"):
        read_moves(wide, "111")
