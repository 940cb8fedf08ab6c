"""A user's game, from training to its export, with no edit of the library."""

import io
import json
import shlex
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from PIL import Image

from c4ppo import (
    analyze,
    evaluate,
    exploitability,
    load_metrics,
    match,
    train,
    with_search,
)
from c4ppo.apps.export import check
from c4ppo.evaluation import solving
from c4ppo.support.own_code import load_code
from tests.helpers import ROOT, TINY, flags, leftmost, tiny

TIC_TAC_TOE = f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"
POPOUT = f"{ROOT}/examples/popout.py:PopOut"
KUHN = f"{ROOT}/examples/kuhn_poker.py:KuhnPoker"
AEC = f"{ROOT}/tests/aec_tic_tac_toe.py:AecTicTacToe"
BEFORE_A_WIN = {TIC_TAC_TOE: ("1 4 2 5", 3), AEC: ("1425", 3), POPOUT: ("1 7 pop 1 7 2 7 3", 7)}
each_board_game = pytest.mark.parametrize("game", BEFORE_A_WIN, ids=lambda g: g.split(":")[-1])


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    monkeypatch.setattr(solving, "_SECONDS_FOR_A_SET", 1)
    monkeypatch.setattr(solving, "_MOST_FROM_THE_END", 4)


@pytest.fixture
def run(shared_folder, game):
    """Trained once for each game. Tests only read it."""
    folder = shared_folder / game.split(":")[-1]
    with FileLock(folder.with_suffix(".lock")):
        settings = {"env_id": game, "network": "mlp-small", "total_timesteps": 128}
        return folder if folder.exists() else train(tiny(**settings, run_dir=folder))


@pytest.mark.slow
def test_tic_tac_toe_is_proven_and_the_run_says_what_it_chose_and_what_comes_next(c4ppo):
    short = flags({"env_id": TIC_TAC_TOE, "total_timesteps": 5e5, "n_eval_matches": 2})
    trained = c4ppo("train", "--config", "proof", "--run-dir", "run", *short)
    assert (
        "Chosen for TicTacToe: --network patterns --num-minibatches 4 --num-envs 256\n"
        in trained.err
    )
    assert trained.out.count("proven unbeatable") == 2
    suggested = shlex.split(trained.out.split("Next:\n")[1].splitlines()[0])[1:]
    assert suggested[0] == "exploit" and c4ppo(*suggested, "--json").json["exploitability"] == 0
    assert match("run", "perfect", 20, env_id=load_code(TIC_TAC_TOE)).draws == 20


@each_board_game
def test_search_and_analyze_find_the_win(c4ppo, game, run):
    moves, best = BEFORE_A_WIN[game]
    found = c4ppo("analyze", f"search:100:{run}", moves, "--env-id", game, "--json").json
    assert (found["best"], found["search"]["proven"]) == (best, "win")
    again = analyze(run, found["moves"], env_id=load_code(game), solve=False)
    assert again.policy == found["policy"] and "X" in str(again)


@each_board_game
def test_terminal_draws_it_and_gives_hints(c4ppo, monkeypatch, game, run):
    monkeypatch.setattr("c4ppo.evaluation.opinions._HINT_SIMULATIONS_IN_GENERAL", 10)
    monkeypatch.setattr("sys.stdin", io.StringIO("1\nh\nu\n5\nq\n"))
    played = c4ppo("play", run, "--env-id", game, "--json")
    assert played.json["moves"][0] == "5" and "Hint: play" in played.err and "X" in played.err


@each_board_game
def test_eval_tells_a_player_that_looks_ahead_from_one_that_does_not(game, run):
    weak, strong = (evaluate(player, env_id=load_code(game)) for player in (run, "minimax:2"))
    assert strong.missed_wins == 0 and strong.mistake_rate < weak.mistake_rate
    judged = 1 - weak.unsolved_moves
    assert weak.interval[1] >= judged * weak.mistake_rate + weak.unsolved_moves
    assert weak.unsolved_moves > 0.1 or game != POPOUT


@each_board_game
def test_a_hole_is_a_game_that_can_be_read_back(c4ppo, game, run):
    exact = "--method", "exact", "--seat", "second", "--plies", 9, "--env-id", game, "--json"
    lost = c4ppo("exploit", run, *exact).json["second"]["shortest_loss"]
    assert "the game is over" in c4ppo("analyze", run, lost, "--env-id", game).refusal


