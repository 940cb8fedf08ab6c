import json
import re
import socket
from threading import Thread

import pytest
import torch
import uvicorn
from playwright.sync_api import expect

from c4ppo import Agent, load_player, make_env, match
from c4ppo.apps.web import server
from c4ppo.apps.web.opponents import GENTLE_SLIPS, Strength, at_strength
from c4ppo.games.connect.game import CONNECT_FOUR
from tests.helpers import DRAWN_GAME, WITHOUT_PAUSES, episode, leftmost, rightmost

expect.set_options(timeout=60_000)


class Site:
    """A server that can be stopped, and started again on the same port."""

    def __init__(self, players=None):
        self.port = 0
        self.start(players)

    def start(self, players=None):
        weak = load_player(Agent(make_env(), "mlp"))
        players = players or {
            "rightmost": rightmost,
            "2 weak": weak,
            "minimax:2": load_player("minimax:2"),
        }
        app = server.make_app(CONNECT_FOUR, players, 0, "127.0.0.1", torch.Generator())
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port, self.server = (
            listener.getsockname()[1],
            uvicorn.Server(uvicorn.Config(app, log_config=None)),
        )
        self.thread = Thread(target=self.server.run, args=([listener],))
        self.thread.start()

    def stop(self):
        self.server.should_exit = True
        self.thread.join()


@pytest.fixture(scope="module")
def site():
    yield (running := Site())
    running.stop()


@pytest.fixture
def visit(page, site):
    def go(address="", status="Your move"):
        page.goto(f"http://127.0.0.1:{site.port}/#{address}")
        expect(page.get_by_role("status")).to_have_text(status)

    return go


def shows(page, moves, status="Your move"):
    expect(page.locator("#moves")).to_have_text(moves and f"Moves: {moves}")
    expect(page.get_by_role("status")).to_have_text(status)
    expect(page.locator(".cell.seat-0, .cell.seat-1")).to_have_count(len(moves))


def test_game_and_settings_survive_a_reload_and_leaving_the_page(page, visit):
    visit()
    page.keyboard.press("4")
    shows(page, "47")
    page.select_option("#opponent", "1")
    page.select_option("#strength", "gentle")
    for come_back in (page.reload, lambda: (page.goto("data:,"), page.go_back())):
        come_back()
        shows(page, "47")
        assert (page.input_value("#opponent"), page.input_value("#strength")) == ("1", "gentle")


def test_game_goes_on_after_a_restart_and_shows_what_happens_meanwhile(page, visit, site):
    visit("moves=47")
    site.stop()
    try:
        page.keyboard.press("4")
        shows(page, "474", "The server does not answer. Trying again…")
        page.keyboard.press("u")
        shows(page, "47", "The server does not answer. Trying again…")
    finally:
        site.start()
    shows(page, "47")
    page.keyboard.press("3")
    shows(page, "4737")


def test_double_click_or_a_held_digit_is_one_stone(page, visit):
    visit()
    column = page.get_by_label("Column 4")
    column.dblclick()
    shows(page, "47")
    page.keyboard.down("3")
    shows(page, "4737")
    page.keyboard.down("3")
    page.keyboard.press("1")
    shows(page, "473717")


def test_a_click_after_the_reply_counts_however_soon_it_comes(page, visit):
    visit("moves=47")
    page.get_by_label("Column 4").dispatch_event("click", {"detail": 2})
    # At the very moment that the reply shows, the server has not yet told what is legal.
    page.evaluate("""new Promise(done => new MutationObserver((_, watcher) => {
        if (!moves.textContent.endsWith("4747")) return;
        watcher.disconnect(); document.querySelectorAll(".column")[2].click(); done();
    }).observe(moves, {childList: true}))""")
    shows(page, "474737")


@pytest.mark.parametrize("name", ["seat", "strength", "opponent"])
def test_keys_play_the_game_while_a_list_has_the_focus(page, visit, name):
    visit("moves=4&seat=second&strength=gentle&opponent=2 weak")
    for key in ("n", "2", "ArrowLeft"):
        page.press(f"#{name}", key)
        expect(page.get_by_role("status")).to_have_text("Your move")
    chosen = [page.input_value(f"#{name}") for name in ("seat", "strength", "opponent")]
    assert chosen == ["1", "gentle", "1"] and page.inner_text("#moves")[-2] == "2"


def test_page_names_the_player_of_a_server_that_was_started_again(page, visit, site):
    visit("moves=47&opponent=2 weak")
    expect(page.locator("#value")).to_contain_text(".")
    site.stop()
    try:
        page.keyboard.press("3")
        expect(page.get_by_role("status")).to_contain_text("does not answer")
        assert page.inner_text("#value") == "\N{EN DASH}"
        site.start({"leftmost": leftmost})
        shows(page, "4731")
        assert page.locator("#opponent option").all_inner_texts() == ["leftmost"]
        assert "2 weak is no longer offered" in page.inner_text("#notice")
    finally:
        site.stop()
        site.start()


