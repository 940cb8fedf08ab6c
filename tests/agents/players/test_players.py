import pytest
import torch

from c4ppo import Agent, Archive, Lineup, load_player, make_env, match
from c4ppo.games.connect import exact
from c4ppo.support.errors import InputError
from examples.tic_tac_toe import TicTacToe
from tests.helpers import turn_at, weights


def columns(player, position):
    return (load_player(player)(turn_at(position))[0].nonzero()[:, 0] + 1).tolist()


def test_greedy_wins_before_it_blocks_and_otherwise_plays_anything_legal():
    assert columns("greedy", "121212") == [1]
    assert columns("greedy", "12121") == [1]
    assert columns("greedy", "111111") == [2, 3, 4, 5, 6, 7]


def test_minimax_sees_as_far_as_its_depth():
    assert columns("minimax:2", "3344") == [1, 2, 3, 4, 5, 6, 7]
    assert columns("minimax:3", "3344") == [2, 5]
    assert columns("minimax:4", "334") == [2, 5]


def test_mcts_beats_random_in_any_openspiel_game_and_repeats_with_its_seed():
    first, again = (match("mcts:50", "random", 40, env_id="tic_tac_toe") for _ in range(2))
    assert first.score > 0.7
    assert torch.equal(first.games.moves, again.games.moves)


def test_network_plays_its_top_move_unless_sampled(smoke_run):
    turn = turn_at("", "4453")
    policy = load_player(f"sample:{smoke_run}")(turn)
    assert (policy > 0).all()
    for name in (smoke_run, str(smoke_run / "agent.safetensors")):
        assert load_player(name)(turn).nonzero()[:, 1].tolist() == policy.argmax(1).tolist()


def test_archived_policy_is_found_by_name(smoke_run):
    player = load_player(f"search:5:{smoke_run}@step-4096")
    assert torch.equal(weights(player.agent), weights(Archive.load(smoke_run)["step-4096"]))
    with pytest.raises(InputError, match=r"it has random, .* step-0, step-4096"):
        load_player(f"{smoke_run}@first")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gredy", "did you mean greedy"),
        ("", "no player or file"),
        ("minimax", "from 1 to 8"),
        ("minimax:9", "from 1 to 8"),
        ("mcts:-1", "needs a number"),
        ("search:10", "needs a network"),
        ("search:10:random", "needs a network"),
        ("sample:greedy", "needs a network"),
        (".", "no weights file"),
    ],
)
def test_bad_player_is_refused_with_the_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        load_player(name)


def test_perfect_refuses_a_game_that_it_cannot_solve(monkeypatch):
    monkeypatch.setattr("c4ppo.agents.players.reference._MOST_SOLVER_MOVES", 10_000)
    with pytest.raises(InputError, match="c4-dominant is too large"):
        match("perfect", "random", 2, env_id="c4-dominant")


@pytest.mark.slow
@pytest.mark.parametrize("game", ["tic_tac_toe", TicTacToe])
def test_perfect_never_loses_a_small_game(game):
    result = match("perfect", "random", 20, env_id=game, opening_moves=0)
    assert result.losses == 0 and result.wins > 10


def test_weights_for_another_game_are_refused():
    with pytest.raises(InputError, match="for tic_tac_toe, not for c4"):
        match(Agent(make_env("tic_tac_toe")), "random", 2, env_id="c4")


@pytest.mark.slow
def test_perfect_wins_every_game_as_first_player():
    for opponent in ("random", "minimax:4", "perfect"):
        assert match("perfect", opponent, 6, opening_moves=0).as_first == (3, 0, 0)


def test_missing_solver_says_how_to_install_it(monkeypatch, c4ppo):
    monkeypatch.setattr(exact, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[solver\]"'):
        match("perfect", "random", 2)
    assert "[solver]" in c4ppo("play", "perfect").refusal


@pytest.mark.parametrize("shares", [[1], [0, 0], [2, -1], [1, float("nan")]])
def test_lineup_refuses_weights_that_are_no_distribution(shares):
    with pytest.raises(InputError, match="one weight"):
        Lineup([None, "random"], shares)
