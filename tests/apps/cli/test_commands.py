import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from c4ppo import Agent, Archive, load_metrics, make_env, train
from c4ppo.games.connect import exact
from tests.helpers import SMALL_BOARD, TINY, flags, tiny


@pytest.mark.slow
def test_older_command_line_runs(c4ppo):
    line = (
        "--env-id c4 --num-envs 1 --num-steps 64 --num-minibatches 1 --update-epochs 1 "
        "--total-timesteps 2000 --no-anneal-lr --no_cuda --n_eval_matches 1 --anchor_mu 1500"
    )
    result = c4ppo("train", *line.split())
    [run] = Path("runs").iterdir()
    assert result.status == 0 and f"eval {run}" in result.out and "warning" not in result.err
    assert {row["charts/learning_rate"] for row in load_metrics(run)} == {5e-3}
    assert Archive.load(run).rating.stats["random"] == 1500


@pytest.mark.slow
def test_flags_override_the_file_and_a_runs_config_is_accepted(c4ppo):
    first = c4ppo(
        "train", "--config", "plain", *flags(TINY), "--clip-vloss", "FALSE", "--json"
    ).json
    config = Path(first["run_dir"], "config.toml")
    second = c4ppo("train", "--config", config, "--seed=5", "--anneal_lr", "--json").json
    row = load_metrics(second["run_dir"])[-1]
    assert (row["network"], row["num_envs"], row["clip_vloss"], row["seed"]) == (
        "mlp",
        16,
        False,
        5,
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("trian", "invalid choice"),
        ("train --learning-rat 1", "did you mean --learning-rate"),
        ("train --learning-rate -1e-3", "greater than 0"),
        ("train --learning-rate nan", "learning_rate"),
        ("train --env-id go4", "unknown game"),
        ("train --config smok", "did you mean smoke"),
        ("train --anneal-lr maybe", "anneal_lr"),
        ("train --opponents gredy", "did you mean greedy"),
        ("train --env-id kuhn_poker --opponents minimax:2", "kuhn_poker hides"),
        ("train --num-envs 1e12", "GB of memory"),
        ("train --config smoke --run-dir file/run", "file"),
        ("eval random --positions missing", "missing: No such file"),
        ("eval random --positions file", "file, line 1"),
        ("eval random --positions .", "."),
        ("eval dominant --positions file", "only, not c4-dominant"),
        ("eval file", "not c4ppo's"),
        ("analyze random 3302", "0-based"),
        ("analyze random 44 --positions file", "not both"),
        ("match random", "required"),
        ("match random random --games 0", "--games"),
        ("match random random --opening-moves 50", "from 0 to 41"),
        ("match random random --record no/such", "no/such"),
        ("match dominant random --opening-moves 2", "with random moves"),
        ("match ~nobody/run random", "no player or file"),
        ("match random random --record .", "not an ordinary file"),
        ("match random random --env-id connect_four(rows=5-6)", "unknown game"),
        ("league . --games 1e6", "20,000"),
        ("league .", "no archive file"),
        ("eval random --positions /dev/zero", "larger than the limit"),
        ("estimate random --games /dev/zero", "larger than the limit"),
        ("train --env-id gomoku(size=100,dims=5)", "too large"),
        ("train --env-id gomoku(size=40,dims=3)", "too large"),
        ("exploit random --max-seconds 0", "max_seconds"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(c4ppo, command, cause):
    Path("file").write_text("4489\n")
    Agent(make_env("c4-dominant")).save("dominant")
    assert cause in c4ppo(*command.split()).refusal
    assert sorted(path.name for path in Path().iterdir()) == ["dominant", "file"]


@pytest.mark.slow
def test_divergence_is_one_line_and_a_failure(c4ppo):
    result = c4ppo("train", *flags(SMALL_BOARD), "--learning-rate", "1e30")
    assert result.status == 1 and result.err.splitlines()[-1].startswith("error: training diverged")


@pytest.mark.parametrize("command", ["train", "eval", "analyze", "match", "league", "exploit"])
def test_each_command_has_help(c4ppo, command):
    assert command in c4ppo("--help").out
    assert "--json" in c4ppo(command, "--help").out


@pytest.mark.slow
def test_eval_uses_the_shipped_positions_and_the_ladder(c4ppo, smoke_run):
    found = c4ppo("eval", smoke_run, "--games", 2, "--json").json
    assert (found["positions"], list(found["by_set"])) == (3000, ["early", "middle", "late"])
    assert found["mistake_rate"] == pytest.approx(load_metrics(smoke_run)[-1]["eval/mistake_rate"])
    assert list(found["ladder"]) == ["random", "greedy", "minimax:4", "mcts:1000"]
    assert "mcts:1000" in c4ppo("eval", "greedy", "--games", 2).out


def test_eval_labels_a_file_with_the_solver_or_says_that_it_needs_it(c4ppo, monkeypatch):
    Path("mes pósitions").write_text("121212\n4453 -2\n")
    command = ("eval", "perfect", "--positions", "mes pósitions", "--json")
    found = c4ppo(*command).json
    assert (found["positions"], found["mistake_rate"], "ladder" in found) == (2, 0, False)
    monkeypatch.setattr(exact, "find_spec", lambda name: None)
    assert "solver extra" in c4ppo("eval", "random", *command[2:]).refusal


def test_analyze_gives_a_line_for_each_position_in_order(c4ppo, smoke_run):
    Path("p").write_text("4,4,5,3\n111111\n")
    printed = c4ppo("analyze", smoke_run, "--positions", "p", "--json").out
    first, second = map(json.loads, printed.splitlines())
    assert (first["moves"], second["moves"], second["policy"][0]) == ("4453", "111111", 0)
    assert first["policy"][first["best"] - 1] == max(first["policy"])
    alone = c4ppo("analyze", smoke_run, 4, 4, 5, 3, "--json").json
    assert alone["value"] == pytest.approx(first["value"], abs=1e-5) and len(alone["scores"]) == 7
    assert len(c4ppo("analyze", smoke_run, "--positions", "p").out.splitlines()) == 2


def test_analyze_draws_the_board_and_the_solvers_verdict(c4ppo):
    board, moves, _ = c4ppo("analyze", "greedy", "121212").out.split("\n\n")
    cells = [re.findall("[XO.]", row) for row in board.splitlines()]
    assert cells[2:6] == [list("......."), *[list("XO.....")] * 3]
    verdicts = [row.split()[-1] for row in moves.splitlines()]
    assert verdicts[:2] == ["solver", "win"] and verdicts[3:] == ["loss"] * 5


def test_match_reports_from_side_a_and_repeats_with_its_seed(c4ppo):
    command = ("match", "greedy", "random", "--games", "1e2")
    result = c4ppo(*command, "--json", "--record", "g.jsonl").json
    assert result["wins"] + result["draws"] + result["losses"] == 100 == result["distinct_games"]
    assert 0.7 < result["interval"][0] < result["score"] <= result["interval"][1]
    assert len(Path("g.jsonl").read_text().splitlines()) == 100
    assert result == c4ppo(*command, "--json").json != c4ppo(*command, "--json", "--seed", 1).json
    assert "moving second" in c4ppo(*command).out


@pytest.mark.slow
def test_league_cross_plays_runs_and_marks_what_is_only_predicted(c4ppo, smoke_run):
    shutil.copytree(smoke_run, "long")
    train(tiny(run_dir="short"))
    options = ("--rounds", 1, "--games", 20)
    found = c4ppo("league", "long", "short", *options, "--json").json
    assert found == c4ppo("league", "short", "long", *options, "--json").json
    names, payoffs = [entry["name"] for entry in found["ratings"]], found["payoffs"]
    assert names[0].startswith("long@") and names.count("random") == 1 and len(names) == 14
    across = [
        payoffs["predicted"][i][j]
        for i, a in enumerate(names)
        for j, b in enumerate(names)
        if a.startswith("long") and b.startswith("short")
    ]
    assert set(across) == {True, False}
    assert sum(found["nash"].values()) == pytest.approx(1)
    assert c4ppo("match", names[0], "random", "--games", 2).status == 0
    assert "Cycles" in c4ppo("league", "long", *options).out
    train(tiny(run_dir="other", env_id="tic_tac_toe"))
    assert "another game" in c4ppo("league", "long", "other").refusal


def test_league_reports_a_cycle(c4ppo):
    archive, names = Archive(), ["paper", "rock", "scissors"]
    for name in names:
        archive.add(name, "random")
    for index, name in enumerate(names):
        archive.rating.record(names[index - 1], name, 50, 0, 0)
    archive.save(".")
    found = c4ppo("league", ".", "--rounds", 0, "--json").json
    assert " ".join(names) in " ".join(2 * found["cycles"][0]) and len(found["cycles"]) == 1
    assert found["nash"] == pytest.approx(dict.fromkeys(names, 1 / 3))


@pytest.mark.slow
def test_exploiter_beats_a_fixed_player_and_can_be_trained_against(c4ppo):
    Agent(make_env()).save("victim")
    found = c4ppo("exploit", "victim", "--total-timesteps", 1e5, "--games", 200, "--json").json
    assert found["interval"][0] > 0.7
    assert all(len(line["moves"]) % 2 != line["seat"] for line in found["lines"]) and found["lines"]
    assert load_metrics(found["run_dir"])[0]["self_play_share"] == 0
    assert load_metrics(found["run_dir"])[0]["initial_weights"] == "victim"
    run = train(tiny(opponents=[found["run_dir"]]))
    assert Archive.load(run).payoffs.games(found["run_dir"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pretrained", "random", "greedy"])
def test_run_with_a_built_in_players_name_is_not_passed_over_in_silence(c4ppo, name):
    trained = c4ppo("train", *flags(TINY), "--run-dir", name)
    assert f"eval ./{name}\n" in trained.out and "warning" not in trained.err
    assert c4ppo("analyze", f"./{name}", 44).status == 0
    assert f"write ./{name}" in c4ppo("analyze", name, 44).refusal
    assert tiny(initial_weights=Path(name)).initial_weights == f"./{name}"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_run_whose_name_is_not_utf_8_works_in_every_command(c4ppo):
    run = os.fsdecode(b"caf\xe9")
    for command in [
        ("train", *flags(SMALL_BOARD), "--run-dir", run),
        ("match", run, "random", "--games", 2, "--record", f"{run}.jsonl"),
        ("league", run, "--rounds", 0),
        ("report", run, "--figures", run),
        ("train", *flags(SMALL_BOARD), "--opponents", run),
    ]:
        assert c4ppo(*command).status == 0
