import multiprocessing
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from c4ppo import Agent, load_metrics, make_env
from c4ppo.apps.sweep import plot, workers
from c4ppo.apps.sweep.differences import paired_differences
from c4ppo.apps.sweep.experiment import Experiment, Trial, read_experiment
from c4ppo.apps.sweep.measures import measures_of, reached_stop, summary
from c4ppo.apps.sweep.tables import differences_table, means_table
from c4ppo.training.exploit import exploiter_config
from tests import own
from tests.helpers import COMMAND, FIXTURES, ROOT

EXPERIMENT = f"""
seeds = 2
curve = "losses/entropy"
measures = ["mistake_rate", "moves_to_stop", "losses/loss"]
stop_at = {{ global_step = 128 }}
[settings]
num-envs = 8
threads = "none"
total_timesteps = 640
n_eval_matches = 1
[variants."a $ b"]
learning_rate = 1e-5
[variants.own]
network = '{own.__file__}:Other'
"""


@pytest.mark.slow
def test_sweep_ends_in_a_table_and_a_report_and_keeps_its_finished_runs(c4ppo):
    Path("tiny.toml").write_text("\ufeff" + EXPERIMENT, "utf-8", newline="\r\n")
    rows = c4ppo("sweep", "tiny.toml", "--jobs", 2).out.splitlines()
    assert [row.split("  ")[0] for row in rows[1:3]] == ["a $ b", "own"]
    assert all("% +/- " in row and "2 of 2" in row for row in rows[1:3])
    assert Path("runs/tiny/plot.png").read_bytes().startswith(b"\x89PNG")
    assert "the mean of its group's runs" in Path("runs/tiny/report.html").read_text("utf-8")
    before = load_metrics(sorted(Path("runs/tiny").glob("*-?")))
    assert [row["global_step"] for row in before] == [64, 128] * 4

    Path("tiny.toml").write_text(EXPERIMENT.replace("learning_rate = 1e-5", ""))
    outcome = c4ppo("sweep", "tiny.toml", "--jobs", 1)
    assert outcome.status == 2 and "2 of the 4 runs failed" in outcome.err
    assert "learning_rate can't change" in outcome.err and outcome.out.count("2 of 2") == 1
    assert load_metrics(sorted(Path("runs/tiny").glob("*-?"))) == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_no_worker_is_left_after_a_signal(number):
    Path("long.toml").write_text(
        "[settings]\nenv_id = 'tic_tac_toe'\nnum_envs = 8\nn_eval_matches = 1\n"
        "checkpoint_seconds = 0\nnetwork = 'mlp'\nwandb_group = 'unused'"
    )
    with subprocess.Popen(
        [*COMMAND, "sweep", "long.toml", "--jobs", "1"], stderr=subprocess.PIPE
    ) as sweep:
        metrics = Path("runs/long/default-1/metrics.jsonl")
        while not (metrics.exists() and metrics.stat().st_size):
            assert sweep.poll() is None
            time.sleep(0.1)
        children = psutil.Process(sweep.pid).children(recursive=True)
        sweep.send_signal(number)
        errors = sweep.communicate(timeout=60)[1]  # it ends only once every process has let go
    assert children and b"Traceback" not in errors and not Path("runs/long/default-2").exists()
    alive = psutil.wait_procs(children, timeout=1)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    assert number == signal.SIGKILL or (sweep.returncode == 143 and b"To go on" in errors)
    assert number == signal.SIGKILL or b"warning: wandb_group has no effect" in errors


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[variants.a]\nlearning_rat = 1", "variant 'a': unknown setting 'learning_rat'"),
        ("gamma = 1", "go under [settings]"),
        ("[settings]\nseed = 1", "sets seed itself"),
        ("[variants]\n'a b' = {}\n'A-b' = {}", "would share the folder"),
        ("seeds = 0", "seeds"),
        ("[exploiter]\ngama = 1", "[exploiter]: unknown setting 'gama'"),
        ("seeds = 60\n[variants]\na = {}\nb = {}", "the limit is 100"),
    ],
)
def test_bad_experiment_is_refused_before_any_run(c4ppo, text, cause):
    Path("bad.toml").write_text(text)
    assert cause in c4ppo("sweep", "bad.toml").refusal and not Path("runs").exists()


