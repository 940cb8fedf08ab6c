import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from c4ppo import evaluate
from c4ppo.evaluation.files.position_files import read_positions
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.reach import moves_that_reach
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.game import write_moves
from c4ppo.support.errors import InputError
from tests.helpers import episode, leftmost

SCORES = [-5, -5, -2, -3, -4, -2, -2]
BOARD = json.dumps({"board": [0] * 31 + [2] + [0] * 5 + [2, 1, 1, 0, 0], "move score": SCORES})
UCI = ",".join([*"b" * 12, *"oxobbb", *"xoxobb", *"xbbbbb", *"b" * 12, "loss"])


def read(text):
    Path("file").write_text(text, newline="")
    return read_positions(Path("file"))


def written(positions):
    return [write_moves(moves, 7) for moves in positions.moves.tolist()]


@pytest.mark.parametrize(
    "form", ["{0}\n{0}", "\ufeff{0}\r\n\r\n{0}\r\n", "[{0},\n {0}]", "# a\n{0}{0}"]
)
def test_kaggles_validation_lines_have_their_position_and_scores(form):
    positions = read(form.format(BOARD))
    assert (written(positions), positions.scores) == (["4453"] * 2, [tuple(SCORES)] * 2)


@pytest.mark.parametrize(
    "text",
    [
        UCI,
        UCI.upper(),
        UCI.replace(",", "; "),
        ",".join(f"a{n}" for n in range(43)) + f"\r\n0,{UCI}",
    ],
)
def test_uci_row_has_its_position_and_outcome(text):
    positions = read(text)
    assert (written(positions), positions.claims[0][0]) == (["44534433"], -1)


def test_letters_are_three_positions():
    assert written(read("ddec\nddcc\n4453\n")) == ["4453", "4433", "4453"]


def test_games_give_each_position_in_which_a_move_was_to_be_made(c4ppo):
    assert written(read(json.dumps(episode("1212121"), indent=2))) == [
        "121212"[:n] for n in range(7)
    ]
    c4ppo("match", "random", "random", "--games", 2, "--record", "games.jsonl")
    games = [json.loads(line)["moves"] for line in Path("games.jsonl").read_text().splitlines()]
    expected = [game[:n] for game in games for n in range(len(game))]
    assert written(read_positions(Path("games.jsonl"))) == expected


@given(st.lists(st.integers(0, 6), max_size=60))
def test_any_unfinished_board_is_reached_again(wishes):
    position = Position(STANDARD)
    for column in wishes:
        if column in position.legal and not position.after(column).over:
            position = position.after(column)
    assert (
        Position.of(STANDARD, moves_that_reach(STANDARD, position.stones)).marks == position.marks
    )


@pytest.mark.parametrize(
    ("stones", "cause"),
    [
        ({28: 1}, "floats in column 1"),
        ({35: 1, 36: 1}, "has 2 stones, and the second 0"),
        ({35: 2, 28: 1}, "played in turn"),
        (dict(enumerate(Position.of(STANDARD, read_moves(STANDARD, "1212121")).marks)), "is over"),
        ({35: 3}, "board.35"),
    ],
)
def test_board_that_no_game_reaches_is_refused_with_its_line(stones, cause):
    line = json.dumps({"board": [stones.get(cell, 0) for cell in range(42)]})
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read(f"{BOARD}\n\n{line}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"v{UCI[1:]}\n{UCI}", "line 1: a row must have 42"),
        (f"{UCI}\n{UCI[2:]}", "line 2: a row must have 42"),
        (f"{UCI}\n{UCI.replace('b', 'x', 2)}", "line 2: no game reaches"),
        (f"{BOARD}\n{BOARD[:-9]}", "line 2: no whole JSON"),
        ('{"hello": 1}', "not a Kaggle episode"),
        (json.dumps(episode("44") | {"configuration": {"inarow": 5}}), "c5-6x7, not of c4"),
        (json.dumps(episode("44")).replace('"action": 3', '"action": 2'), "its board at step 1"),
    ],
)
def test_damaged_file_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_good_moves_keep_the_outcome_and_perfect_ones_have_the_best_score():
    Path("p").write_text(
        "11 3 3 0 0 0 0 0\n22 1 5 0 0 0 0 0\n33 -2 -1 -3 -3 -3 -3 -3\n77 0 1 0 0 0 0 0"
    )
    result = evaluate(leftmost, "p")
    assert (result.good_moves, result.perfect_moves) == (0.75, 0.25)
