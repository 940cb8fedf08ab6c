"""Command lines for messages, written so that they can be pasted into this system's shell."""

import re
import shlex
import subprocess
import sys

_PLAIN_ON_WINDOWS = re.compile(r"[\w./\\:+-]+")


def pasteable(*words: object) -> str:
    texts = list(map(str, words))
    return " ".join(map(_for_windows, texts)) if sys.platform == "win32" else shlex.join(texts)


def _for_windows(word: str) -> str:
    """cmd.exe keeps single quotes. Outside double ones, shells act on `&`, `(` or `,`."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # The space makes `list2cmdline` quote the word, and escape it for that.
    return '"' + subprocess.list2cmdline([f" {word}"])[2:]
