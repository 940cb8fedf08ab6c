import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from c4ppo import Agent, match

ROOT = Path(__file__).parents[1]
IMPORT = """
import logging, os, random, signal, sys
import numpy, torch

def state():
    return repr((
        dict(os.environ), random.getstate(), numpy.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(), torch.get_num_threads(), torch.get_default_dtype(),
        torch.is_grad_enabled(), signal.getsignal(signal.SIGINT), logging.root.handlers,
    ))

before = state()
from c4ppo import *
assert state() == before
assert not {"wandb", "pyspiel", "pettingzoo", "numba", "bitbully", "matplotlib"} & set(sys.modules)
"""


@pytest.mark.slow
def test_import_is_silent_light_and_changes_no_global_state():
    result = subprocess.run([sys.executable, "-c", IMPORT], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.slow
def test_readmes_notebook_loop_beats_random_play():
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
    exec(code, {})
    assert match(Agent.load("agent.safetensors"), "random", 500, opening_moves=0).wins >= 485


def test_reference_is_up_to_date(capsys):
    runpy.run_path(str(ROOT / "scripts" / "make_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs" / "reference.md").read_text("utf-8")


def test_each_folder_of_the_source_has_tests_in_the_quick_tier():
    for folder in (ROOT / "src" / "c4ppo").glob("*/__init__.py"):
        texts = [f.read_text("utf-8") for f in (ROOT / "tests" / folder.parent.name).rglob("*.py")]
        quick = [text for text in texts if "pytestmark = pytest.mark.slow" not in text]
        assert sum(t.count("\ndef test_") - t.count("@pytest.mark.slow") for t in quick) >= 5, (
            folder
        )


def test_reference_explains_all_that_it_lists():
    page = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert not re.findall(r"^\|.*\|  \|$|^- `[^`]*`$", page, re.M)
    assert all(f"- `{name}(" in page for name in ("predict", "prepare", "observe", "reset"))


def test_ctrl_c_during_the_imports_leaves_without_a_traceback():
    Path("torch.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    for module in ("c4ppo", "training"):
        result = subprocess.run([sys.executable, "-m", module], capture_output=True)
        assert (result.returncode, result.stderr) == (130, b"")
