import json
import runpy

import pytest
import torch
from pettingzoo.utils import BaseWrapper

from c4ppo import Agent, Archive, make_aec_env, match, tournament
from c4ppo.envs.backends.openspiel import OpenSpielGame
from c4ppo.evaluation import matches
from c4ppo.evaluation.files.records import check_can_record, write_record
from c4ppo.games.connect.game import CONNECT_FOUR
from c4ppo.support.errors import InputError
from c4ppo.support.intervals import mean_interval
from tests.helpers import FIXTURES, leftmost, rightmost


def test_deterministic_players_meet_in_paired_openings_with_seats_swapped():
    result = match(leftmost, rightmost, 200)
    moves = result.games.moves
    assert torch.equal(moves[0::2, :4], moves[1::2, :4])
    assert (moves[0::2, 4] == 0).all() and (moves[1::2, 4] == 6).all()
    assert result.distinct_games > 180
    assert match(leftmost, rightmost, 200, opening_moves=0).distinct_games == 2


def test_results_are_counted_from_side_a_and_by_seat():
    even = match(leftmost, rightmost, 10, opening_moves=0)
    assert (even.as_first, even.as_second, even.score) == ((5, 0, 0), (0, 0, 5), 0.5)
    assert match("greedy", "random", 200).score > 0.8 > 0.2 > match("random", "greedy", 200).score
    drawn = match("mcts:500", "mcts:500", 6, env_id="tic_tac_toe", opening_moves=0)
    assert (drawn.wins, drawn.draws, drawn.losses, drawn.score) == (0, 6, 0, 0.5)


def test_long_match_is_played_in_parts_with_openings_of_their_own(monkeypatch):
    monkeypatch.setattr(matches, "_PAIRS_AT_ONCE", 10)
    ended = []
    result = match(leftmost, rightmost, 66, progress=ended.append)
    assert sum(ended) == len(result.games.results) == 66
    assert result.distinct_games > 60


def test_interval_respects_the_pairing():
    # Each pair is split, so the seat explains all; unpaired, this would be 0.45 to 0.55.
    low, high = match(leftmost, leftmost, 400).interval
    assert 0.47 < low < 0.5 < high < 0.53


def test_interval_keeps_a_width_at_the_ends():
    assert mean_interval(torch.ones(50)) == pytest.approx((0.915, 1), abs=0.001)
    assert mean_interval(torch.zeros(50)) == pytest.approx((0, 0.085), abs=0.001)


@pytest.mark.parametrize("chances", [[0.3, 0.4, 0.3], [0, 0.04, 0.96], [0.02, 0.96, 0.02]])
def test_interval_covers_the_truth(chances):
    truth = chances[1] / 2 + chances[2]
    draws = torch.multinomial(torch.tensor(chances).expand(1000, -1), 100, replacement=True) / 2
    assert sum(low <= truth <= high for low, high in map(mean_interval, draws)) >= 930


def test_odd_number_of_games_is_refused():
    with pytest.raises(InputError, match="even number"):
        match("random", "random", 7)


def test_record_holds_each_moves_real_probability(tmp_path):
    path = tmp_path / "games.jsonl"
    write_record(path, match("greedy", leftmost, 40, opening_moves=2), ("a", "b"))
    games = [json.loads(line) for line in path.read_text().splitlines()]
    assert [game["pair"] for game in games[:4]] == [0, 0, 1, 1]
    assert [game["players"] for game in games[:2]] == [["a", "b"], ["b", "a"]]
    for game in games:
        chances, seat = game["probabilities"], game["seat_of_a"]
        assert game["opening_length"] == 2 and len(chances) == len(game["moves"])
        assert [*chances[:2], chances[2 + seat]] == pytest.approx([1 / 7] * 3)
        assert set(chances[3 - seat :: 2]) == {None}
        if game["result"]:
            assert game["result"] == (1 if len(game["moves"]) % 2 else -1)
        if game["result"] == (-1) ** seat:
            assert chances[-1] >= 1 / 3  # greedy takes one of its few wins
    check_can_record(path, CONNECT_FOUR, ("a", "b"))


