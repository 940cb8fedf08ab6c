import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from c4ppo import Trainer, evaluate, load_metrics, train, write_report
from c4ppo.apps.report import drawing
from c4ppo.apps.report.charts import Curve, Curves, curve_of, make_charts, mean_curve
from c4ppo.apps.report.references import KNOWN_MISTAKE_RATES
from c4ppo.apps.report.runs import MAX_RUNS, grouped_by, load_groups
from c4ppo.training.open_run import open_run
from tests.helpers import tiny

SCRIPT = "<script>alert(1)</script>"


def test_names_show_as_text_on_a_page_that_fits_a_phone(c4ppo, page, smoke_run):
    train(tiny(run_dir=SCRIPT, exp_name=f"$\\x{SCRIPT}$", total_timesteps=128))
    assert c4ppo("report", SCRIPT, smoke_run, "--json").json == {"files": ["report.html"]}
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(Path("report.html").resolve().as_uri())
    assert SCRIPT in page.inner_text("body") and not page.locator("script").count()
    assert page.locator("figure svg").count() == 6 + 2 * 2
    assert page.evaluate("document.documentElement.scrollWidth") == 340


@pytest.mark.slow
def test_figures_are_saved_with_their_data(c4ppo, smoke_run):
    shutil.copytree(smoke_run, r"=$\x$")
    assert c4ppo("report", r"=$\x$", "--figures", "paper").status == 0
    assert len(list(Path("paper").glob("*.pdf"))) == len(list(Path("paper").glob("*.csv"))) == 8
    assert Path("paper/rating.pdf").read_bytes().startswith(b"%PDF")
    rows = list(csv.DictReader(Path("paper/entropy.csv").read_text().splitlines()))
    logged = [row["losses/entropy"] for row in load_metrics(smoke_run)]
    assert [float(row["entropy"]) for row in rows] == logged
    assert rows[0]["series"].startswith("'=")
    Path("paper/rating.csv").write_text("my own")
    assert "rating.csv exists" in c4ppo("report", r"=$\x$", "--figures", "paper").refusal


@pytest.mark.slow
def test_runs_are_grouped_by_a_setting():
    settings = [(0.5, 1), (0.5, 2), (1.0, 1)]
    runs = [
        train(tiny(gae_lambda=value, seed=seed, total_timesteps=128)) for value, seed in settings
    ]
    groups = grouped_by(load_groups({"": runs}, None)[""], ["GAE-lambda"])
    (chart,) = (chart for chart in make_charts(groups) if chart.name == "value_loss")
    first, second, third = (row["losses/value_loss"] for row in load_metrics(runs))
    means = {label: curve.values[0] for label, curve in chart.curves.items()}
    assert means == pytest.approx(
        {"gae_lambda = 0.5": (first + second) / 2, "gae_lambda = 1.0": third}
    )


def test_mean_has_students_interval_and_goes_on_with_the_longer_run():
    short, long = (
        Curve(*np.array([[1, 2], [0, 0], [0, 0]])),
        Curve(*np.array([[0, 4], [0, 4], [0, 0]])),
    )
    *mean, whole_until = mean_curve([short, long])
    np.testing.assert_allclose(mean, [[1, 2, 4], [0.5, 1, 4], [6.353, 12.706, np.nan]], 1e-4)
    assert whole_until == 2


def test_runs_of_unequal_length_keep_every_chart_and_the_page_says_so(c4ppo, page, smoke_run):
    short = train(tiny(total_timesteps=128))
    assert c4ppo("report", short, smoke_run, "--group-by", "seed", "--figures", "paper").status == 0
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(Path("report.html").resolve().as_uri())
    text = page.inner_text("body")
    assert page.locator("figure .legend").count() == page.content().count("on a log scale") == 6
    for phrase in ("differ in length", "random player is 1000", "3,000 shipped", "minimax:4"):
        assert phrase in text
    assert page.evaluate("[...document.querySelectorAll('.card')].every(c => c.scrollWidth <= 308)")
    rows = list(csv.DictReader(Path("paper/entropy.csv").read_text().splitlines()))
    assert int(rows[-1]["global_step"]) == load_metrics(smoke_run)[-1]["global_step"]


def test_bands_are_of_the_anchored_rating_and_stay_possible(smoke_run):
    [run] = load_groups({"": [smoke_run]}, None)[""]
    last = load_metrics(smoke_run)[-1]
    margin = curve_of(run, "league/rating").margins[-1]
    assert margin == pytest.approx(1.96 * last["league/anchored_sigma"], rel=1e-3)
    rows = [[{"global_step": 1, "eval/mistake_rate": rate}] for rate in (0.1, 0.4)]
    chart = make_charts({"two": [replace(run, metrics=metrics) for metrics in rows]})[0]
    assert list(chart.table())[1][2:] == (0.25, 0, 1)


def test_known_players_score_what_the_report_marks():
    measured = {name: evaluate(name).mistake_rate for name in KNOWN_MISTAKE_RATES}
    assert measured == pytest.approx(KNOWN_MISTAKE_RATES, abs=0.0006)