def test_table_takes_in_a_config_under_its_own_settings():
    Path("mine.toml").write_text("gamma = 0.5\nent_coef = 0.5")
    Path("two.toml").write_text(
        "seeds = 1\n[variants]\n"
        "shipped = { config = 'plain' }\nbeside = { config = 'mine.toml', gamma = 0.75 }"
    )
    shipped, beside = (trial.settings for trial in read_experiment(Path("two.toml"), Path())[1])
    assert shipped["network"] == "mlp" and "config" not in shipped
    assert beside == {"gamma": 0.75, "ent_coef": 0.5}


@pytest.mark.slow
def test_sweep_counts_the_defences_that_exploit_finds(c4ppo):
    Path("holes.toml").write_text(
        "seeds = 1\nmeasures = ['defences_that_win']\n"
        f"[settings]\ninitial_weights = '{FIXTURES}/v1/pretrained.safetensors'\n"
        "num_envs = 8\ntotal_timesteps = 1\nn_eval_matches = 1"
    )
    counted = c4ppo("sweep", "holes.toml", "--jobs", 1).out.splitlines()[1].split()[-1]
    found = c4ppo("exploit", "runs/holes/default-1", "--method", "search", "--beam", 1).out
    assert 0 < int(counted) < 49 and f" {counted} of the 49" in found


def test_summary_has_students_margin():
    assert summary("mistake_rate", [0.04, 0.05, 0.06]) == "5.0% +/- 2.5%"
    assert summary("mistake_rate", [0.04, None]) == "4.0% (1 of 2)"
    assert summary("moves_to_stop", [None, 3000, 2000]) == "2 of 3: 2k, 3k"


@pytest.mark.parametrize(
    "path",
    sorted(ROOT.glob("scripts/experiments/*.toml")),
    ids=lambda p: p.stem,
)
def test_shipped_experiments_are_valid(path):
    assert len(read_experiment(path, Path())[1]) >= 6


def test_only_a_metric_that_was_logged_stops_a_run():
    experiment = Experiment(stop_at={"mine": -1}, stop_below={"mistake_rate": 0.08})
    rows = [{}, {"mine": -2, "eval/mistake_rate": 0.3}, {"mine": -1}, {"eval/mistake_rate": 0.05}]
    assert [reached_stop(experiment, row) for row in rows] == [
        None,
        None,
        "mine >= -1",
        "eval/mistake_rate <= 0.08",
    ]


def test_exploiter_keeps_the_victims_sequence_and_takes_every_setting():
    Agent(make_env("c4-dominant", dominant_sequence="111")).save("victim")
    config = exploiter_config("victim", 0, "c4-dominant", learning_rate=1e-4, league_interval=2)
    assert (config.dominant_sequence, config.learning_rate, config.league_interval) == (
        "111",
        1e-4,
        2,
    )


SMALL = "seeds = 1\n{}\n[settings]\nnum_envs = 8\ntotal_timesteps = 256\nn_eval_matches = 1\n"


@pytest.mark.slow
def test_sweep_that_is_run_again_with_an_earlier_stop_gives_a_fresh_folders_results(c4ppo):
    for stop in (192, 128):
        rule = f"measures = ['moves_to_stop', 'moves']\nstop_at = {{ moves = {stop} }}"
        Path("s.toml").write_text(SMALL.format(rule) + "network = 'mlp'")
        outcome = c4ppo("sweep", "s.toml", "--json")
        assert outcome.json["runs"][0]["moves_to_stop"] == outcome.json["runs"][0]["moves"] == stop
    assert "Training" not in outcome.err


@pytest.mark.slow
def test_sweep_that_is_run_again_refuses_changed_code_and_players(c4ppo):
    Path("idea.py").write_text("import size\ndef bonus(data): return size.SIZE * data.rewards")
    Path("size.py").write_text("SIZE = 0.1")
    Agent(make_env(), "mlp").save("rival")
    parts = "network = 'mlp'\nreward_bonus = 'idea.py:bonus'\nopponents = ['rival']"
    Path("s.toml").write_text(SMALL.format("") + parts)
    assert c4ppo("sweep", "s.toml").status == 0
    Path("size.py").write_text("SIZE = 0.2")
    assert "the code of reward_bonus has changed" in c4ppo("sweep", "s.toml").refusal
    Path("size.py").write_text("SIZE = 0.1")
    Agent(make_env(), "mlp").save("rival")
    assert "the player rival has changed" in c4ppo("sweep", "s.toml").refusal


