import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from c4ppo import analyze
from c4ppo.evaluation.files.games import read_game
from c4ppo.games.connect.rules import STANDARD, Rules
from c4ppo.support.errors import InputError

GAME = "4444323356532363"
ARENA = {"name": "open_spiel_connect_four", "info": {"actionHistory": list("3342")}, "steps": []}


def reviewed(c4ppo, text, *flags):
    Path("game.txt").write_text(text, "utf-8", newline="")
    outcome = c4ppo("review", "game.txt", "--json", *flags)
    return outcome.json["game"], outcome.err


@pytest.mark.parametrize(
    ("text", "moves"),
    [
        ("44443233\r\n56532363", GAME),
        ("\n".join(GAME), GAME),
        ("444432335653236 3", GAME),
        ("4444 3233 5653 2363", GAME),
        ("44 4 4 3 2 3 3 5", GAME[:9]),
        ("[4,4,5,3]", "4453"),
        ("'4-4-5-3'  # my opening", "4453"),
        ("The game: 4;4;5;3", "4453"),
        ("# 44\nDDEC", "4453"),
        ("1. d1 d2 2. e1 c1", "4453"),
        ("1) 4 4 2) 5 3", "4453"),
        ("(4, 4, 5, 1)", "4451"),
        ("[4, 4,\n 5, 3]", "4453"),
        ("My best game\n4453", "4453"),
        ("14\n24", "1424"),
        ("1\n2\n3", "123"),
        ("1.4 4\n2.5 3", "4453"),
        ("1. d1\n2. d2\n3. e1", "445"),
        ("https://example.org/en/?pos=4453", "4453"),
        ("http://127.0.0.1:8000/#moves=4453&seat=first&ply=2", "4453"),
        (json.dumps(ARENA), "4453"),
    ],
)
def test_game_is_read_as_it_was_meant(text, moves):
    assert str(read_game(STANDARD, text, "the text").position) == moves


