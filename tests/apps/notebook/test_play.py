"""What Python answers to a notebook's pages. `tests/test_notebooks.py` has them in a browser."""

import json
import sys
from pathlib import Path

import pytest
import torch
from IPython.core.formatters import DisplayFormatter

from c4ppo import Agent, Lineup, play, review
from c4ppo.support.own_code import load_code
from tests.helpers import ROOT, episode, leftmost, opinionated


def ask(board, path):
    """The reply that the page would get."""
    replies = []
    board.send = replies.append
    board._handle_custom_msg({"id": 1, "path": path}, [])
    [reply] = replies
    return reply.get("answer") or reply["refusal"]


def shown(result, monkeypatch):
    """What a notebook is given for a result, and the widget among that."""
    widgets = []
    monkeypatch.setattr("ipywidgets.Widget._widget_construction_callback", widgets.append)
    formats, _ = DisplayFormatter().format(result)
    return formats, next((widget for widget in widgets if hasattr(widget, "page")), None)


def test_board_has_the_seat_and_the_weights_of_the_moment():
    agent = opinionated("c4-4x5", "mlp-small")
    board = play(agent, seat="second")
    assert ask(board, "setup").items() >= {"seat": 1, "rows": 4, "columns": 5}.items()
    before = ask(board, "position?moves=33")
    with torch.no_grad():
        for weight in agent.parameters():
            weight.neg_()
    assert ask(board, "position?moves=33") == before != ask(play(agent), "position?moves=33")


def test_board_asks_a_function_for_its_move_and_refuses_what_is_no_game():
    board = play(leftmost)
    assert ask(board, "move?moves=111111") == {"column": 2}
    assert "is full" in ask(board, "move?moves=1111111")
    assert ask(board, "move?moves=4o") == "this is not a game"


def test_error_in_a_users_player_reaches_the_page():
    def broken(turn):
        raise KeyError("my slip")

    assert "my slip" in ask(play(broken), "move?moves=4")
    assert "my slip" in ask(play(broken, "second", env_id="tic_tac_toe"), "view")


def stones(view):
    return "".join({None: ".", 0: "x", 1: "o"}[owner] for owner, _ in view["board"]["pieces"])


def test_other_game_has_its_board_and_moves_and_ignores_a_click_on_an_old_view():
    board = play(leftmost, env_id="tic_tac_toe")
    start = ask(board, "view")
    assert len(start["moves"]) == 9 and not start["can_undo"]
    view = ask(board, "move?action=4&version=0")
    assert (stones(view), view["events"]) == ("o...x....", ["The agent plays o(0,0)."])
    assert view["board"]["last"] == [0]
    assert "not a legal move" in ask(board, "move?action=4&version=1")
    assert ask(board, "undo?version=1") == start | {"version": 2}
    ask(board, "move?action=8&version=2")
    stale = ask(board, "move?action=5&version=1")  # of a game that is just as long
    assert stones(stale) == "o.......x" and "elsewhere" in stale["notice"]
    assert stones(ask(board, "new?seat=1")) == "x........"


@pytest.mark.parametrize(
    ("game", "has_board"),
    [
        ("othello", True),
        ("hex(board_size=4)", True),
        ("go(board_size=5)", True),
        ("gomoku(size=6)", True),
        ("breakthrough", False),
        ("phantom_ttt", False),
    ],
)
def test_openspiels_games_of_cells_get_a_board_with_the_movers_stone(game, has_board):
    board = play(leftmost, env_id=game)
    move = ask(board, "view")["moves"][-2]["action"]
    view = ask(board, f"move?action={move}&version=0")
    assert ("board" in view) == has_board
    assert not has_board or (stones(view).count("o") >= 1 and "x" in stones(view))


def test_the_agents_moves_are_told_when_the_person_may_know_them():
    def story(game, seat, *moves):
        view = ask(board := play(rightmost_action, seat, env_id=game, seed=0), "view")
        for move in moves:
            view = ask(board, f"move?action={move}&version={view['version']}")
        assert "Current player" not in view.get("text", "")
        return view["events"]

    def rightmost_action(turn):
        return turn.action_mask.shape[1] - 1 - turn.action_mask.flip(1).long().argmax(1)

    [dealt, bet] = story("kuhn_poker", "second")
    assert dealt.startswith("Chance plays Deal") and bet == "The agent plays Bet."
    assert story("matrix_rps", "second") == []
    assert story("matrix_rps", "second", 0) == ["The agent plays Scissors.", "You play Rock."]
    assert story("phantom_ttt", "first", 0, 1) == ["You play x(0,0).", "You play x(0,1)."]


def test_mixture_draws_a_member_for_each_new_game():
    def rightmost(turn):
        return 8 - turn.action_mask.flip(1).long().argmax(1)

    board, games = play(Lineup([leftmost, rightmost]), env_id="tic_tac_toe", seed=0), set()
    for _ in range(24):
        version = ask(board, "new?seat=1")["version"]
        games.add(stones(ask(board, f"move?action=4&version={version}")))
    assert games == {"xx..o....", "....o..xx"}


def test_card_game_shows_nothing_that_the_person_may_not_know():
    poker, seen = load_code(f"{ROOT}/examples/kuhn_poker.py:KuhnPoker"), set()
    for seed in range(24):
        view = ask(play(leftmost, "second", env_id=poker, seed=seed), "view")
        seen.add(json.dumps(view))
    assert len(seen) == 3  # one for each card of the person's, though there are six deals


def test_review_equals_the_commands_and_its_board_shows_that_very_review(c4ppo, monkeypatch):
    moves = "1212121"
    result = review(moves, judge="search")
    assert result.to_json() == c4ppo("review", moves, "--judge", "search", "--json").json
    formats, board = shown(result, monkeypatch)
    assert formats["text/plain"] == str(result) and "widget-view" in " ".join(formats)
    assert board.address == f"moves={moves}&pasted=1"
    assert ask(board, f"review?moves={moves}")["judge"] == "search"
    assert ask(board, "review?moves=12121")["judge"] == "solver"


def test_review_reads_a_file():
    Path("episode").write_text(json.dumps(episode("1212121")))
    assert review(Path("episode")).game == "1212121"


def test_without_the_extra_play_refuses_and_a_review_is_a_table(monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", None)
    with pytest.raises(ValueError, match=r"\[notebook\]"):
        play("random")
    with pytest.warns(UserWarning, match=r"\[notebook\]"):
        formats, _ = shown(review("1212121"), monkeypatch)
    assert set(formats) == {"text/plain", "text/html"} and "X won" in formats["text/html"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: play("random", "third"), "first or second"),
        (lambda: play("perfect", env_id="kuhn_poker"), "would see what kuhn_poker hides"),
        (lambda: play(Agent("c4-4x5", "mlp-small"), env_id="c4"), "c4-4x5"),
        (lambda: review([4, 4]), "as text"),
        (lambda: review("44", judge="me"), "solver or search"),
        (lambda: review("44", "random"), "needs a network"),
        (lambda: review("44", env_id="tic_tac_toe"), "Connect Four"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
