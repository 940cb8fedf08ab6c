import json
from pathlib import Path

import pytest

from c4ppo.evaluation import review as review_module
from c4ppo.games.connect.exact import solve
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.rules import STANDARD
from tests.helpers import DRAWN_GAME, episode


def test_solver_marks_exactly_the_moves_that_worsen_the_outcome(c4ppo):
    found, game = c4ppo("review", DRAWN_GAME, "--json").json, read_moves(STANDARD, DRAWN_GAME)
    assert (found["judge"], found["result"], len(found["moves"])) == ("solver", 0, 42)
    for ply, move in enumerate(found["moves"]):
        scores = solve(STANDARD, game[:ply])
        best, played = (max(-1, min(1, score)) for score in (max(scores), scores[game[ply]]))
        assert (move["ply"], move["played"]) == (ply + 1, game[ply] + 1)
        assert (scores[move["best"] - 1], move["mistake"]) == (max(scores), played < best)
        assert move["evaluation"] == played * (-1) ** ply
    assert {move["verdict"] for move in found["moves"]} == {"best", "good", "blunder"}


def test_without_the_solver_search_finds_the_blunder_and_says_that_it_judged(c4ppo, monkeypatch):
    monkeypatch.setattr(review_module, "has_solver", lambda rules: False)
    found = c4ppo("review", "1212121", "--json").json
    *_, blunder, last = found["moves"]
    assert (found["judge"], blunder["mistake"], blunder["best"]) == ("search", True, 1)
    assert (last["mistake"], last["best"], last["evaluation"]) == (False, 1, 1)
    assert "Search has judged" in c4ppo("review", "44").out


def test_moves_letters_an_episode_and_a_record_give_one_review(c4ppo):
    Path("episode.json").write_text(json.dumps(episode("1212121")))
    Path("moves.txt").write_text("44\n1 2 1 2 1 2 1\n")
    record = {"format_version": 1, "game": "c4", "dominant_sequence": "", "pair": 0, "seat_of_a": 0}
    record |= {"players": ["a", "b"], "opening_length": 0, "probabilities": [], "result": 1}
    lines = (json.dumps(record | {"moves": moves}) for moves in ("44", "1212121"))
    Path("games.jsonl").write_text("\n".join(lines))
    expected = c4ppo("review", "1212121").out
    assert "X won. The outcome last changed at move 6: O played 2, where 1 would have" in expected
    for source in ("abababa", "episode.json", "games.jsonl --game 2", "moves.txt --game 2"):
        assert c4ppo("review", *source.split()).out == expected
        assert c4ppo("replay", *source.split()).status == 0


def test_episode_ends_where_a_bot_forfeited(c4ppo):
    content = episode("445")
    content["steps"].append([{"action": 0, "status": "DONE"}, {"action": None, "status": "ERROR"}])
    Path("episode.json").write_text(json.dumps(content))
    found = c4ppo("review", "episode.json", "--json").json
    assert (found["game"], found["result"], found["forfeited"]) == ("445", 1, True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* forfeits ")
def test_record_with_forfeits_is_reviewed_and_estimated(c4ppo):
    Path("bot.py").write_text("def act(obs):\n    return obs.board.index(0) if obs.step < 6 else 9")
    c4ppo("match", "random", "kaggle:bot.py", "--games", 8, "--opening-moves", 0, "--record", "r")
    assert "X won, since O forfeited" in c4ppo("review", "r").out
    found = c4ppo("estimate", "random", "--games", "r", "--json").json
    assert found["logged_value"] == 1 == pytest.approx(found["estimates"]["is"]["value"])
    Path("r").write_text(Path("r").read_text().replace("kaggle:bot.py", "greedy"))
    assert "does not end as it says" in c4ppo("estimate", "random", "--games", "r").refusal


def test_search_takes_over_where_another_board_is_too_early_to_solve(c4ppo, monkeypatch):
    monkeypatch.setattr(review_module, "_SOLVER_NODES", 2000)
    monkeypatch.setattr(review_module, "SIMULATIONS", 50)
    found = c4ppo("review", "1212121", "--env-id", "c4-7x8", "--json").json
    assert (found["judge"], found["moves"][5]["mistake"]) == ("search", True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["4498"], "character 3: '9' is not"),
        (["1111111"], "column 1 is full"),
        (["12121211"], "is over"),
        ([""], "lines of moves"),
        (["absent.json"], "No such file"),
        (["one.txt", "--game", 2], "has 1 game, so"),
    ],
)
def test_bad_game_is_refused(c4ppo, arguments, cause):
    Path("one.txt").write_text("44")
    assert cause in c4ppo("review", *arguments).refusal


def test_a_game_that_was_lost_from_the_start_names_the_move_that_hastened_it(c4ppo):
    assert "For O it was lost from the start. Move 4 hastened" in c4ppo("review", "4141414").out
    found = c4ppo("review", "1212121", "--json").json
    assert (found["lost_from_the_start"], found["most_hastening_ply"]) == (False, None)
