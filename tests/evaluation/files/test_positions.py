from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from c4ppo import evaluate, load_player, make_env
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.evaluation.files.position_files import read_positions
from c4ppo.evaluation.files.position_lines import rows_of_moves
from c4ppo.evaluation.mistakes import assess
from c4ppo.evaluation.solving import with_scores
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.game import write_moves
from c4ppo.support.errors import InputError
from tests.helpers import DRAWN_GAME, leftmost, scripted_agent


def read(text):
    Path("p.txt").write_bytes(text.encode())
    return read_positions(Path("p.txt"))


def written(positions):
    return [write_moves(moves, 7) for moves in positions.moves.tolist()]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* is skipped as a title")
@given(
    st.integers(0, 999),
    st.sampled_from(["", " ", ",", ", "]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n", "  # why\n"]),
    st.sampled_from(["", "\ufeff", "moves\n", "# 4444444\n", "Test set 1\n\nPosition,score\n"]),
    st.sampled_from(["", "\t-3", ";0"]),
)
def test_positions_read_the_same_however_they_are_saved(seed, gap, end, head, score):
    env = make_env(num_envs=5, seed=seed, opening_moves=40)
    games = ["4453", *(write_moves(moves, 7) or "4" for moves in env.moves.tolist())]
    assert written(read(head + "".join(gap.join(game) + score + end for game in games))) == games


@pytest.mark.filterwarnings("ignore:.* is skipped as a title")
@given(st.text(alphabet='12345678 ,;\t\n"#x-.aé\0', max_size=40))
def test_any_text_is_read_or_refused_with_its_file(text):
    try:
        assert len(read(text)) > 0
    except InputError as error:
        assert str(error).startswith("p.txt")


@pytest.mark.parametrize("separator", ["\t", ",", ";", " "])
def test_scores_and_sets_are_read_with_any_separator(separator):
    lines = ["set moves 1 2 3 4 5 6 7", "a 111111 X 1 0 -1 2 3 4", "b 4 1 1 1 1 1 1 1"]
    positions = read("\n".join(lines).replace(" ", separator))
    assert (positions.sets, written(positions)) == (["a", "b"], ["111111", "4"])
    assert positions.scores == [(-99, 1, 0, -1, 2, 3, 4), (1,) * 7]


def test_two_columns_are_moves_and_a_score_and_the_solver_adds_the_rest():
    positions = read("1,2,1,2,1,2 18\n4 -1\n4 1\n")
    assert written(positions) == ["121212", "4", "4"]
    assert with_scores(positions, lambda _: None).scores[0][0] == 18


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("4483", "'8' at move 3 of 4483 is not a column from 1 to 7"),
        ("3302", "0-based, add 1 to each move: 4413"),
        ("124444444", "column 4 is full at move 9 of 124444444"),
        ("12121213", "move 8 of 12121213 comes after the game has ended"),
        ("1212121", "the game is over"),
        (DRAWN_GAME, "the game is over"),
        ("44 53", "'53' is not a score"),
        ("4453 2,0", "2 may be a move, or part of a score with a decimal comma"),
        ("4453 1 2", "1 score or 7, not 2"),
        ("4453 x 1 1 1 1 1 1", "column 1 has room"),
        ("4444#3233", "'#' at move 5"),
        (",1", "the first field is empty"),
        ("four", "'f' at move 1"),
        ("1" * 2000, "longer than 1000"),
    ],
)
def test_bad_position_is_reported_with_its_line(line, cause):
    with pytest.raises(InputError, match=f"p.txt, line 4: .*{cause}"):
        read(f"moves\n\n4453\n{line}\n44\n")


def test_mistake_worsens_the_outcome_and_the_rate_is_the_mean_over_sets():
    positions = read(
        "a 4 1 5 0 0 0 0 0\n"  # a slower win is no mistake
        "a 3 0 5 0 0 0 0 0\n"
        "a 2 -9 -1 -1 -1 -1 -1 -1\n"  # nor is a faster loss
        "b 55 -1 0 0 0 0 0 0\n"
    )
    found = assess(leftmost, positions)
    assert found.by_set == pytest.approx({"a": 1 / 3, "b": 1})
    assert found.mistake_rate == pytest.approx(2 / 3)
    assert found.interval[0] < found.mistake_rate < found.interval[1]
    assert assess(load_player("random"), positions).by_set["b"] == pytest.approx(1 / 7)


def test_missed_wins_blocks_and_values_are_counted_where_they_are_tested():
    positions = with_scores(read("121212\n212121\n44556\n727261"), lambda _: None)
    found = assess(NetworkPlayer(scripted_agent("1" * 8, value=0.5)), positions)
    assert (found.missed_wins, found.missed_blocks) == (0.5, None)
    best = torch.tensor(positions.scores).amax(1).sign()
    assert found.value_accuracy == (best == 1).float().mean()
    assert found.value_error == (best - 0.5).square().mean()
    must_block = with_scores(read("14142\n41414"), lambda _: None)
    must_block.scores[1] = (-5, -5, -5, 0, -5, -5, -5)
    assert assess(leftmost, must_block).missed_blocks == 1


