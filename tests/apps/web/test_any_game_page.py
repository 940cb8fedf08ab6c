"""The page of any game but Connect Four, in a browser."""

import socket
from contextlib import contextmanager
from threading import Thread

import pytest
import uvicorn
from playwright.sync_api import expect

from c4ppo import Agent, load_player
from c4ppo.apps.web import server
from c4ppo.envs.make import game_of
from c4ppo.support.seeding import seeded
from tests.games.board.games import Breakthrough, TicTacToe
from tests.helpers import leftmost

expect.set_options(timeout=60_000)
pytestmark = pytest.mark.slow


@contextmanager
def playing(page, game, opponent, seat=0):
    app = server.make_app(game_of(game), {"": load_player(opponent)}, seat, "127.0.0.1", seeded(0))
    running = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := Thread(target=running.run, args=([listener],))).start()
        try:
            page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/")
            expect(page.get_by_role("status")).to_have_text("Your move")
            yield
        finally:
            running.should_exit = True
            thread.join()


def test_a_board_game_is_clicked_shaded_hinted_undone_and_kept_over_a_reload(page):
    with playing(page, TicTacToe, Agent(TicTacToe)):
        page.get_by_label("b2: empty").dblclick()
        expect(page.locator(".piece")).to_have_count(2)
        expect(page.locator(".square[aria-disabled=false]")).to_have_count(7)
        expect(page.locator(".last .seat-1")).to_have_count(1)
        assert "%" in page.get_attribute(".last", "title")
        page.reload()
        expect(page.locator(".piece")).to_have_count(2)
        page.click("#hint")
        expect(page.locator(".square.advised[aria-disabled=false]")).to_have_count(1)
        page.click("#undo")
        expect(page.locator(".piece")).to_have_count(0)


def test_moves_that_are_no_cells_are_buttons_and_symbols_stay_text(page):
    game = type("Marked", (Breakthrough,), {"symbols": {1: "<b>", 2: "♙"}})
    with playing(page, game, leftmost):
        expect(page.locator(".piece.seat-0").first).to_have_text("<b>")
        page.get_by_role("button", name="a5a4").click()
        expect(page.locator(".last")).to_have_count(2)
    with playing(page, "go(board_size=5)", leftmost):
        expect(page.locator("#choices button")).to_have_text(["B PASS"])


def test_hex_fits_a_phone_and_a_failure_leaves_a_way_forward(page):
    page.set_viewport_size({"width": 340, "height": 600})
    with playing(page, "hex(board_size=7)", leftmost):
        expect(page.locator("#cells")).to_be_in_viewport(ratio=1)
        first, below = (page.locator(".square").nth(n).bounding_box() for n in (0, 7))
        assert below["x"] - first["x"] == pytest.approx(first["width"] / 2, abs=1)
        page.route("**/api/move*", lambda route: route.fulfill(status=500, body=""), times=1)
        page.locator(".square").last.click()
        page.get_by_text("Try again").click()
        expect(page.get_by_role("status")).to_have_text("Your move")


def test_a_card_game_tells_its_public_moves(page):
    with playing(page, "kuhn_poker", leftmost, seat=1):
        expect(page.locator("#events")).to_contain_text("The agent plays Pass.")
        assert page.inner_text("#events").count("Deal") == 1