def test_a_server_error_is_told_and_the_game_can_be_taken_back(page, visit):
    visit("moves=47")
    page.route("**/api/move*", lambda route: route.fulfill(status=500, body="Internal"), times=1)
    page.keyboard.press("3")
    shows(page, "473", "The server has failed.")
    page.keyboard.press("u")
    shows(page, "47")


def test_there_is_a_way_back_from_changing_sides(page, visit):
    visit("moves=47")
    page.select_option("#seat", "1")
    shows(page, "7")
    page.get_by_text("Back to the last game").click()
    shows(page, "47")
    assert page.input_value("#seat") == "0"


def test_hint_is_a_strong_players_and_a_full_column_says_so(page, visit):
    visit("moves=111111373747&opponent=2 weak")
    page.keyboard.press("h")
    expect(page.locator("#caption")).to_have_text("Hint: play 2")
    page.keyboard.press("1")
    expect(page.get_by_role("status")).to_contain_text("Column 1 is full")


def test_phone_in_landscape_shows_the_whole_board_and_no_policy_is_promised(page, visit):
    page.set_viewport_size({"width": 667, "height": 320})
    visit("moves=47&opponent=minimax:2")
    for part in ("#board", "#status", "#undo"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert "policy" not in page.inner_text("body")


def test_lost_game_is_reviewed_and_played_on_from_before_its_blunder(page, visit):
    visit("moves=474737")
    page.keyboard.press("1")
    shows(page, "47473717", "The agent wins.")
    page.get_by_text("Move 7, red: win → loss").click()
    expect(page.locator("#verdict")).to_contain_text("red played 1, a blunder")
    assert page.locator("#graph .blunder").count() == page.locator("#blunders button").count()
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".cell.seat-0, .cell.seat-1")).to_have_count(5)
    page.get_by_label("Step forward").click()
    page.get_by_text("Play on from here").click()
    shows(page, "474737")
    page.keyboard.press("7")
    shows(page, "47473777")


def test_pasted_episode_is_reviewed_and_other_text_is_refused_as_text(page, visit):
    visit()
    page.fill("#pasted", "<img src=x>")
    page.get_by_role("button", name="Review").click()
    expect(page.locator("#paste-fault")).to_contain_text("The text")
    page.fill("#pasted", json.dumps(episode("1212121"), indent=1))
    page.get_by_role("button", name="Review").click()
    shows(page, "1212121", "Red wins.")
    expect(page.locator("#judge")).to_have_text("Judged by the exact solver.")
    assert page.locator("#graph .area").count() == 7


def test_review_on_a_phone_keeps_the_board_in_sight_and_plays_the_green_column(page, visit):
    page.set_viewport_size({"width": 360, "height": 600})
    visit("moves=47473717", "The agent wins.")
    (blunder := page.get_by_text("Move 7, red: win → loss")).click()
    for part in (page.locator("#board"), blunder):
        expect(part).to_be_in_viewport(ratio=1)
    page.keyboard.press("u")
    expect(page.locator(".cell.seat-0, .cell.seat-1")).to_have_count(5)
    blunder.click()
    page.locator(".column.advised").click()
    shows(page, "47473777")
    page.go_back()
    expect(page.locator("#verdict")).to_contain_text("a blunder")
    page.get_by_text("Play on from here").click()
    shows(page, "474737")
    assert page.locator(".column.advised").get_attribute("aria-label").startswith("Column 7")


def test_second_player_is_told_that_it_was_lost_from_the_start(page, visit):
    visit("moves=4141414&seat=second", "The agent wins.")
    expect(page.locator("#verdict")).to_contain_text("lost from the start")
    page.get_by_text("Move 4, yellow: hastened the loss").click()
    expect(page.locator("#verdict")).to_contain_text("4 would have lasted")


def test_review_without_the_solver_says_so(page, visit, monkeypatch):
    monkeypatch.setattr("c4ppo.evaluation.review.has_solver", lambda _: False)
    visit("moves=1212121&pasted=1", "Red wins.")
    expect(page.locator("#judge")).to_have_text("Judged by search, which may be wrong.")
    expect(page.get_by_text("Move 6, yellow")).to_be_visible()


def test_in_the_dark_a_blunders_holes_show_and_a_draw_has_no_colour(page, visit):
    page.emulate_media(color_scheme="dark")
    visit("moves=47473717&ply=6", "Red to move")
    colour = "part => getComputedStyle(part).backgroundColor"
    column = page.locator(".column.blunder")
    assert column.evaluate(colour) != column.locator(".cell").last.evaluate(colour)
    visit(f"moves={DRAWN_GAME}", "It is a draw.")
    assert page.get_attribute("#status", "class") == ""


