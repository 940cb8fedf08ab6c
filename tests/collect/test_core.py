"""The collector and the update stand alone, and what they make can be looked at."""

import subprocess
import sys

import pytest

from c4ppo import Agent, Archive, make_env, rollout


@pytest.mark.slow
def test_the_core_imports_no_game_network_or_player():
    code = "import sys, c4ppo.collect.rollout, c4ppo.ppo.update; print(*sys.modules)"
    names = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    folders = {name.split(".")[1] for name in names.split() if name.startswith("c4ppo.")}
    assert folders == {"collect", "ppo", "support"} and "pyspiel" not in names.split()


def test_a_rollout_shows_as_a_short_table():
    data = rollout(make_env(num_envs=64, seed=0), Agent("c4", "mlp-small"), num_steps=2)
    assert repr(data).startswith("128 moves of 64 games") and repr(data).count("\n") == 21
    assert data._repr_html_().count("<tr>") == 21 and "<th>rewards</th>" in data._repr_html_()


def test_an_archive_its_ratings_and_its_payoffs_show_as_tables_with_names_as_text():
    archive = Archive("c3-3x4")
    archive.add("<b>", "greedy")
    archive.add("random", "random")
    [tally] = archive.play([("<b>", "random")], 20, seed=0)
    for shown in (archive, archive.rating, archive.rating.ratings, archive.payoffs):
        assert "<td>&lt;b&gt;</td>" in shown._repr_html_() and "0x" not in repr(shown)
    assert repr(archive.payoffs).split()[-4:-1] == [*map(str, tally)]
    assert str(archive.rating.stats["<b>"]) in repr(archive)