def test_allowing_a_four_counts_in_a_lost_position_too_unless_nothing_could_stop_it():
    # Block in column 4; block in column 1; two fours threaten; nothing threatens.
    positions = with_scores(read("41414\n14141\n44553\n4"), lambda _: None)
    positions.scores[:2] = [(-9, -9, -9, -5, -9, -9, -9), (-5, -9, -9, -9, -9, -9, -9)]
    found = assess(leftmost, positions)
    assert (found.allowed_wins, found.missed_blocks) == (0.5, None)


@pytest.mark.parametrize("moves", ["n/a", ""])
def test_broken_first_row_is_not_taken_for_a_heading(moves):
    with pytest.raises(InputError, match="line 1"):
        read(f"early,{moves},1,2,2,1,3,1,1\nearly,44,1,1,1,1,1,1,-1\n")


@pytest.mark.parametrize("row", ["NaN,-2", "#N/A,-2", "#DIV/0!,-2", "early,,-2", "rt44"])
def test_broken_row_under_the_heading_is_not_skipped(row):
    with pytest.raises(InputError, match="line 2"):
        read(f"moves,score\n{row}\n4453,-2\n")


def test_letter_case_does_not_split_a_set():
    assert read("Early 44 0\nEARLY 45 0").sets == ["Early", "Early"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "moves"),
    [
        ("early 445362\nlate 4453621\n44536211", "445362 4453621 44536211"),
        ("ddec\nDDCC\n4453", "4453 4433 4453"),
        ("ddec -2\nddcc 2\n7 2", "4453 4433 7"),
        ("4 4 5 3 1 2 1 2\n4453 -2", "44531212 4453"),
        (",moves,score\n0,4453,-2\n1,7,2", "4453 7"),
        ("id;position\n17;12\n4;7", "12 7"),
        ("1\tearly\t4453\n2\tlate\t7", "4453 7"),
        ("0 4453\n1 44", "4453 44"),
        ("1 2\n2 1\n3 0\n4 -1", "1 2 3 4"),
        ("3 4\n2 4", "34 24"),
        ("moves,score\n4,1\n3,2", "4 3"),
        ("moves,score\n1,4\n2,4", "1 2"),
        ("index,moves\n1,4\n2,4", "4 4"),
        (",4453\n,44", "4453 44"),
    ],
)
def test_every_row_is_read_rightly(text, moves):
    assert written(read(text)) == moves.split()


@pytest.mark.parametrize("mark", ["-1000", "-99", "-99.0"])
def test_solvers_marks_for_a_full_column_are_read(mark):
    assert read(f"444444 -1 0 1 {mark} 1 0 -1").scores == [(-1, 0, 1, -99, 1, 0, -1)]


@pytest.mark.parametrize(
    "title", ["Table 1", "early 4489", "hard ones", "positions 4489", "moves 4"]
)
def test_line_that_is_skipped_as_a_title_is_named(title):
    with pytest.warns(UserWarning, match=f"line 2: '{title}' is skipped"):
        assert written(read(f"\n{title}\n4453")) == ["4453"]


@pytest.mark.parametrize(
    "text",
    [
        "4453 -5 -5 -2 -3 -4 -2 -2\n4 4 5 3 1 2 1 2",
        "4453 -5 -5 -2 -3 -4 -2 -2\n4 1 2 1 2 1 2",
        "4453 -2\n4 4\n4 4 5",
        "4453\nddec 2",
    ],
)
def test_row_with_two_readings_is_refused(text):
    with pytest.raises(InputError, match=r"line 2: .* may "):
        read(text)


@pytest.mark.parametrize("text", ["1 4\n2 4\n3 5", "1 4 4 5 3\n2 4 4 5 5", "1,12\n2,13"])
def test_first_column_that_may_count_the_rows_or_be_moves_is_refused(text):
    with pytest.raises(InputError, match="line 1: the first column may count the rows"):
        read(text)


@pytest.mark.parametrize("scores", ["-2", "-5 -5 -2 -3 -4 -2 -2"])
def test_file_whose_scores_show_that_it_counts_from_zero_is_refused(scores):
    with pytest.raises(InputError, match=r"line 1: .* 4453, .* 0-based"):
        read(f"3342 {scores}")


def test_score_that_the_solver_contradicts_is_named():
    Path("claims.txt").write_text("7 2\n4453 5\n4453 -1")
    with pytest.warns(UserWarning, match="line 2: the file's score is 5, but the solver's is -2"):
        evaluate("random", "claims.txt")


def test_repeated_positions_do_not_narrow_the_interval():
    once, often = (assess(leftmost, read("47 1 0 0 0 0 0 0\n" * n)) for n in (1, 500))
    assert often.interval == pytest.approx(once.interval)


@pytest.mark.parametrize("heading", ["Index of positions", ",score"])
def test_moves_are_not_taken_for_an_index(heading):
    separator = "," if "," in heading else " "
    rows = rows_of_moves(STANDARD, f"{heading}\n4453{separator}2\n3344{separator}1\n", "file")
    assert [row.moves for row in rows] == [[3, 3, 4, 2], [2, 2, 3, 3]]