def test_a_paste_error_ends_with_its_game(page, visit):
    visit()
    page.fill("#pasted", "?")
    page.get_by_role("button", name="Review").click()
    expect(page.locator("#paste-fault")).not_to_be_empty()
    page.get_by_text("New game").click()
    expect(page.locator("#paste-fault")).to_be_empty()


def test_game_is_typed_over_lines_and_the_notes_on_it_are_in_sight_on_a_phone(page, visit):
    page.set_viewport_size({"width": 360, "height": 600})
    visit()
    page.focus("#pasted")
    page.keyboard.type("My game\n1212\n12o")
    assert page.input_value("#pasted") == "My game\n1212\n12o"
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("line 3, character 3")).to_be_in_viewport(ratio=1)
    shows(page, "")
    page.keyboard.press("Backspace")
    page.keyboard.type("1")
    page.get_by_role("button", name="Review").click()
    shows(page, "1212121", "Red wins.")
    expect(page.get_by_text("'My game' is skipped")).to_be_in_viewport(ratio=1)
    page.keyboard.press("n")
    expect(page.locator("#notice")).to_be_hidden()


def test_forfeited_episode_names_its_winner_also_after_a_reload(page, visit):
    content = episode("4453")
    content["steps"].append([{"action": None, "status": "ERROR"}, {"action": 0, "status": "DONE"}])
    visit()
    page.fill("#pasted", json.dumps(content))
    page.get_by_role("button", name="Review").click()
    shows(page, "4453", "Yellow wins by forfeit.")
    page.reload()
    shows(page, "4453", "Yellow wins by forfeit.")
    page.get_by_text("Play on from here").click()
    shows(page, "4453")


def test_slip_in_the_address_is_not_dropped(visit):
    visit("moves=44o3", "This is not a game.")


def test_a_server_that_fails_or_hangs_leaves_a_way_forward(page, visit, site):
    page.add_init_script(WITHOUT_PAUSES)
    page.route("**/api/setup*", lambda route: route.fulfill(status=500, body="Internal"), times=1)
    visit(status="The server has failed.")
    page.get_by_text("Try again").click()
    shows(page, "")
    with page.expect_request("**/api/move*"):
        page.route("**/api/move*", lambda route: None, times=1)
        page.keyboard.press("4")
    page.evaluate("giveUp()")
    expect(page.get_by_role("alert")).to_contain_text("taking too long")
    page.get_by_text("Try again").click()
    shows(page, "47")
    expect(page.get_by_text("Try again")).to_be_hidden()


def test_in_a_review_enter_and_a_double_click_play_one_green_stone(page, visit):
    for press in (lambda: page.keyboard.press("Enter"), page.locator(".advised").dblclick):
        page.goto("data:,")
        visit("moves=1212121", "You win!")
        expect(page.locator("#graph .area")).to_have_count(7)
        page.get_by_label("Column 6").focus()
        for _ in range(2):
            page.keyboard.press("ArrowLeft")
        expect(page.locator(".advised")).to_have_attribute("aria-label", re.compile("Column 1"))
        expect(page.locator("#review-keys")).to_be_visible()
        expect(page.locator("#keys")).to_be_hidden()
        press()
        page.wait_for_timeout(1200)  # for which an early move would be kept
        shows(page, "121211")


def test_on_a_phone_a_new_game_shows_the_board_which_no_status_moves(page, visit):
    page.set_viewport_size({"width": 320, "height": 480})
    visit("moves=111111")
    top = page.locator("#board").bounding_box()["y"]
    page.keyboard.press("1")
    expect(page.get_by_role("status")).to_contain_text("Column 1 is full")
    assert page.locator("#board").bounding_box()["y"] == top
    page.locator("#seat").scroll_into_view_if_needed()
    page.click("#new")
    expect(page.locator("#board")).to_be_in_viewport(ratio=1)


def test_gentle_bars_are_the_chances_by_which_it_chose(page, request):
    sure = Site({"pretrained": load_player("pretrained")})  # its own policy has bars of 0%
    request.addfinalizer(sure.stop)
    page.goto(f"http://127.0.0.1:{sure.port}/")
    shows(page, "")
    page.select_option("#strength", "gentle")
    page.keyboard.press("1")
    expect(page.locator("#caption")).to_have_text("The agent's policy for its last move")
    bars = [int(bar[:-1]) for bar in page.locator("#policy div").all_inner_texts()]
    assert min(bars) == round(100 * GENTLE_SLIPS / 7)


@pytest.mark.slow
def test_a_casual_player_wins_about_half_against_gentle():
    gentle = at_strength(load_player("pretrained"), Strength.GENTLE)
    assert 0.4 < match("greedy", gentle, 1000, opening_moves=0).score < 0.6
