from itertools import product

import pytest

from c4ppo import analyze, load_player, make_env, with_search
from c4ppo.evaluation import holes
from c4ppo.games.connect.game import CONNECT_FOUR
from c4ppo.games.connect.notation import pad_moves, read_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import STANDARD, Rules
from c4ppo.support.errors import InputError
from tests.helpers import FIXTURES, leftmost


def assert_loses(player, seat, moves):
    assert Position.of(STANDARD, read_moves(STANDARD, moves)).winner == 1 - seat
    for ply in range(seat, len(moves), 2):
        assert analyze(player, moves[:ply], solve=False).best == int(moves[ply])


@pytest.mark.slow
def test_command_finds_lines_that_beat_a_network_from_either_seat(c4ppo):
    """The victim is fixed, so the count tells of the search alone. It finds 22."""
    victim = FIXTURES / "v1" / "pretrained.safetensors"
    found = c4ppo("exploit", victim, "--method", "search", "--beam", 20, "--json").json
    assert {hole["seat"] for hole in found["holes"]} == {"first", "second"}
    assert 18 <= found["defences_that_win"] <= 49 == found["defences"]
    player = load_player(victim)
    for hole in found["holes"]:
        assert_loses(player, holes.SEATS.index(hole["seat"]), hole["moves"])


def test_player_that_searches_is_asked_for_its_own_moves(smoke_run):
    player = with_search(smoke_run, 8)
    moves = holes._first_losses(player, CONNECT_FOUR, 0, (), 30)[0]
    assert_loses(player, 0, str(Position.of(STANDARD, moves.tolist())))


def test_count_of_defences_is_exact_where_the_beam_holds_every_position():
    rules = Rules(4, 4, 3)

    def can_be_beaten(position, plan):
        if position.over:
            return position.winner == 1
        moves = plan[:1] or position.legal if position.seat else position.legal[:1]
        return any(can_be_beaten(position.after(m), plan[position.seat :]) for m in moves)

    game, plans = make_env("c3-4x4").game, [*product(range(4), repeat=2)]
    expected = {plan for plan in plans if can_be_beaten(Position(rules), plan)}
    beaten = [
        opening
        for opening in holes._defences(leftmost, game)
        if len(holes._first_losses(leftmost, game, 0, opening, 10_000))
    ]
    assert 0 < len(expected) < 16 and {tuple(opening[1::2]) for opening in beaten} == expected


def test_line_that_does_not_replay_is_left_out():
    games = pad_moves(STANDARD, [read_moves(STANDARD, game) for game in ("41414241", "41414141")])
    with pytest.warns(UserWarning, match="did not always repeat"):
        kept = holes.replayed(leftmost, CONNECT_FOUR, 1, games)
    assert kept.equal(games[1:])


@pytest.mark.parametrize(
    "name", ["random", "mcts:5", "sample:pretrained", "search:0.1s:pretrained"]
)
def test_player_that_draws_its_moves_is_refused(name):
    with pytest.raises(InputError, match="same move"):
        holes.find_holes(load_player(name))


def test_flags_of_the_other_method_are_refused(c4ppo):
    search = "exploit", "pretrained", "--method", "search"
    assert "--method search" in c4ppo("exploit", "pretrained", "--beam", 5).refusal
    assert "--method train" in c4ppo(*search, "--max-seconds", 5).refusal
    assert "100000" in c4ppo(*search, "--beam", "1e9").refusal
