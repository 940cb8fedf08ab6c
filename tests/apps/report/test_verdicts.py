"""What a report says of proofs, of poker, and of runs that can't be compared."""

import csv
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from c4ppo import load_metrics, train, write_report
from c4ppo.apps.report import drawing, page
from c4ppo.apps.report.charts import make_charts
from c4ppo.apps.report.runs import load_run, split_by_game
from c4ppo.apps.report.sweeps import read_results
from c4ppo.envs.make import find_game
from tests.helpers import FIXTURES, tiny


def walk(moves, lost, complete):
    counts = {"lost_positions": lost, "complete": int(complete), "positions": 1000}
    return {"global_step": moves} | {f"walk/{name}": count for name, count in counts.items()}


def cells(html, heading):
    return re.findall(f'data-heading="{heading}">([^<]*)<', html)


@pytest.fixture(scope="module")
def stored_run():
    return load_run(FIXTURES / "v3/run", None)


@pytest.mark.parametrize(
    ("rows", "prove", "proven", "lost", "sentence"),
    [
        ([walk(1, 0, True)], True, "yes", "0", "Moving first, it can meet 1,000 positions"),
        ([walk(1, 0, True)], True, "yes", "0", "Nothing is claimed for moving second"),
        ([walk(1, 530, True)], True, "no", "530", "counted 530 lost"),
        ([walk(1, 21, False)], True, "no", "at least 21", "the true number may be far higher"),
        ([walk(1, 0, False)], True, "no", "at least 0", "but it was cut short"),
        ([walk(1, 0, True), {"global_step": 2}], False, "no", "0", "has trained since"),
        ([walk(1, 0, True)], False, "no", "0", "need not have saved that network"),
    ],
)
def test_verdict_follows_the_last_walk(stored_run, rows, prove, proven, lost, sentence):
    settings = stored_run.settings | {"prove": prove}
    run = replace(stored_run, metrics=rows, settings=settings, walked_seats=("first",))
    html = page.render({"a": [run]}, [], {})
    assert (cells(html, "Proven"), cells(html, "Lost in its last walk")) == ([proven], [lost])
    assert sentence in html and ("Proven unbeatable" in html) == (proven == "yes")


@pytest.mark.slow
def test_proven_runs_report_names_its_seats():
    """On one row of four cells each player gets two stones, so nobody can lose."""
    run = train(tiny(env_id="c3-1x4", network="mlp-small", prove=True))
    html = write_report(run)[0].read_text("utf-8")
    assert "Proven unbeatable.</strong> Moving first or second, it" in html


def test_walks_that_were_cut_short_are_drawn_and_saved_as_bounds(stored_run):
    rows = [walk(1, 21, False), walk(2, 8000, True), walk(3, 80, True), walk(4, 0, True)]
    runs = [replace(stored_run, metrics=rows), replace(stored_run, metrics=[walk(1, 530, True)])]
    [chart] = (c for c in make_charts({"seeds": runs}) if c.name == "lost_positions")
    assert [row[2:5] for row in chart.table() if row[1] == 1] == [("", 21, ""), (530, 530, 530)]
    axes = drawing._draw(chart).axes[0]
    bounds = [list(line.get_ydata()) for line in axes.lines if line.get_marker() == "^"]
    assert bounds == [[21], []]
    to_share_of_height = axes.transData + axes.transAxes.inverted()
    none, some = to_share_of_height.transform([(4, 0), (3, 80)])[:, 1]
    assert none > 0 and some - none > 0.3


@pytest.fixture(scope="module")
def poker_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("poker") / "run"
    return train(tiny(env_id="kuhn_poker", total_timesteps=64, run_dir=folder))


def test_pokers_table_has_the_exploitability_in_place_of_the_rating(poker_run):
    runs = [load_run(folder, None) for folder in (poker_run, FIXTURES / "v3/run")]
    html = page.render({"a": runs}, [], {})
    exact = load_metrics(poker_run)[-1]["eval/exploitability"]
    assert cells(html, "Exploitability") == [f"{exact:.4f}", "-"]
    assert [cell.isdecimal() for cell in cells(html, "Rating")] == [False, True]
    assert "Rating" not in page.render({"a": runs[:1]}, [], {})


@pytest.mark.slow
def test_grouping_never_averages_different_games(poker_run):
    runs = [poker_run, train(tiny(env_id="tic_tac_toe", network="mlp", total_timesteps=128))]
    write_report(runs, group_by="seed", figures="paper")
    rows = csv.DictReader(Path("paper/entropy.csv").read_text().splitlines())
    last = {row["series"]: float(row["entropy"]) for row in rows}
    poker, noughts = (load_metrics(run)[-1]["losses/entropy"] for run in runs)
    assert last == {"seed = 1 in kuhn_poker": poker, "seed = 1 in tic_tac_toe": noughts}


def test_games_of_one_name_are_told_apart(stored_run):
    planted = [find_game("c4-dominant", sequence) for sequence in ("111", "237", "111")]
    own = [replace(stored_run.game, name="Race", source=f"{file}.py:Race") for file in "ab"]
    groups = split_by_game({"all": [replace(stored_run, game=game) for game in planted + own]})
    assert {label: len(runs) for label, runs in groups.items()} == {
        "all in c4-dominant (111)": 2,
        "all in c4-dominant (237)": 1,
        "all in Race (a.py:Race)": 1,
        "all in Race (b.py:Race)": 1,
    }


@pytest.mark.slow
@pytest.mark.parametrize("has_stop_rule", [True, False], ids=["new stop rule", "resumed by hand"])
def test_runs_table_ends_where_the_sweeps_table_does(smoke_run, has_stop_rule):
    shutil.copytree(smoke_run, "sweep/default-1")
    first, *_, last = (row["global_step"] for row in load_metrics(smoke_run))
    end = (
        {"stops": [["global_step", ">=", 1]]} if has_stop_rule else {"moves": {"default-1": first}}
    )
    results = {"variants": {"default": ["default-1"]}} | end
    ledger = {"format": "sweep", "format_version": 1 if has_stop_rule else 2, "results": results}
    Path("sweep/sweep.json").write_text(json.dumps(ledger))
    html = write_report("sweep")[0].read_text("utf-8")
    assert cells(html, "Moves") == [f"{first:,}"] and f"to {last:,} moves, is left out" in html
    assert load_run(Path("sweep/default-1"), None).latest("global_step") == last


def test_results_of_every_version_open():
    first, second = (read_results(FIXTURES / name) for name in ("v3/sweep", "sweep-v2"))
    assert (first.table[1], first.differences) == (["bonus", "1", "64", "992"], [])
    assert second.differences[1][0] == "low entropy minus plain"
    assert second.moves["plain-1"] == 6103
