import io
import sys

import pexpect
import pytest

from c4ppo import load_player
from c4ppo.agents.weights_files import _PRETRAINED_FILE
from c4ppo.evaluation.mistakes import assess
from c4ppo.games.connect.game import CONNECT_FOUR
from tests.helpers import COMMAND


@pytest.fixture
def play(c4ppo, monkeypatch):
    def run(keys, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{key}\n" for key in keys)))
        return c4ppo("play", "--json", *arguments)

    return run


def test_pretrained_agent_is_small_and_strong():
    assert _PRETRAINED_FILE.stat().st_size <= 5_000_000
    judged = assess(load_player("pretrained"), CONNECT_FOUR.extras.scored_positions())
    assert judged.mistake_rate < 0.03 and max(judged.missed_wins, judged.allowed_wins) <= 0.005


@pytest.mark.slow
def test_whole_game_in_a_terminal_is_coloured_and_marks_the_winning_line():
    with pexpect.spawn(COMMAND[0], [*COMMAND[1:], "play"], encoding="utf-8", timeout=120) as game:
        keys = iter("1234567" * 21)
        while game.expect([r"Your move \(", "You lose."]) == 0:
            game.sendline(next(keys))
        assert game.before.count("\x1b[1;33m[O]") >= 4
        game.expect(pexpect.EOF)
    assert game.exitstatus == 0


def test_wrong_keys_ask_again_and_undo_takes_back_both_moves(play):
    outcome = play(["u", "", "8", "44", "\x1b[A", " 1 ", "2", "U"])
    assert outcome.json["result"] is None and len(outcome.json["moves"]) == 2
    assert outcome.json["moves"][0] == "1"
    assert outcome.err.count("is not a legal move") == 4 and "no move of yours" in outcome.err
    assert "\x1b" not in outcome.err


def test_second_seat_and_hints_that_beat_a_weak_player(play):
    assert play("uq", "--seat", "second").json["moves"] == "4"
    keys = ""
    while (outcome := play(keys + "h", "random", "--seed", 1)).json["result"] is None:
        keys += outcome.err.partition("Hint: play ")[2][0]
    assert outcome.json["result"] == 1 and "You win!" in outcome.err


def test_ctrl_c_leaves_cleanly(c4ppo, monkeypatch):
    def interrupt(prompt):
        raise KeyboardInterrupt

    monkeypatch.setattr("builtins.input", interrupt)
    outcome = c4ppo("play", "random")
    assert (outcome.status, outcome.err) == (0, "") and "Bye" in outcome.out
