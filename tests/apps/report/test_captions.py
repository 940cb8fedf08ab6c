"""A report names what it draws, and promises nothing that it lacks."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.colors import to_rgb

from c4ppo import Config, train, write_report
from c4ppo.apps.report import drawing, mixtures
from c4ppo.apps.report.charts import MixtureWeights, OpeningMap, SampledPayoffMap, make_charts
from c4ppo.apps.report.runs import FirstMoves, load_groups
from c4ppo.apps.report.scales import EXACT_EXPLOITABILITY, MIXTURE_EXPLOITABILITY
from c4ppo.apps.report.sweeps import Results

SMALL = {"num_envs": 8, "total_timesteps": 64, "n_eval_matches": 1, "network": "mlp-small"}
SLOW = pytest.mark.slow


@pytest.fixture
def run(smoke_run):
    return load_groups({"": [smoke_run]}, None)[""][0]


def test_every_member_with_weight_is_named(run):
    members = [(1000 + n, weight) for n, weight in enumerate([0, 0.2, 0.15] + [0.65 / 20] * 20)]
    chart = MixtureWeights("", "", "", run, members, [])
    assert chart.listed[:2] == ["step-1001: 20.0%", "step-1002: 15.0%"] and len(chart.listed) == 22
    svg = drawing.as_svg(chart)
    assert "step-1001" in svg and "step-1002" in svg and "7 others" in svg


def test_an_even_pair_has_a_colour_and_one_that_never_played_has_none(run):
    payoffs = np.array([[0, np.nan], [np.nan, 0]])
    chart = SampledPayoffMap("", "", "", replace(run, steps=[0, 1]), payoffs)
    (even, unplayed), _ = (
        drawing._draw(chart).axes[0].images[0].to_rgba(np.ma.masked_invalid(payoffs))
    )
    assert np.ptp(even[:3]) > 0.2 and unplayed[3] == 0


@SLOW
def test_the_opening_shows_the_legal_moves_by_name(page):
    folder = train(Config(env_id="chess", opening_moves=0, **SMALL))
    page.goto(write_report(folder, figures="out")[0].resolve().as_uri())
    labels = page.locator("figure", has_text="The opening move").locator("text").all_text_contents()
    rows = list(csv.DictReader(Path("out/opening-1.csv").read_text().splitlines()))
    assert {"e4", "Nf3"} <= {row["name"] for row in rows} <= set(labels)
    assert len({row["move"] for row in rows}) == 20


def test_the_likeliest_of_many_opening_moves_is_kept(run):
    policies = torch.full((2, 50), 0.01).index_fill(1, torch.tensor([37]), 0.51)
    chart = OpeningMap("", "", "", run, FirstMoves({n: f"m{n}" for n in range(50)}, policies))
    assert "m37" in chart.drawn()[0] and len(chart.drawn()[0]) == 20


def test_figures_of_several_games_are_named_after_them(run):
    others = [replace(run, game=replace(run.game, name=name)) for name in ("a/b", "a b", "A:B")]
    names = [chart.name for chart in make_charts({str(n): [r] for n, r in enumerate(others)})]
    assert [n for n in names if "rating" in n] == ["rating-a-b", "rating-a-b-2", "rating-A-B-3"]


def test_notes_speak_only_of_margins_and_differences_that_are_there():
    variants, heading = {"base": [], "other": []}, ["", "seeds", "rating"]
    single = Results(variants, table=[heading, ["base", "1", "5"], ["other", "1", "6"]])
    single = replace(single, differences=[heading, ["other minus base", "1", "+1"]])
    assert "95%" not in single.note_on_means + single.note_on_differences
    lone = Results(variants, table=[heading, ["other", "2", "6 +/- 1"]])
    assert "95%" in lone.note_on_means
    assert lone.note_on_differences == "All runs of base failed, so nothing is compared with them."


@pytest.mark.parametrize("is_psro", [False, True])
def test_in_a_tie_neither_is_the_better_player(is_psro):
    row = {EXACT_EXPLOITABILITY: 0.05601, MIXTURE_EXPLOITABILITY: 0.05599}
    assert mixtures.comparison([row], "run", is_psro=is_psro).endswith("They are equally good.")
    assert mixtures.better_player(row, "run", is_psro=is_psro) == "run"


@pytest.mark.parametrize("page_colour", ["#ffffff", "#1e293b"])
def test_every_curve_stands_out_from_a_light_and_a_dark_page(page_colour):
    def brightness(colour):
        return np.array(to_rgb(colour)) ** 2.2 @ [0.2126, 0.7152, 0.0722] + 0.05

    ratios = np.array([brightness(drawing.colour(n)) for n in range(100)]) / brightness(page_colour)
    assert np.maximum(ratios, 1 / ratios).min() > 1.9


@SLOW
def test_a_psro_sweep_of_large_games_has_a_strength_and_tells_their_settings_apart(c4ppo, page):
    Path("s.toml").write_text(
        "seeds = 1\n[settings]\npsro = true\nnum_envs = 8\ntotal_timesteps = 128\n"
        "n_eval_matches = 1\npayoff_games = 4\n[variants]\nplain = {}\n"
        "[panels]\na = { env_id = 'phantom_ttt' }\nb = { env_id = 'hex(board_size=5)' }\n"
    )
    said = c4ppo("sweep", "s.toml", "--jobs", 1).out
    page.goto(Path("runs/s/report.html").resolve().as_uri())
    for text in (said, page.inner_text("body")):
        assert "score_against_greedy" in text and "one seed" in text
        assert "given different settings" in text


@SLOW
def test_a_report_shows_in_firefox(firefox, smoke_run):
    firefox.visit(write_report(smoke_run, "report.html")[0].resolve().as_uri())
    sizes = "[...document.querySelectorAll('figure svg')].map((svg) => svg.clientHeight)"
    assert firefox.run(f"{sizes}.filter((height) => height > 150).length") == 8
    assert firefox.run("document.documentElement.scrollWidth <= innerWidth")