@pytest.mark.parametrize("text", ["4-4-5", "d1 d2 e1", "1. 4 4 2. 5", "x.org/?pos=445"])
def test_analyze_and_review_read_the_same_moves(c4ppo, text):
    assert analyze("random", text, solve=False).moves == "445"
    assert c4ppo("review", *text.split(), "--json").json["game"] == "445"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("4444#3233", "line 1, character 5: '#'"),
        ("4444 # 3233", "character 6: '#'"),
        ("4444\n#3233", "line 2, character 1: '#'"),
        ("4444&3233", "character 5: '&'"),
        ("x.org/#moves=44&43&seat=first", "character 16: '&'"),
        ("r 4444323", "character 1: 'r' is not a column"),
        ("r4444323", "character 1: 'r44' is not a column"),
        ("red 4444323\n44", "character 1: 'r' is not a column"),
        ("d 4453", "character 3: the game began with 'd'"),
        ("4453 -2", "character 6: '-'"),
        ("1. d1 d1", "character 7: .* lands on d2"),
        ("1. d1 d2 4. e1", "character 10: '4.' does not fit"),
        ("4,4,3.5,3", "character 5: '3.' does not fit"),
        ("1. 4 4 5 3", "character 8: '5' does not fit"),
        ("1. 4 2. 4 5 3. 3", "character 11: '5' does not fit"),
        ("1. 4 4 2.", "character 8: '2.' does not fit"),
        ("43443\n45o14", "line 2, character 3: 'o14' is not a column"),
        ("44rt\n5321", "line 1, character 3: 'r' is not a column"),
        ("ddxc\nddec", "line 1, character 3: 'x' is not a column"),
        ("Round 4\n4453", "line 1, character 1: .* on a line of their own after a #"),
        ("then d\nd1", "line 1, character 1: 't'"),
        ("4453\nthe end", "line 2, character 1: 't'"),
        ("4444\n4444", "line 2, character 3: column 4 is full"),
        ("1 4\n2 4\n3 5\n4 3", "line 1: the lines begin with 1, 2"),
        ("ply,move\n1,4\n2,4", "line 2: the lines begin with 1, 2"),
        (f"4453\n{json.dumps(ARENA)}", "line 1: '4453' is not JSON"),
        ("[[4,4],[5,3]]", "character 1: '.' is not"),
        ("3 3 0", "0-based, add 1 to each move: 441"),
        ("4" * 500_000, "over 2,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_refused_with_its_place(text, fault):
    for is_file in (False, True):
        with pytest.raises(InputError, match=fault):
            read_game(STANDARD, text, "the text", is_file=is_file)


def test_file_that_may_be_one_game_or_several_is_refused_until_a_game_is_chosen(c4ppo):
    assert reviewed(c4ppo, "4453\n4455", "--game", 1)[0] == "4453"
    assert "may be one game or several" in c4ppo("review", "game.txt").refusal


def test_slip_in_a_line_that_was_not_chosen_is_refused_too():
    with pytest.raises(InputError, match="line 2, character 3"):
        read_game(STANDARD, "43443\n45o14", "the text", 1)


def test_file_of_several_lines_says_how_it_was_read(c4ppo):
    game, notes = reviewed(c4ppo, "1212121\n4455")
    assert game == "1212121" and "game 1 of 2" in notes
    game, notes = reviewed(c4ppo, "\ufeffMy game\r\n44443233\r\n56532363")
    assert game == GAME and "'My game' is skipped" in notes
    assert reviewed(c4ppo, "44443233\n56532363", "--game", 2)[0] == "56532363"
    assert reviewed(c4ppo, GAME)[1] == ""


def test_wide_board_has_moves_of_two_digits():
    for text in ("10 3 12", "/#moves=10+3+12&seat=first", "j1 c1 l1"):
        assert read_game(Rules(4, 12, 4), text, "").position.moves == (9, 2, 11)


def test_arena_episode_knows_its_board_and_its_forfeit():
    size = {"configuration": {"openSpielGameParameters": {"rows": 5, "x_in_row": 3}}}
    game = read_game(STANDARD, json.dumps(ARENA | size | {"rewards": [-1, 1]}), "")
    assert (game.position.rules, game.is_forfeited) == (Rules(5, 7, 3), True)


@given(st.text("1234567 ,;[]-#&rt\n", max_size=12))
def test_no_digit_outside_a_comment_is_ever_dropped(text):
    try:
        game = read_game(STANDARD, text, "")
    except InputError:
        return
    if "#" not in text:
        assert str(game.position) == "".join(filter(str.isdigit, text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1-4, 2-1, 3-6, 4-1, 5-5, 6-3, 7-7", "may count the groups"),
        ("1 4; 2 1; 3 6", "may count the groups"),
        ("1-4-4 2-5-3", "may count the groups"),
        ("1 44 2 53", "may count the groups"),
        ("4344345424 0-1", "character 12: '0-1' is a result"),
        ("4453 1/2-1/2", "is a result"),
        ("4344345424.", "character 11: '.' may be a full stop"),
        ("4 4 5 3.", "may be a full stop"),
    ],
)
def test_text_with_two_readings_or_with_more_than_moves_is_refused_for_that(text, cause):
    with pytest.raises(InputError, match=cause):
        read_game(STANDARD, text, "the game")


@pytest.mark.parametrize("text", ["1 4 2 4 3 4", "1-4-2-1-3-6", "14, 21, 36", "1-4, 3-1, 2-6"])
def test_moves_that_only_happen_to_count_up_are_read(text):
    assert len(read_game(STANDARD, text, "the game").position.moves) == 6


@pytest.mark.parametrize("text", ["4344 # mistake 345424", "4344\n# mistake 345424"])
def test_a_comment_is_said_to_be_left_out(text):
    game = read_game(STANDARD, text, "the game")
    assert game.remarks == ["The comment '# mistake 345424' is not read as moves."]
