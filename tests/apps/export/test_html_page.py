"""The exported page in a real browser. Its CDN is played by npm's package of the runtime."""

import base64
import hashlib
import random
import re
import shutil
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

from c4ppo import Agent, analyze, export_agent, load_player
from c4ppo.agents.proof import NEAR_TIE
from c4ppo.apps.export import html_page
from c4ppo.apps.export.html_page import RUNTIME
from c4ppo.evaluation.opinions import consult
from c4ppo.games.connect.game import CONNECT_FOUR
from c4ppo.games.connect.notation import pad_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.positions import padded
from tests.helpers import DRAWN_GAME, WITHOUT_PAUSES, opinionated

expect.set_options(timeout=60_000)
WIDE_GAME, NAME = "c5-7x10", "</script><!--<script><img src=x onerror=alert(1)> \\1 {{ 2 }}"
REPLIES = """async (games) => {
    const replies = [], shown = document.getElementById("moves");
    for (const { address, text } of games) {
        replies.push(await new Promise((done) => {
            new MutationObserver((_, watcher) => {
                const reply = shown.textContent.startsWith(text) && shown.textContent.slice(text.length);
                if (reply) { watcher.disconnect(); done(Number(reply)); }
            }).observe(shown, { childList: true });
            location.hash = address;
        }));
    }
    return replies;
}"""  # noqa: E501


