import pytest
import torch

from c4ppo import make_env
from c4ppo.games.chance import random_legal_moves
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.connect.simulator import ConnectFour
from c4ppo.support.errors import InputError
from tests.helpers import BACKENDS, DRAWN_GAME


def play_side_by_side(a, b):
    """Random games on both, compared at every move. Returns the last movers' results."""
    generator, results = torch.Generator().manual_seed(0), torch.zeros(a.num_envs)
    while not a.over.all():
        assert torch.equal(a.legal()[~a.over], b.legal()[~b.over])
        actions = random_legal_moves(a.legal(), generator)
        ours, theirs = a.step(actions), b.step(actions)
        assert all(map(torch.equal, ours, theirs))
        assert torch.equal(a.observe(), b.observe())
        results += ours[0]
    return results


@pytest.mark.parametrize(("backend", "games"), [("openspiel", 3000), ("pettingzoo", 1000)])
@pytest.mark.slow
def test_backends_agree_move_for_move_draws_included(backend, games):
    envs = [make_env("c4", games, backend=b, seed=1, opening_moves=8) for b in ("torch", backend)]
    results = play_side_by_side(*envs)
    assert (results == 0).any() and (results == 1).any()


@pytest.mark.parametrize("game", ["tic_tac_toe", "connect_four(rows=5,columns=6)"])
def test_other_games_agree_and_keep_their_parameters_across_resets(game):
    envs = [make_env(game, 20, backend=b, seed=1, opening_moves=2) for b in BACKENDS[1:]]
    for _ in range(2):
        play_side_by_side(*envs)
        for env in envs:
            env.reset()
    assert envs[1].observe().shape == (20, 29 if game == "tic_tac_toe" else 92)


@pytest.mark.parametrize("backend", BACKENDS)
def test_observation_is_three_planes_and_whose_it_is(backend):
    env = make_env(backend=backend)
    for move in read_moves(STANDARD, "443"):
        env.step(torch.tensor([move]))
    obs = env.observe()[0]
    assert obs.dtype == torch.float32
    assert obs[:84].nonzero()[:, 0].tolist() == [2, 3, 42 + 7 + 3]
    assert obs[84:126].sum() == 39
    assert obs[126:].tolist() == [0, 1]


@pytest.mark.parametrize("backend", BACKENDS)
def test_full_board_is_a_draw(backend):
    env = make_env(backend=backend)
    steps = [env.step(torch.tensor([move])) for move in read_moves(STANDARD, DRAWN_GAME)]
    assert [(float(r), bool(e)) for r, e in steps] == [(0, False)] * 41 + [(0, True)]


@pytest.mark.parametrize(
    ("game", "cause"),
    [
        ("tic_tac_to", "did you mean tic_tac_toe"),
        ("kuhn_poker(players=3)", "not for two"),
        ("matrix_pd", "not zero-sum"),
        ("tiny_hanabi", "not zero-sum"),
        ("connect_four(row=5)", "did you mean rows"),
        ("connect_four(rows=five)", "a value like 6"),
        ("connect_four(rows=0)", "from 1 to 100"),
        ("hex(3)", "each parameter"),
        ("hex(board_size=3,board_size=4)", "each parameter"),
        ("hex(board_size=3)x", "each parameter"),
        ("hex(board_size=3", "can't be read"),
        ("hex(board_size=99999999999)", "can't be read"),
        ("misere", "made from another game"),
        ("misere(game=hex(board_size=0))", "from 1 to 100"),
        ("misere(game=tic_tac_to())", "did you mean tic_tac_toe"),
        ("efg_game(filename=a.efg)", "made from a file"),
        ("nim(pile_sizes=a;b)", "OpenSpiel can't play"),
    ],
)
def test_unsuitable_game_is_refused_quietly(game, cause, capfd):
    with pytest.raises(InputError, match=cause):
        make_env(game)
    assert capfd.readouterr() == ("", "")


def test_connect_four_by_its_openspiel_name_is_c4():
    assert make_env("connect_four(rows=6)").game.name == "c4"


@pytest.mark.parametrize(
    ("spelling", "name", "is_fast"),
    [
        ("connect_four(rows=7,columns=8)", "c4-7x8", True),
        ("C4-7X8", "c4-7x8", True),
        ("connect_four(x_in_row=5,columns=9)", "c5-6x9", True),
        ("c4-6x7", "c4", True),
        ("c4-8x8", "c4-8x8", False),
        ("c7-6x9", "c7-6x9", False),
    ],
)
def test_board_has_one_name_and_is_fast_if_it_fits_in_64_bits(spelling, name, is_fast):
    env = make_env(spelling)
    assert env.game == make_env(name).game and env.game.name == name
    assert isinstance(env.positions.simulator, ConnectFour) == is_fast