def test_record_never_replaces_another_kind_of_file(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not a game record"):
        check_can_record(tmp_path / "notes", CONNECT_FOUR, ("a", "b"))


def test_record_is_written_through_a_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    check_can_record(tmp_path / "link", CONNECT_FOUR, ("a", "b"))
    write_record(tmp_path / "link", match("random", "random", 2), ("a", "b"))
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").read_text().count("\n") == 2


def test_repeated_games_do_not_narrow_the_interval():
    few, many = (match(leftmost, rightmost, n, opening_moves=0) for n in (2, 1000))
    assert many.interval == pytest.approx(few.interval) and many.interval[0] < 0.2


def returns_drawn_moves(turn):
    return torch.multinomial(turn.action_mask.float(), 1, generator=turn.generator)[:, 0]


@pytest.mark.parametrize(
    ("player", "options"),
    [
        ("random", {"env_id": "dark_hex(board_size=2)"}),
        (returns_drawn_moves, {"env_id": "hex(board_size=2)", "opening_moves": 0}),
        (leftmost, {"opening_moves": 1}),
    ],
)
def test_equal_games_narrow_the_interval_where_chance_has_a_hand(player, options):
    result = match(player, player, 1000, **options)
    spread = float((result.games.results.view(-1, 2).mean(1) / 2).std())
    low, high = result.interval
    assert result.distinct_games < 500
    assert (high - low) / 2 == pytest.approx(1.96 * spread / 500**0.5, abs=0.005)


def test_replays_of_one_pair_do_not_narrow_a_ratings_error():
    def error(games):
        found = tournament({"a": leftmost, "b": rightmost}, games, env_id="c4-dominant")
        return found.ratings[0]["fit_sigma"]

    assert error(200) == pytest.approx(error(2))


@pytest.fixture(scope="module")
def race():
    return runpy.run_path(str(FIXTURES / "v3" / "own_game.py"))["Race"]


class NoCentreStart(BaseWrapper):
    """Connect Four in which the first move may not be in the centre."""

    def __init__(self):
        super().__init__(make_aec_env())

    def reset(self, seed=None, options=None):
        super().reset(seed, options)
        self.infos[self.agent_selection]["action_mask"][3] = 0


@pytest.mark.slow
def test_own_game_has_no_openings_unless_they_are_asked_for(race):
    for game in (race, NoCentreStart):
        plain = match(leftmost, leftmost, 8, env_id=game)
        assert (plain.distinct_games, plain.to_json()["opening_moves"]) == (1, 0)
        assert "no random moves" in str(plain)
    asked = match(leftmost, leftmost, 8, env_id=race, opening_moves=2)
    assert (asked.games.opening_lengths == 2).all() and asked.to_json()["opening_moves"] == 2


def test_ratings_in_an_own_game_have_no_openings_and_networks_sample(race):
    first_moves = []

    def watcher(turn):
        first_moves.append(int((turn.moves >= 0).sum(1).min()))
        return leftmost(turn)

    archive = Archive(race)
    archive.add("watcher", watcher)
    archive.add("network", Agent(race, "mlp-small"))
    [tally] = archive.play([("network", "watcher")], 100, seed=0)
    assert first_moves[0] == 0
    assert tally.wins % 50  # its top moves would win all of a seat's games, or none


@pytest.mark.parametrize(("game", "moves"), [("c4", 4), ("tic_tac_toe", 2), ("kuhn_poker", 0)])
def test_match_names_its_openings(c4ppo, game, moves):
    line = "match", "random", "random", "--games", 2, "--env-id", game
    assert c4ppo(*line, "--json").json["opening_moves"] == moves
    assert f"started with {moves or 'no'} random moves" in c4ppo(*line).out


def test_finished_games_are_not_observed(monkeypatch):
    views, views_of = [], OpenSpielGame.views_of
    match("random", "random", 2, env_id="phantom_ttt")  # the first use of a game tries it out
    monkeypatch.setattr(OpenSpielGame, "views_of", lambda *a: views.extend(a[1]) or views_of(*a))
    result = match("random", "random", 20, env_id="phantom_ttt")
    assert len(views) == (result.games.moves >= 0).sum()


def test_a_win_that_always_repeats_is_a_tight_lower_bound():
    def blocks_once(turn):
        return torch.where((turn.moves == 0).sum(1) == 2, 0, 6)

    result = match(blocks_once, leftmost, 400, opening_moves=0)
    assert result.distinct_games == 2 and result.lower_bound > 0.95


def test_with_chance_no_count_of_distinct_games_is_claimed():
    assert "distinct" not in str(match("random", "random", 200, env_id="kuhn_poker"))
