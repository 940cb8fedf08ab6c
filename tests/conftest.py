import gc
import json
import os
import shutil
import warnings
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import torch
from filelock import FileLock
from hypothesis import settings
from playwright.sync_api import sync_playwright

from c4ppo import Config, train
from c4ppo.apps.cli.main import main
from c4ppo.apps.sweep import workers
from c4ppo.games.connect import solved
from c4ppo.training.config_file import read_settings
from tests.firefox import running_firefox
from tests.helpers import warm_context

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "OMP_NUM_THREADS": "1"}
torch.set_num_threads(1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """The imports leave a million objects, which each full garbage collection would visit."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """One for all of xdist's workers."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def small_solved_sets(shared_folder):
    """Other boards get fewer solved positions, which stay out of the user's own cache."""
    os.environ["XDG_CACHE_HOME"] = str(shared_folder / "cache")
    solved.NODE_BUDGET = 3_000_000


@pytest.fixture(scope="session")
def smoke_run(shared_folder):
    """Trained once. Tests only read it."""
    folder = shared_folder / "smoke"
    with FileLock(folder.with_suffix(".lock")):
        return (
            folder if folder.exists() else train(Config(**read_settings("smoke"), run_dir=folder))
        )


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


@pytest.fixture
def c4ppo(capfd, monkeypatch):
    """Runs a command in this process. It prints its warnings, and a sweep's workers start warm."""
    processes = SimpleNamespace(get_context=lambda _: warm_context())
    monkeypatch.setattr(workers, "multiprocessing", processes)

    def run(*arguments):
        capfd.readouterr()
        try:
            with warnings.catch_warnings(action="default", category=UserWarning):
                main([str(argument) for argument in arguments])
        except SystemExit as stop:
            return Outcome(stop.code, *capfd.readouterr())
        return Outcome(0, *capfd.readouterr())

    return run


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("Firefox is not installed")
    with running_firefox(program, tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def played_hosts():
    """The starts of addresses elsewhere that a test answers itself, and may fail on purpose."""
    return []


@pytest.fixture
def page(browser, played_hosts):
    """A tab of headless Chromium. It must log no error, and ask only this machine for anything."""
    with browser.new_context() as profile:
        tab = profile.new_page()
        faults, urls = [], []
        tab.on("console", lambda message: message.type == "error" and faults.append(message))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        tab.on("request", lambda request: urls.append(request.url))
        yield tab
    # A question to the server may be refused or go unanswered, which the page then tells.
    faults = [f"{fault} {getattr(fault, 'location', '')}" for fault in faults]
    assert not [f for f in faults if not any(part in f for part in ("/api/", *played_hosts))]
    local = "http://127.0.0.1:", "file:", "data:", "blob:"
    assert all(url.startswith((*local, *played_hosts)) for url in urls)