@pytest.mark.parametrize("game", [POPOUT, AEC, KUHN], ids=["batched", "aec", "chance"])
def test_a_record_is_replayed_with_a_frame_for_each_move(c4ppo, game, run):
    c4ppo("match", run, "random", "--games", 2, "--record", "games.jsonl", "--env-id", game)
    assert "add --env-id" in c4ppo("replay", "games.jsonl").refusal
    assert "not of TicTacToe" in c4ppo("replay", "games.jsonl", "--env-id", TIC_TAC_TOE).refusal
    assert c4ppo("replay", "games.jsonl", "--env-id", game).status == 0
    recorded = json.loads(Path("games.jsonl").read_text().splitlines()[0])
    with Image.open("game.gif") as animation:
        assert animation.n_frames == len(recorded["probabilities"]) + 1


@pytest.mark.slow
def test_a_record_gives_an_estimate(c4ppo):
    c4ppo("match", "random", "random", "--games", 40, "--record", "games", "--env-id", TIC_TAC_TOE)
    command = "estimate", "random", "--games", "games"
    assert "add --env-id" in c4ppo(*command).refusal
    found = c4ppo(*command, "--env-id", TIC_TAC_TOE, "--json").json
    assert found["estimates"]["is"]["value"] == pytest.approx(found["logged_value"], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("game", [POPOUT])
def test_onnx_file_says_what_it_takes_and_is_checked_on_real_positions(
    c4ppo, monkeypatch, game, run
):
    onnx = pytest.importorskip("onnx")
    monkeypatch.delattr(check, "sample_positions")  # which would give noise
    assert c4ppo("export", run, "--format", "onnx", "--env-id", game).status == 0
    described = {entry.key: entry.value for entry in onnx.load("agent.onnx").metadata_props}
    assert (described["game"], described["board_shape"]) == ("PopOut", "[2, 6, 7]")
    assert "(batch, 86)" in described["obs"] and "(batch, 14)" in described["action_mask"]


@pytest.mark.parametrize("game", [KUHN])
def test_kuhn_poker_gets_its_exact_best_response_and_nobody_peeks(c4ppo, game, run):
    assert exploitability("random", load_code(game)).exploitability == pytest.approx(11 / 24)
    assert "hides" in c4ppo("match", f"search:5:{run}", "random", "--env-id", game).refusal
    found = c4ppo("eval", run, "--env-id", game, "--games", 2, "--json").json
    assert (found["mistake_rate"], list(found["ladder"])) == (None, ["random", "greedy"])
    assert "--method exact" in found["left_out"][0]
    shown = c4ppo("analyze", run, "king jack bet", "--env-id", game).out
    assert "jack" in shown and "king" not in shown


@pytest.mark.parametrize(("game", "is_logged"), [(KUHN, True), (AEC, False)], ids=["kuhn", "aec"])
def test_a_run_logs_exploitability_only_where_that_is_quick(run, is_logged):
    assert ("eval/exploitability" in load_metrics(run)[-1]) == is_logged


def test_the_walk_is_the_same_for_a_batched_and_a_pettingzoo_game():
    first, second = (exploitability(leftmost, load_code(g)) for g in (TIC_TAC_TOE, AEC))
    assert first.exploitability == second.exploitability == 1
    assert len(first.first.shortest_loss) == len(second.first.shortest_loss) == 6


def test_an_instance_is_an_env_id_and_keeps_its_own_parameters():
    rules = load_code(POPOUT)()
    rules.max_moves = 3
    run = train(tiny(env_id=rules, network="mlp-small", total_timesteps=128))
    result = match(with_search(run, 4), "random", 4, env_id=rules)
    assert result.draws == 4 and torch.all((result.games.moves >= 0).sum(1) == 3)


@pytest.mark.slow
def test_sweep_measures_it_and_writes_a_report(c4ppo):
    settings = TINY | {"env_id": TIC_TAC_TOE, "network": "mlp-small", "total_timesteps": 128}
    lines = ["seeds = 1", 'measures = ["lost_positions"]', "[settings]"]
    lines += [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    Path("sweep.toml").write_text("\n".join([*lines, "[variants]", "default = {}"]))
    swept = c4ppo("sweep", "sweep.toml", "--out", "out", "--jobs", 1)
    assert swept.status == 0, swept.err
    found = exploitability("out/default-1", load_code(TIC_TAC_TOE))
    assert f" {found.first.lost_positions + found.second.lost_positions}" in swept.out
    assert c4ppo("report", "out", "--out", "report.html").status == 0
    assert "TicTacToe" in Path("report.html").read_text("utf-8")
