"""One name has one meaning, and a figure is of what it says."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from c4ppo import Agent, Archive, evaluate, exploitability, load_metrics, load_player, match, train
from c4ppo.apps.report.charts import Curve, mean_curve
from c4ppo.apps.report.headlines import headlines
from c4ppo.apps.report.runs import load_run
from c4ppo.evaluation import solving
from c4ppo.evaluation.mistakes import assess
from c4ppo.games.answers import UNSOLVED
from c4ppo.league.ranking import Ranking
from c4ppo.ratings.rating import OpenSkillRating
from tests.helpers import FIXTURES, ROOT, leftmost, small, tiny, with_stones

NET = f"{FIXTURES}/0.3.0/parts.py:Net"
TIC_TAC_TOE = f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"


def ring_rated_by_the_fit():
    """Some pairs have never met, so the mixture depends on whose predictions it takes."""
    archive = Archive("c3-3x3", OpenSkillRating(method="fit"))
    for name in "abcde":
        archive.add(name, Agent("c3-3x3", "mlp-small"))
    for a, b, wins in [("a", "b", 9), ("b", "c", 7), ("c", "a", 8), ("d", "a", 7), ("b", "e", 4)]:
        archive.rating.record(a, b, wins, 0, 10 - wins)
    Path("ring").mkdir()
    archive.save("ring")
    return "ring"


@pytest.mark.parametrize("run", [ring_rated_by_the_fit, "v2/run", "v1/run", "0.3.0/psro-run"])
def test_every_way_to_the_nash_mixture_gives_the_same_weights(c4ppo, run):
    run = run() if callable(run) else FIXTURES / run
    archive = Archive.load(run, NET)
    weights = dict(zip(archive.snapshots, archive.nash_weights().tolist(), strict=True))
    members = [weight for weight in weights.values() if weight]
    assert load_player(f"mix:{run}", NET).weights == pytest.approx(members)
    printed = c4ppo("league", run, "--games", 2, "--rounds", 1, "--network", NET, "--json").json
    assert printed["nash"] == pytest.approx(dict.fromkeys(archive, 0) | weights)
    assert sum(Ranking.of(archive).nash.values()) == pytest.approx(1)


def test_figures_after_psro_are_the_mixtures():
    run = train(small(psro=True, network="mlp-small", matchmaking="uniform", payoff_games=2))
    last = load_metrics(run)[-1]
    assert last["eval/mistake_rate"] == pytest.approx(evaluate(run).mistake_rate)
    of_network = evaluate(run / "agent.safetensors").mistake_rate
    assert last["eval/network_mistake_rate"] == pytest.approx(of_network)
    assert of_network != pytest.approx(last["eval/mistake_rate"])
    assert headlines(load_run(FIXTURES / "0.3.0/psro-run", NET))["Exploitability"] == "0.4546"
    assert "Mistakes" not in headlines(load_run(FIXTURES / "0.3.0/board-psro-run", NET))


def sweep(c4ppo, top, settings):
    brief = "num_envs = 4\nn_eval_matches = 1\ntotal_timesteps = 64\nnetwork = 'mlp-small'"
    Path("s.toml").write_text(f"seeds = 1\n{top}\n[settings]\n{brief}\n{settings}")
    return c4ppo("sweep", "s.toml", "--jobs", 1, "--out", "out", "--json")


@pytest.mark.slow
def test_sweeps_exploitability_is_that_of_the_runs_result(c4ppo):
    settings = "env_id = 'kuhn_poker'\npsro = true\nleague_interval = 2\npayoff_games = 20"
    [run] = sweep(c4ppo, "", settings).json["runs"]
    exact = exploitability(run["run_dir"]).exploitability
    assert run["exploitability"] == pytest.approx(exact) != run["eval/exploitability"]


@pytest.mark.slow
def test_sweep_measures_what_its_runs_do_not_log(c4ppo):
    solving._within_the_solvers_reach.cache_clear()  # other tests give the solver less time
    top = "measures = ['eval/exploitability', 'mistake_rate']"
    done = sweep(c4ppo, top, f"env_id = '{TIC_TAC_TOE}'")
    [run] = done.json["runs"]
    assert run["eval/exploitability"] == exploitability(run["run_dir"], TIC_TAC_TOE).exploitability
    assert run["mistake_rate"] == evaluate(run["run_dir"], env_id=TIC_TAC_TOE).mistake_rate
    assert "no run has logged" not in done.err


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ("measures = ['exploitability']", "use exploiter_score"),
        ("measures = ['exploitability']\n[exploiter]\nseed = 1", "exploiter"),
        ("curve = 'eval/exploitability'", "only in a game of up to 30,000 histories"),
        ("stop_below = { stored_moves = 1 }", "only with store_moves"),
        ("measures = ['moves_to_stop']", "needs stop_at"),
    ],
)
def test_sweep_that_asks_for_what_no_run_gives_is_refused_before_training(c4ppo, top, cause):
    assert cause in sweep(c4ppo, top, "").refusal and not Path("out").exists()


def test_stored_sweep_calls_its_exploiters_score_by_the_new_name(c4ppo):
    shutil.copytree(FIXTURES / "0.3.0" / "sweep", "sweep")
    c4ppo("report", "sweep")
    assert "exploiter_score" in Path("sweep/report.html").read_text()


def test_moves_beyond_the_solver_are_not_counted_as_good():
    positions = with_stones(0, 14, 60)
    is_free = [row for row, scores in enumerate(positions.scores) if scores[0] != -99][:4]
    first_moves = [UNSOLVED, UNSOLVED, -1, 1]
    positions = replace(
        positions,
        moves=positions.moves[is_free],
        sets=["all"] * 4,
        scores=[(score, *[1] * 6) for score in first_moves],
    )
    found = assess(leftmost, positions)
    assert (found.mistake_rate, found.good_moves, found.unsolved_moves) == (0.5, 0.5, 0.5)
    assert found.interval[0] < 0.25 and found.interval[1] > 0.75


@pytest.mark.slow
def test_first_logged_outcomes_are_like_the_later_ones():
    frozen = {"learning_rate": 1e-9, "network": "mlp-small", "self_play_share": 1}
    size = {"num_envs": 2048, "total_timesteps": 2048 * 8 * 12, "league_interval": 99}
    rows = load_metrics(train(tiny(**frozen, **size, env_id="c4-dominant", train_share=0.01)))
    rates = [row["env/dominant_rate"] for row in rows if "env/dominant_rate" in row]
    assert len(rates) >= 6 and rates[0] == pytest.approx(np.mean(rates[-5:]), abs=0.012)


def test_mean_curve_ends_on_the_mean_of_its_seeds_last_values():
    def seed(end, last):
        return Curve(np.array([500.0 + end % 7, end]), np.array([1.0, last]), np.full(2, np.nan))

    curve = mean_curve([seed(1000, 0.2), seed(1004, 0.3), seed(1009, 0.7)])
    assert curve.values[[0, -1]] == pytest.approx([1, 0.4], abs=0.01)
    timed = mean_curve([seed(1000, 0.2), seed(1100, 0.6)], of_one_length=True)
    assert timed.values[-1] == pytest.approx(0.4) and np.isfinite(timed.margins).all()


def test_match_of_two_distinct_games_names_the_flag_that_varies_them():
    torch.manual_seed(1)
    a, b = (Agent(TIC_TAC_TOE, "mlp-small") for _ in range(2))
    assert "add --opening-moves 2" in str(match(a, b, 10))
    assert "--opening-moves" not in str(match(a, b, 10, opening_moves=2))