class OwnNetwork(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.layer = nn.Linear(game.observation_size, game.num_actions + 1)

    def forward(self, obs):
        outputs = 10 * self.layer(obs)
        return outputs[:, :-1], outputs[:, -1].tanh()


def own_agent():
    torch.manual_seed(0)
    return Agent(WIDE_GAME, OwnNetwork)


@pytest.fixture(scope="session")
def pretrained_page(exported_once, pretrained_onnx):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(html_page, "onnx_model", lambda agent: pretrained_onnx.read_bytes())
        return exported_once("pretrained", "pretrained.html")


@pytest.fixture(scope="session")
def own_page(exported_once):
    """A user's network, on a board that is too large for c4ppo's own rules."""
    return exported_once(own_agent(), "own.html", name=NAME)


@pytest.fixture(scope="session")
def runtime_files():
    folder = Path(sys.prefix) / RUNTIME["folder"].split("/")[-3]
    if not folder.is_dir():
        pytest.skip("onnxruntime-web is missing: install npm, and run scripts/fetch-runtime")
    return folder


@pytest.fixture
def cdn(page, played_hosts, runtime_files):
    """The files that it serves, by name."""
    files = {path.name: path.read_bytes() for path in runtime_files.iterdir()}

    def serve(route):
        if body := files.get(route.request.url.removeprefix(RUNTIME["folder"])):
            route.fulfill(body=body, headers={"Access-Control-Allow-Origin": "*"})
        else:
            route.abort()

    played_hosts.append(RUNTIME["folder"])
    page.route(re.compile("^https:"), serve)
    page.add_init_script(WITHOUT_PAUSES)
    return files


@pytest.fixture
def static_host(own_page):
    files = partial(SimpleHTTPRequestHandler, directory=own_page.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_port}/{own_page.name}"
        server.shutdown()


def replies(page, game, histories, strength="normal"):
    """The columns, from 0, that the page's agent plays after each of these games."""
    asked = [
        {
            "address": f"moves={game.write_moves(moves)}&strength={strength}"
            f"&seat={'first' if len(moves) % 2 else 'second'}",
            "text": f"Moves: {game.write_moves(moves)}",
        }
        for moves in histories
    ]
    return [column - 1 for column in page.evaluate(REPLIES, asked)]


def play_to_the_end(page, make_move):
    """Always in the first free column."""
    status = page.get_by_role("status")
    expect(status).to_have_text("Your move")
    while status.inner_text() == "Your move":
        before = page.inner_text("#moves")
        make_move(page.locator(".column[aria-disabled=false]").first)
        expect(page.locator("#moves")).not_to_have_text(before)
        expect(status).not_to_have_text("Thinking…")
    return status.inner_text()


def random_games(count):
    chance, games = random.Random(0), set()
    while len(games) < count:
        position = Position(STANDARD)
        for _ in range(chance.randint(3, 36)):
            after = position.after(chance.choice(position.legal))
            position = position if after.over else after
        games.add(position.moves)
    return sorted(games)


def game_leading_to(obs):
    """Some order of moves for this board, found by taking stones off its top."""
    planes = obs[:84].view(2, 6, 7).long()
    stacks = [planes[1, : planes[:, :, c].sum(), c].tolist() for c in range(7)]
    games = {tuple(map(len, stacks)): ()}
    for ply in reversed(range(int(planes.sum()))):
        games = {
            (*heights[:c], height - 1, *heights[c + 1 :]): (c, *later)
            for heights, later in games.items()
            for c, height in enumerate(heights)
            if height and stacks[c][height - 1] == ply % 2
        }
    return games[(0,) * 7]


@pytest.mark.slow
def test_page_plays_the_agents_moves_in_200_positions_stored_ones_included(
    page, cdn, pretrained_page
):
    player = load_player("pretrained")
    stored = player.agent.proof.observations(128)
    games = [*map(game_leading_to, stored[:: len(stored) // 40][:40]), *random_games(260)]
    choices, policy, _ = consult(player, CONNECT_FOUR, pad_moves(STANDARD, games))
    assert (choices.argmax(1) != policy.argmax(1))[:40].sum() >= 20  # the network alone differs
    best, second = policy.log().topk(2).values.T
    # Rounding may choose either of two level moves, and a proof covers both.
    kept = [n for n in range(len(games)) if n < 40 or best[n] - second[n] > NEAR_TIE][:200]
    page.goto(pretrained_page.as_uri())
    expect(page.get_by_role("status")).to_have_text("Your move")
    found = replies(page, CONNECT_FOUR, [games[n] for n in kept])
    assert len(found) == 200 and found == choices.argmax(1)[kept].tolist()
    assert "it wins every game moving first" in page.inner_text("#about")


@pytest.mark.slow
def test_whole_games_from_the_disk_by_keyboard_and_on_a_phone(page, cdn, pretrained_page):
    status = page.get_by_role("status")
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(pretrained_page.as_uri())
    expect(status).to_have_text("Your move")
    for key in "4h":
        page.keyboard.press(key)
        expect(page.locator("#caption")).to_have_text("The agent's policy for its last move")
    bars = page.locator("#policy div").all_inner_texts()
    shares = [0 if bar == "<1%" else int(bar.removesuffix("%")) for bar in bars]
    _, policy, _ = consult(load_player("pretrained"), CONNECT_FOUR, pad_moves(STANDARD, [[3]]))
    assert shares == pytest.approx((100 * policy[0]).tolist(), abs=0.6)
    page.keyboard.press("u")
    expect(page.locator(".cell.seat-0, .cell.seat-1")).to_have_count(0)

    assert play_to_the_end(page, lambda column: column.press("Enter")) == "The agent wins."
    assert page.locator(".winning.seat-1").count() >= 4
    page.select_option("#seat", "1")
    assert play_to_the_end(page, lambda column: column.click()) == "The agent wins."
    assert page.locator(".winning.seat-0").count() >= 4
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.locator("#review, #hint, #paste").filter(visible=True).count() == 0
    assert page.locator("#strength option").count() == 2

    for address, said, line in [
        ("moves=1212121&pasted=1&ply=2", "You win!", 4),
        ("moves=12233434474", "You win!", 4),
        ("moves=76655454414", "You win!", 4),
        ("moves=112244553", "You win!", 5),
        (f"moves={DRAWN_GAME}", "It is a draw.", 0),
        ("moves=1111111", "This is not a game.", 0),
        ("moves=12121212", "This is not a game.", 0),
        ("moves=48", "This is not a game.", 0),
    ]:
        page.goto(f"{pretrained_page.as_uri()}#{address}")
        expect(status).to_have_text(said)
        expect(page.locator(".winning")).to_have_count(line)


@pytest.mark.slow
def test_own_network_on_a_wide_board_from_a_static_host_has_its_name_as_text(
    page, cdn, static_host
):
    agent = own_agent()
    page.goto(static_host)
    assert play_to_the_end(page, lambda column: column.click()) in ("You win!", "The agent wins.")
    assert page.inner_text("#about") == f"You are playing {NAME}."
    assert page.title() == f"Connect Five · {NAME}"

    games = [[9] * 7 + [column] * count for column in (0, 4, 8) for count in (1, 6, 7)]
    choices, policy, _ = consult(load_player(agent), agent.game, padded(games))
    assert replies(page, agent.game, games) == choices.argmax(1).tolist()

    page.evaluate("() => { let draws = 0; Math.random = () => (draws++ + 0.5) / 25; }")
    gentle = torch.tensor(replies(page, agent.game, games[:1] * 25, "gentle"))
    shares = policy[0].lerp(torch.tensor([1 / 9] * 9 + [0]), html_page.GENTLE_SLIPS)
    assert (gentle.bincount(minlength=10) - 25 * shares).abs().max() <= 1.01 and gentle.max() < 9


@pytest.mark.slow
@pytest.mark.parametrize(("part", "added"), [("script", None), ("script", b";"), ("wasm", b"\0")])
def test_page_says_so_if_the_cdn_is_away_or_sends_other_bytes(page, cdn, own_page, part, added):
    name = RUNTIME[part]["name"]
    cdn[name] = added and cdn[name] + added
    page.goto(own_page.as_uri())
    expect(page.get_by_role("status")).to_contain_text("can't be loaded from cdn.jsdelivr.net")


def test_hashes_are_those_of_npms_package(runtime_files):
    for file in (RUNTIME["script"], RUNTIME["wasm"]):
        digest = hashlib.sha384((runtime_files / file["name"]).read_bytes()).digest()
        assert file["integrity"] == f"sha384-{base64.b64encode(digest).decode()}"


def test_command_names_no_folder_and_replaces_only_its_own_kind(c4ppo, monkeypatch):
    monkeypatch.setattr(html_page, "onnx_model", lambda agent: b"")  # the tests above convert
    Path("private/first").mkdir(parents=True)
    Agent("c4", "mlp-small").save("private/first")
    for _ in range(2):
        assert c4ppo("export", "private/first/", "--format", "html").out == "Wrote agent.html\n"
    text = Path("agent.html").read_text("utf-8")
    assert "You are playing first." in text and "private" not in text
    Path("mine.html").write_text("<p>Mine")
    outcome = c4ppo("export", "private/first", "--format", "html", "--out", "mine.html")
    assert "choose another" in outcome.refusal


@pytest.mark.parametrize("game", ["tic_tac_toe", "c4-dominant"])
def test_game_with_other_rules_is_refused(c4ppo, game):
    Agent(game, "mlp-small").save("weights")
    assert game in c4ppo("export", "weights", "--format", "html").refusal
    assert not Path("agent.html").exists()


@pytest.mark.slow
def test_a_cdn_that_hangs_is_given_up_and_can_be_tried_again(page, cdn, own_page):
    page.route(re.compile("^https:"), hangs := lambda route: None)
    page.goto(own_page.as_uri())
    expect(page.get_by_role("status")).to_contain_text("Loading from")
    page.evaluate("giveUp()")
    expect(page.get_by_role("alert")).to_contain_text("can't be loaded from")
    page.unroute(re.compile("^https:"), hangs)
    page.get_by_text("Try again", exact=True).click()
    expect(page.get_by_role("status")).to_have_text("Your move")


@pytest.mark.slow
def test_a_game_is_played_in_firefox(firefox, runtime_files, monkeypatch):
    for path in runtime_files.iterdir():
        shutil.copy(path, path.name)
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setitem(RUNTIME, "folder", site := f"http://127.0.0.1:{server.server_port}/")
        export_agent(agent := opinionated("c4-4x5", "tables"), "agent.html")
        firefox.visit(f"{site}agent.html")
        firefox.wait_for("#status", "Your move")
        firefox.run("document.querySelectorAll('.column')[2].click()")
        firefox.wait_for("#moves", f"Moves: 3{analyze(agent, '3').best}")
        server.shutdown()