@pytest.mark.filterwarnings("error")
def test_figures_have_whole_labels_distinct_colours_and_any_script(caplog):
    curve = Curve(*np.array([[1, 2], [1e-7, 3e-7], [np.nan, np.nan]]))
    chart = Curves("kl", "KL", "", {"実験": curve}, {"実験": curve}, (0, 1), (), log_scale=False)
    assert ">2e\N{MINUS SIGN}07<" in drawing.as_svg(chart)
    assert drawing.as_pdf(chart).startswith(b"%PDF") and not caplog.records
    assert len({drawing.colour(index) for index in range(MAX_RUNS)}) == MAX_RUNS


def test_run_that_has_only_just_begun_has_a_report(c4ppo):
    with open_run(tiny(run_dir="run", env_id="tic_tac_toe")):
        assert c4ppo("report", "run").status == 0
    assert "(unfinished)" in Path("run/report.html").read_text("utf-8")


def test_a_report_before_the_first_checkpoint_agrees_with_the_metrics(page):
    with Trainer(tiny(run_dir="run", checkpoint_seconds=1000, total_timesteps=10**5)) as trainer:
        for _ in range(5):
            next(trainer)
        write_report("run", figures="paper")
        rated = [row for row in load_metrics("run") if "league/rating" in row]
    rows = csv.DictReader(Path("paper/rating.csv").read_text().splitlines())
    assert [float(row["rating"]) for row in rows] == [row["league/rating"] for row in rated]
    page.emulate_media(color_scheme="dark")
    page.goto(Path("run/report.html").resolve().as_uri())
    text = page.inner_text("body")
    assert "Written at 20" in text and "No trained snapshot" in text and "Payoffs" not in text
    ink = page.locator("svg text").first.evaluate("text => getComputedStyle(text).fill")
    assert ink == "rgb(226, 232, 240)"


def test_thinning_has_one_window_and_the_csv_every_point(smoke_run):
    [run] = load_groups({"": [smoke_run]}, None)[""]
    rows = [{"global_step": step + 1, "mine": (-1) ** step} for step in range(367)]
    chart = make_charts({"a": [replace(run, metrics=rows)]}, ["mine"])[0]
    assert not chart.thinned["a"].values.any() and chart.thinned["a"].moves[-1] == 366.5
    assert "mean of 2 logged values" in chart.caption and len(list(chart.table())) == 368


def test_each_game_has_its_own_axis_for_ratings(smoke_run):
    runs = {"c4": [smoke_run], "ttt": [train(tiny(env_id="tic_tac_toe", total_timesteps=128))]}
    charts = [c for c in make_charts(load_groups(runs, None)) if c.name.startswith("rating")]
    assert [chart.title for chart in charts] == ["Rating in c4", "Rating in tic_tac_toe"]
    assert [[bool(len(c.moves)) for c in chart.curves.values()] for chart in charts] == [
        [True, False],
        [False, True],
    ]


@pytest.mark.parametrize("values", [(-1.25e-4, -1e-4), (1_000_008, 1_000_012), (0.5, 0.5000001)])
def test_labels_are_distinct_apart_and_within_the_figure(values):
    curves = {"a": Curve(*np.array([[1100, 9000], values, [np.nan, np.nan]]))}
    levels = [("one", values[0]), ("two", values[0])]
    figure = drawing._draw(Curves("m", "", "", curves, curves, (-np.inf, np.inf), levels, True))
    figure.draw_without_rendering()
    axes = figure.axes[0]
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        shown = [t.label1 for t in axis.get_major_ticks() if low <= t.get_loc() <= high]
        assert 2 < len(shown) == len({label.get_text() for label in shown})
        assert all(label.get_window_extent().x0 >= 0 for label in shown)
    assert abs(axes.texts[0].get_position()[1] - axes.texts[1].get_position()[1]) > 0.05


def test_equal_runs_are_not_called_uneven_and_every_run_is_in_the_legend(page):
    rare = {"admission": "win-rate", "total_timesteps": 256, "network": "mlp"}
    runs = [train(tiny(**rare, win_rate_threshold=threshold)) for threshold in (0, 1)]
    [file] = write_report(runs, "group.html", group_by=["max_seconds", "opponents"])
    text = file.read_text("utf-8")
    assert "differ in length" not in text and "max_seconds = none, opponents = none" in text
    copies = [shutil.copytree(runs[1], f"a run with quite a long name, {n}") for n in range(8)]
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(write_report(copies)[0].resolve().as_uri())
    assert page.locator(".legend").first.evaluate("l => l.scrollHeight === l.clientHeight")


def test_bad_input_is_refused_and_no_other_file_is_replaced(c4ppo, smoke_run):
    (shutil.copytree(smoke_run, Path("emptied")) / "config.toml").write_text("")
    assert "config.toml is damaged" in c4ppo("report", "emptied").refusal
    assert "not a run folder" in c4ppo("report", "nowhere").refusal
    assert "did you mean seed" in c4ppo("report", smoke_run, "--group-by", "seeds").refusal
    assert "not a report" in c4ppo("report", smoke_run, "--out", smoke_run / "config.toml").refusal
