import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from c4ppo.apps.cli import output
from c4ppo.support.shell import pasteable


@pytest.mark.parametrize(
    ("word", "written"),
    [
        (r"runs\a-1", r"runs\a-1"),
        ("my game.py:Game", '"my game.py:Game"'),
        ("blotto(coins=10,fields=3)", '"blotto(coins=10,fields=3)"'),
        ("a&b", '"a&b"'),
        ("my runs\\", '"my runs\\\\"'),
        ("", '""'),
    ],
)
def test_windows_gets_double_quotes_wherever_a_shell_would_act(monkeypatch, word, written):
    monkeypatch.setattr(sys, "platform", "win32")
    assert pasteable("--flag", word) == f"--flag {written}"


def test_windows_command_names_the_program_in_its_scripts_folder(monkeypatch):
    (scripts := Path("env", "Scripts").resolve()).mkdir(parents=True)
    (scripts / "c4ppo.exe").touch()
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(scripts))
    monkeypatch.setattr(output, "which", lambda _: None)
    monkeypatch.setattr(sys, "platform", "win32")
    assert output.command_line("play") == f"{Path('env', 'Scripts', 'c4ppo.exe')} play"


@pytest.mark.skipif(os.name == "nt", reason="it needs a POSIX shell")
def test_a_shell_reads_back_the_same_words():
    words = ["a b", "$HOME", "it's", "x(y=1;2)"]
    echoed = subprocess.check_output(f"printf '%s\\n' {pasteable(*words)}", shell=True, text=True)
    assert echoed.splitlines() == words
