"""The notebooks run, and teach what they say. The quickstart is run and played in JupyterLab."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from pathlib import Path

import nbclient
import nbformat
import pytest
from playwright.sync_api import expect

from tests.helpers import ROOT

expect.set_options(timeout=60_000)
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
LAB_OPTIONS = {
    "ServerApp.ip": "127.0.0.1",
    "ServerApp.port": 0,
    "ServerApp.allow_root": hasattr(os, "geteuid") and os.geteuid() == 0,
    "LabApp.open_browser": False,
    "LabApp.expose_app_in_browser": True,
    # These two would ask the internet.
    "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    "LabApp.extension_manager": "readonly",
}


def notebook_with(name, *codes):
    """With more cells at its end."""
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    for cell in notebook.cells:
        cell.get("outputs", []).clear()
    notebook.cells += map(nbformat.v4.new_code_cell, codes)
    return notebook


def run(name, expression):
    """The value of an expression once the notebook has run, and how many figures it has drawn."""
    notebook = notebook_with(name, f"import json; print(json.dumps({expression}))")
    nbclient.execute(notebook, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    figures = sum("image/png" in output.get("data", {}) for output in outputs)
    return json.loads(outputs[-1].text), figures


@pytest.fixture
def lab():
    """The address of a JupyterLab for the working folder, with `{}` for a notebook's name."""
    folders = ("CONFIG", "DATA", "RUNTIME")
    own = {f"JUPYTER_{kind}_DIR": str(Path(kind).resolve()) for kind in folders}
    settings = Path("CONFIG/lab/user-settings/@jupyterlab/apputils-extension")
    settings.mkdir(parents=True)  # or it asks about news, in a box that may cover a button
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    own["JUPYTER_TOKEN"] = secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", *(f"--{k}={v}" for k, v in LAB_OPTIONS.items())]
    with subprocess.Popen(command, env=os.environ | own) as server:
        try:
            # It writes this page once the file with its address is whole.
            while not any(Path("RUNTIME").glob("jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.1)
            address = json.loads(next(Path("RUNTIME").glob("jpserver-*.json")).read_text())["url"]
            yield f"{address}doc/tree/{{}}.ipynb?token={own['JUPYTER_TOKEN']}"
        finally:
            server.terminate()


@pytest.fixture
def tab(browser):
    """Unlike `page`, it lets JupyterLab log what it likes."""
    with browser.new_context(viewport={"width": 1100, "height": 900}) as profile:
        profile.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield profile.new_page()


def page_of(tab, code):
    """The page in the output of the cell that has this code."""
    cell = tab.locator(".jp-CodeCell").filter(has_text=code)
    cell.scroll_into_view_if_needed()
    return cell.frame_locator("iframe")


@pytest.mark.slow
def test_quickstart_runs_in_jupyterlab_where_whole_games_are_played(lab, tab):
    other_game = 'play("perfect", env_id="tic_tac_toe")'
    nbformat.write(notebook_with("quickstart", other_game), "quickstart.ipynb")
    tab.goto(lab.format("quickstart"))
    tab.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'",
        timeout=120_000,
    )
    tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    assert tab.locator("[data-mime-type$='.stderr']").all_inner_texts() == []
    assert tab.locator(".jp-RenderedImage").count() == 2

    board = page_of(tab, "play(agent)")
    status, stones = board.get_by_role("status"), board.locator(".cell.seat-0, .cell.seat-1")
    expect(status).to_have_text("Your move")
    board.get_by_label("Column 4").click()
    for key, count in [("2", 2), ("u", 4), ("n", 2)]:  # to Jupyter, 2 would make the cell a heading
        expect(stones).to_have_count(count)
        expect(status).to_have_text("Your move")
        tab.keyboard.press(key)
    board.get_by_text("Back to the last game").click()
    expect(stones).to_have_count(2)
    board.owner.evaluate("frame => frame.parentNode.append(frame)")  # as when its cell is moved
    expect(status).to_have_text("Your move")
    expect(stones).to_have_count(2)
    while status.inner_text() == "Your move":
        before = board.locator("#moves").inner_text()
        board.locator(".column[aria-disabled=false]").first.click()
        expect(board.locator("#moves")).not_to_have_text(before)
        expect(status).not_to_have_text(re.compile("…"))
    expect(status).to_have_text(re.compile("The agent wins|You win|It is a draw"))
    expect(board.locator("#graph .area")).to_have_count(stones.count())

    reviewed = page_of(tab, "review(")
    expect(reviewed.get_by_role("status")).to_have_text("Yellow wins.")
    reviewed.locator("#blunders button").first.click()
    expect(reviewed.locator("#verdict")).to_contain_text("a blunder")

    game = page_of(tab, other_game)
    status = game.get_by_role("status")
    expect(status).to_have_text("Your move")
    while status.inner_text() == "Your move":
        before = game.locator(".piece").count()
        game.locator(".square[aria-disabled=false]").first.click()
        expect(game.locator(".piece")).not_to_have_count(before)
    assert status.inner_text() in ("You lose.", "It is a draw.")
    game.get_by_text("New game").click()
    expect(game.locator(".square[aria-disabled=false]")).to_have_count(9)

    expect(game.locator("html")).to_have_css("color-scheme", "light")
    tab.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(game.locator("html")).to_have_css("color-scheme", "dark")

    tab.evaluate("jupyterapp.commands.execute('docmanager:save')")
    saved = nbformat.read("quickstart.ipynb", as_version=4)
    outputs = [out.get("data", {}) for cell in saved.cells for out in cell.get("outputs", [])]
    assert any("blunder" in out.get("text/html", "") and len(out) == 1 for out in outputs)

    tab.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    game.locator(".square").first.click()
    expect(game.get_by_role("alert")).to_contain_text("If it has restarted, run this cell again")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_first_cell_installs_the_clone_or_a_git_url(path, monkeypatch):
    cell = next(cell for cell in notebook_with(path.stem).cells if cell.cell_type == "code")
    code = re.sub(r'%pip install (".*")', r"installed.append(f\1)", cell.source)

    def installed_by(code):
        exec(code, names := {"installed": []})
        return names["installed"]

    assert installed_by(code) == []
    monkeypatch.setitem(sys.modules, "anywidget", None)
    with pytest.raises(SystemExit, match="GIT_URL"):
        installed_by(code)
    with_url = code.replace('GIT_URL = ""', 'GIT_URL = "https://example.test/c4ppo"')
    assert installed_by(with_url) == ["c4ppo[notebook] @ git+https://example.test/c4ppo"]
    monkeypatch.chdir(path.parent)
    assert installed_by(code) == [f"c4ppo[notebook] @ {ROOT.as_uri()}"]


@pytest.mark.slow
def test_each_silent_failure_learns_less_than_the_correct_run_and_has_a_figure():
    runs = "correct, one_step, crossed, infinite, kept"
    rates = f"[run['judged'][UPDATES].mistake_rate for run in ({runs})]"
    (rates, missed_blocks), figures = run(
        "silent_failures", f"[{rates}, [after.missed_blocks, missed]]"
    )
    assert figures == 4 and max(rates[:2]) < 0.2 < min(rates[2:])
    assert missed_blocks[0] < missed_blocks[1]  # without the loser's reward, about twice as many


@pytest.mark.slow
def test_own_game_is_proven_and_the_mixture_is_hard_to_beat():
    results = "[proven.proof.seats['first'], exploitability(mixture).exploitability]"
    (first, mixtures), figures = run("own_game", results)
    assert first["proven"] and first["worst_result"] == 1
    assert figures == 2 and mixtures < 0.25  # a single hand has 1
