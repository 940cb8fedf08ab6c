from pathlib import Path

import pytest
from PIL import Image

from c4ppo import make_env, match, train
from c4ppo.evaluation.files.records import read_record
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.pictures import draw_board
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import STANDARD
from tests.helpers import DRAWN_GAME, tiny


def test_position_agrees_with_the_batched_rules():
    games = match("random", "greedy", 300).games
    for index, moves in enumerate(games.moves):
        position = Position.of(STANDARD, moves[moves >= 0].tolist())
        result = {None: 0, index % 2: 1}.get(position.winner, -1)
        assert position.over and result == games.results[index]
    assert Position.of(STANDARD, read_moves(STANDARD, DRAWN_GAME)).winner is None


def test_every_stone_of_a_line_of_five_is_marked():
    assert Position.of(STANDARD, read_moves(STANDARD, "112244553")).winning_cells == {
        (c, 0) for c in range(5)
    }


def test_stones_are_drawn_from_the_bottom_left_in_their_colours():
    image = draw_board(Position(STANDARD, (0, 0, 6)))
    up_the_left = [image.getpixel((32, image.height - 32 - 48 * row)) for row in range(3)]
    assert up_the_left == [(220, 38, 38), (250, 204, 21), (241, 245, 249)]


def test_boards_draw_themselves_in_a_notebook():
    assert make_env(num_envs=100)._repr_html_().count("<img") == 4
    assert make_env("tic_tac_toe")._repr_html_() is None


def test_recorded_game_is_saved_with_a_frame_for_each_move(c4ppo):
    c4ppo("match", "greedy", "random", "--games", 4, "--record", "games")
    assert c4ppo("replay", "games", "--game", 3, "--json").json == {"files": ["game.gif"]}
    assert c4ppo("replay", "games", "--game", 3).status == 0
    assert Image.open("game.gif").n_frames == 1 + len(read_record(Path("games"))[2].moves)
    assert "no game 5" in c4ppo("replay", "games", "--game", 5).refusal
    assert "not c4ppo's animation" in c4ppo("replay", "44", "--out", "games").refusal


@pytest.mark.parametrize(("moves", "cause"), [("1111111", "1 is full"), ("12121212", "over")])
def test_impossible_game_is_refused(c4ppo, moves, cause):
    assert cause in c4ppo("replay", moves).refusal


@pytest.mark.slow
def test_capture_video_saves_a_whole_game():
    run = train(tiny(capture_video=True, total_timesteps=128))
    assert Image.open(run / "game.gif").n_frames > 7
