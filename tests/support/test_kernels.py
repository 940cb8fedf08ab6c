import importlib
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numba
import numpy as np
import pytest
from numba.core import caching, event

from c4ppo import load_metrics, train
from c4ppo.agents.lines.features import layout
from c4ppo.games.connect.rules import STANDARD
from c4ppo.support import kernel_cache, kernels
from tests.helpers import small


@pytest.fixture
def answer(monkeypatch):
    """Runs a kernel that takes a number from two imports away, as a new process would."""
    package = Path("c4ppo_trial").resolve()
    package.mkdir()
    (package / "middle.py").write_text("from c4ppo_trial.deep import NUMBER")
    (package / "top.py").write_text(
        "from c4ppo.support.kernels import kernel\nfrom c4ppo_trial import middle\n"
        "@kernel\ndef answer():\n    return middle.NUMBER"
    )
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(kernel_cache, "_SOURCE_ROOT", package.parent)

    def run(number):
        (package / "deep.py").write_text(f"NUMBER = {number}")
        kernel_cache._fingerprint.cache_clear()
        for name in [name for name in sys.modules if name.startswith(package.name)]:
            del sys.modules[name]
        importlib.invalidate_caches()
        function = importlib.import_module("c4ppo_trial.top").answer
        return function(), bool(kernels._dispatcher(function.__wrapped__).stats.cache_hits)

    return run


def test_cache_is_used_until_any_source_of_the_kernel_changes(answer):
    assert [answer(1), answer(1), answer(2)] == [(1, False), (1, True), (2, False)]


def test_helper_that_is_not_inlined_adds_in_the_written_order():
    """Or else a kernel would round differently once it is loaded from the cache."""

    @kernels.jitable
    def in_order(numbers):
        total = np.float32(0)
        for index in range(len(numbers)):
            total += numbers[index]
        return total

    def total_of(numbers):
        return in_order(numbers)

    numbers = np.float32([2**24, *[1] * 999])  # each 1 is lost, unless some are added up first
    with patch.object(kernels, "keep_on_disk"):
        assert kernels._dispatcher(total_of)(numbers) == 2**24


def test_kernel_runs_where_no_cache_can_be_written(answer, monkeypatch):
    def read_only(locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    assert answer(3) == (3, False)


def test_tables_do_not_depend_on_numpys_default_integer(monkeypatch):
    """It has 32 bits on Windows, before NumPy 2."""
    array = np.array
    monkeypatch.setattr(np, "array", lambda values, dtype=np.int32: array(values, dtype))
    assert layout.layout_of.__wrapped__(STANDARD).line_masks.max() == 0b1111 << 44


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_emptied_file_of_the_cache_is_compiled_again(answer, pattern):
    answer(1)
    [file] = Path("c4ppo_trial").rglob(pattern)
    file.write_bytes(b"")
    assert [answer(1), answer(1)] == [(1, False), (1, True)]


def test_compiling_is_not_on_a_runs_clock(monkeypatch):
    """While Numba compiles, the machine's clock is put forward by an hour."""
    monotonic, skipped = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 3600 * len(skipped))

    def bonus(data):
        with event.trigger_event("numba:compile"):
            skipped.append(1)
        return 0 * data.rewards

    rows = load_metrics(train(small(reward_bonus=bonus)))
    assert len(skipped) == 4 and rows[-1]["charts/seconds"] < 3600


def test_numba_still_has_the_private_option_that_turns_reference_counting_off():
    """`_nrt` is all that c4ppo uses of Numba's internals. Without it, kernels could allocate."""
    with pytest.raises(numba.NumbaError, match="NRT"):
        numba.njit(lambda: np.zeros(1), **kernels._OPTIONS)()