@pytest.mark.slow
def test_released_sweep_goes_on_with_its_own_defaults(c4ppo):
    shutil.copytree(FIXTURES / "v2", ".", dirs_exist_ok=True)
    Path("sweep.toml").write_text(Path("sweep.toml").read_text().replace("seeds = 1", "seeds = 2"))
    runs = c4ppo("sweep", "sweep.toml", "--out", "sweep", "--jobs", 1, "--json").json["runs"]
    rows = load_metrics([run["run_dir"] for run in runs])
    assert [(row["seed"], row["rating_method"]) for row in rows[1::2]] == [(1, "fit"), (2, "fit")]


@pytest.mark.slow
def test_sweeps_report_has_its_results_and_any_way_of_naming_its_runs_works(c4ppo):
    Path("s.toml").write_text(
        "seeds = 1\ncurve = 'mistake_rate'\nstop_at = { moves = 128 }\n"
        "measures = ['exploiter_score', 'lost_positions']\n"
        "[settings]\nenv_id = 'c3-3x3'\nnetwork = 'mlp'\nnum_envs = 8\nn_eval_matches = 1\n"
        "league_interval = 1\n[exploiter]\nnum_envs = 8\ntotal_timesteps = 64\nn_eval_matches = 1\n"
        f"[variants]\ngood = {{}}\nbad = {{ extra_loss = '{own.__file__}:broken' }}"
    )
    said = c4ppo("sweep", "s.toml", "--jobs", 1)
    assert said.status == 2 and Path("runs/s/plot.png").exists()
    score, lost = said.out.splitlines()[1].split()[-2:]
    for paths, out in [
        (["runs/s"], "runs/s/report.html"),
        (["runs/s", FIXTURES / "v3/run"], "report.html"),
    ]:
        assert c4ppo("report", *paths, "--json").json == {"files": [out]}
        page = Path(out).read_text("utf-8")
        assert f'"exploiter_score">{score}<' in page and f'"lost_positions">{lost}<' in page
        assert "bad-1 failed" in page and "stopped at global_step &gt;= 128" in page
        assert "(unfinished)" not in page
    assert c4ppo("report", "--group-by", "seed", *Path("runs/s").iterdir()).status == 0
    page = Path("report.html").read_text("utf-8")
    assert "-exploiter" not in page and "s/bad-1" not in page and "bad-1 failed" in page


def test_every_panels_curves_are_within_the_plot(monkeypatch):
    experiment = Experiment(panels={"low": {}, "high": {}})
    trials = [Trial(panel, "default", 1, Path(panel), {}) for panel in experiment.panels]

    def logged(folder):
        return [{"global_step": step, "m": step * len(folder.name) ** 5} for step in (1, 2)]

    monkeypatch.setattr(plot, "read_metrics", logged)
    low, high = plot.draw_panels(experiment, "m", trials).axes[1].get_ylim()
    assert low < 3**5 < 2 * 4**5 < high


def test_a_seeds_line_ends_where_it_stopped(monkeypatch):
    trials = [Trial("", "default", seed, Path(str(seed)), {}) for seed in (2, 3)]

    def logged(folder):
        return [{"global_step": step, "m": step} for step in range(int(folder.name))]

    monkeypatch.setattr(plot, "read_metrics", logged)
    lines = plot.draw_panels(Experiment(), "m", trials).axes[0].lines
    assert [list(line.get_ydata()) for line in lines] == [[0, 1], [0, 1, 2], [0, 1, 1.5]]


def measured(values, name, settings_of_b=None, **more):
    """Runs of the variants a and b, with these values of one measure by variant and seed."""
    settings = {"a": {}, "b": settings_of_b or {}}
    return [
        (Trial("", variant, seed, Path(), settings[variant]), {name: value} | more)
        for variant, by_seed in values.items()
        for seed, value in by_seed.items()
    ]


