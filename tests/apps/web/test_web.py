import json
import signal
import socket
import subprocess

import pytest
import torch
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from c4ppo import Archive, load_player
from c4ppo.apps.web import opponents, server
from c4ppo.games.connect.game import CONNECT_FOUR
from tests.helpers import COMMAND, turn_at


@pytest.fixture
def client():
    players = {name: load_player(name) for name in ("pretrained", "greedy")}
    app = server.make_app(CONNECT_FOUR, players, 0, "127.0.0.1", torch.Generator().manual_seed(0))
    return TestClient(app, base_url="http://localhost")


@pytest.fixture
def url(smoke_run):
    command = [*COMMAND, "play", smoke_run, "--web", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        yield json.loads(process.stdout.readline())["url"]
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_whole_game_in_a_browser_at_a_phones_width(url, page, smoke_run):
    def wait_for(stones):
        expect(page.locator(".cell.seat-0, .cell.seat-1")).to_have_count(stones, timeout=60_000)

    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(url)
    expect(page.get_by_role("status")).to_have_text("Your move", timeout=60_000)
    assert page.locator("#opponent option").count() == 1 + len(Archive.load(smoke_run).snapshots)
    page.get_by_label("Column 4").click()
    wait_for(2)
    expect(page.locator("#policy")).to_contain_text("%", timeout=60_000)
    assert "." in page.inner_text("#value")
    page.keyboard.press("u")
    wait_for(0)
    page.select_option("#strength", "strong")
    page.select_option("#seat", "1")
    wait_for(1)
    expect(page.get_by_role("status")).to_have_text("Your move", timeout=60_000)
    while page.inner_text("#status") == "Your move":
        before = page.inner_text("#moves")
        label = page.locator(".column[aria-disabled=false]").first.get_attribute("aria-label")
        page.keyboard.press(label.removeprefix("Column ")[0])
        expect(page.locator("#moves")).not_to_have_text(before)
        expect(page.get_by_role("status")).not_to_have_text("Thinking…", timeout=60_000)
    assert page.inner_text("#status") == "The agent wins."
    assert page.locator(".winning.seat-0").count() >= 4
    assert page.evaluate("document.documentElement.scrollWidth") == 340


@torch.no_grad()
def test_position_has_the_agents_own_policy_and_value(client):
    shown = client.get("/api/position?moves=4453").json()
    log_probs, values, *_ = load_player("pretrained").agent.predict(turn_at("4453").obs)
    assert [*shown["policy"], shown["value"]] == pytest.approx(
        [*log_probs[0].exp().tolist(), values.item()], rel=1e-6
    )
    assert shown["stones"] == [[4, 1], [4, 2], [5, 1], [3, 1]]
    assert "value" not in client.get("/api/position?opponent=1").json()


@pytest.mark.parametrize("text", ["ddec", "The game: 4453", "http://a/#moves=4453&seat=first\r\n"])
def test_game_is_pasted_as_it_was_shown(client, text):
    assert client.post("/api/game", content=text).json()["moves"] == [4, 4, 5, 3]
    assert "1 MB" in client.post("/api/game", content=text * 2**19).json()["detail"]


def test_strengths_differ():
    player, turn = load_player("pretrained"), turn_at("")
    gentle, normal, strong, strongest = (
        opponents.at_strength(player, s) for s in opponents.Strength
    )
    assert gentle(turn).max() < 1 == normal(turn).max()
    assert (strong.simulations, strongest.seconds) == (100, 0.7)


@pytest.mark.parametrize(
    "query",
    [
        "moves=8",
        "moves=1111111",
        "moves=1212121",
        "opponent=2",
        "opponent=-1",
        "opponent=runs/a",
        "strength=99999",
        "depth=9",
    ],
)
def test_request_is_validated(client, query):
    assert client.get(f"/api/move?{query}").status_code == 422


def test_only_this_machines_names_are_served(client):
    assert client.get("/").status_code == 200
    assert client.get("/", headers={"host": "example.test"}).status_code == 400


def test_port_that_is_taken_is_named(c4ppo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in c4ppo("play", "--web", "--port", taken.getsockname()[1]).refusal


def test_pasted_lines_are_one_game_or_an_error(client):
    assert client.post("/api/game", content="4453\r\n44").json()["moves"] == [4, 4, 5, 3, 4, 4]
    assert "line 2, character 3" in client.post("/api/game", content="4444\n4444").json()["detail"]