def test_differences_are_paired_by_seed():
    experiment = Experiment(variants={"a": {}, "b": {}}, measures=["mistake_rate"])
    values = {"a": {1: 0.1, 2: 0.3, 3: 0.5, 4: 0.9}, "b": {3: 0.53, 1: 0.11, 2: 0.32}}
    runs = measured(values, "mistake_rate")
    [found] = paired_differences(experiment, runs)
    # The differences are 0.03, 0.01 and 0.02, and Student's t for three is 4.303.
    assert found.to_json() == {
        "variant": "b",
        "baseline": "a",
        "measure": "mistake_rate",
        "seeds": [3, 1, 2],
        "mean": pytest.approx(0.02),
        "interval": pytest.approx([-0.00484, 0.04484], abs=1e-5),
    }
    rows = differences_table([found], means_table(experiment, runs, set()))
    assert rows == [["", "seeds", "mistake_rate"], ["b minus a", "3", "+2.0% +/- 2.5%"]]


@pytest.mark.parametrize(
    ("name", "second", "settings", "complete", "count"),
    [
        ("moves_to_stop", 5, {}, 1, 1),
        ("moves_to_stop", None, {}, 1, 0),
        ("walk/lost_positions", 5, {}, 1, 1),
        ("walk/lost_positions", 5, {}, 0, 0),
        ("moves", 5, {"env_id": "c3-3x3"}, 1, 1),
        ("league/rating", 5, {"env_id": "c3-3x3"}, 1, 0),
        ("league/rating", 5, {"anchor_mu": 0}, 1, 0),
        ("lost_positions", 5, {"env_id": "c3-3x3"}, 1, 0),
    ],
)
def test_no_difference_is_taken_of_bounds_or_across_scales(name, second, settings, complete, count):
    experiment = Experiment(variants={"a": {}, "b": {}}, measures=[name])
    values = {"a": {1: 1, 2: 2}, "b": {1: 3, 2: second}}
    runs = measured(values, name, settings, **{"walk/complete": complete})
    assert len(paired_differences(experiment, runs)) == count


def test_walk_that_was_cut_short_is_a_lower_bound_and_meets_no_stop():
    name = "walk/lost_positions"
    experiment = Experiment(measures=["proven", name], stop_below={name: 30})
    cut, whole = {name: 21, "walk/complete": 0}, {name: 0, "walk/complete": 1}
    assert not reached_stop(experiment, cut) and reached_stop(experiment, whole)
    trial = Trial("", "default", 1, Path(), {})
    runs = [(trial, measures_of(experiment, [row], tries_proof=True)) for row in (cut, whole)]
    assert means_table(experiment, runs, set())[1] == ["default", "2", "1 of 2", "at least 10.5"]


POKER = """
[settings]
config = "poker"
env_id = "kuhn_poker"
num_envs = 16
total_timesteps = 200
league_interval = 1
n_eval_matches = 1
reward_bonus = "noisy.py:bonus"
[variants]
plain = {}
odd = { ent_coef = 0.01, wandb_group = "unused" }
"""
NOISY = """import logging
def bonus(data):
    logging.getLogger("c4ppo").info("A note on the way")
    return 0 * data.rewards
"""


@pytest.mark.slow
def test_poker_sweep_shows_warnings_exploitability_and_differences_that_agree(c4ppo, monkeypatch):
    Path("noisy.py").write_text(NOISY)
    Path("p.toml").write_text("seeds = 2" + POKER)
    with monkeypatch.context() as patch:  # a warm worker would not share this test's stderr
        patch.setattr(workers, "multiprocessing", multiprocessing)
        said = c4ppo("sweep", "p.toml", "--jobs", 1)
    assert said.err.count("warning: odd: wandb_group has no effect") == 1
    assert said.err.count("A note on the way") == 1
    heading = said.out.splitlines()[0].split()
    exact_measures = ["exploitability", "eval/mixture_exploitability"]
    assert heading == ["seeds", *exact_measures, "global_step", "charts/seconds"]
    assert "odd minus plain" in said.out

    Path("p.toml").write_text("seeds = 2\nstop_at = { moves = 1 }" + POKER)
    result = c4ppo("sweep", "p.toml", "--jobs", 1, "--json").json
    exact = {(run["variant"], run["seed"]): run["exploitability"] for run in result["runs"]}
    gaps = [exact["odd", seed] - exact["plain", seed] for seed in (1, 2)]
    assert result["differences"][0]["mean"] == pytest.approx(sum(gaps) / 2)
    page = Path("runs/p/report.html").read_text("utf-8")
    assert "odd minus plain" in page and page.count("moves, is left out") == 4
    assert all(f'"Exploitability">{value:.4f}<' in page for value in exact.values())
