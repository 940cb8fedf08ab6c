"""Scripts that follow a release's docs keep working: its commands, flags, JSON keys and routes.

Add to these tests. Change what they call or expect only with an upgrade step in CHANGELOG.md.
"""

import io
import json
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.helpers import COMMAND, FIXTURES

V1 = FIXTURES / "v1"
RUN = V1 / "run"
FLAGS = sorted(
    {
        flags
        for file in V1.parent.glob("*/surface.json")
        for flags in json.loads(file.read_text())["flags"].items()
    }
)
MATCH = "wins draws losses score interval distinct_games by_seat"


def has(found, keys):
    return {*keys.split()} <= {*found}


@pytest.fixture
def ask(c4ppo):
    return lambda line: c4ppo(*line.format(run=RUN).split(), "--json").json


@pytest.mark.parametrize(("command", "flags"), FLAGS)
def test_every_flag_is_still_offered(c4ppo, command, flags):
    assert has(re.findall(r"--[\w-]+", c4ppo(command, "--help").out), f"{flags} --json")


@pytest.mark.slow
def test_train_takes_every_setting_as_a_flag(c4ppo):
    stored = tomllib.loads((RUN / "config.toml").read_text())
    del stored["format_version"]
    words = ["--config", "default"]
    for name, value in (stored | {"run_dir": "run", "wandb_tags": ["t"]}).items():
        values = value if isinstance(value, list) else [value]
        words += [f"--{name}", *values] if values else []
    assert has(c4ppo("train", *words, "--json").json, "run_dir global_step charts/SPS")
    files = "config.toml metrics.jsonl agent.safetensors archive.safetensors report.html"
    assert has([path.name for path in Path("run").iterdir()], files + " checkpoint.safetensors")


@pytest.mark.slow
def test_eval_and_analyze(ask):
    found = ask("eval {run} --games 2 --seed 1")
    keys = "positions mistake_rate interval by_set interval_by_set missed_wins missed_blocks"
    assert has(found, keys + " value_accuracy value_error ladder")
    assert has(found, "allowed_wins good_moves perfect_moves")
    assert has(found["ladder"]["mcts:1000"], MATCH)
    Path("p").write_text("4453\n")
    assert ask("eval greedy --positions p")["positions"] == 1
    for line in ("analyze {run} 4 4 5 3", "analyze search:5:{run} --positions p --solve"):
        found = ask(line)
        assert has(found, "moves best policy value")
        assert (found["moves"], found["scores"]) == ("4453", [-5, -5, -2, -3, -4, -2, -2])


@pytest.mark.slow
def test_match_replay_and_estimate(ask):
    found = ask("match random greedy --games 40 --opening-moves 2 --seed 1 --env-id c4 --record g")
    assert has(found, MATCH) and has(found["by_seat"], "first second")
    assert has(found["by_seat"]["first"], "wins draws losses")
    released = json.loads((V1 / "games.jsonl").read_text().splitlines()[0])
    assert has(json.loads(Path("g").read_text().splitlines()[0]), " ".join(released))
    assert ask("replay g --game 2 --out a.gif") == {"files": ["a.gif"]}
    found = ask("estimate {run} --games g --n-steps 1 --seed 1")
    assert has(found, "games logged_value effective_sample_size warnings")
    for name in ("is", "wis", "dm", "dr"):
        assert has(found["estimates"][name], "value interval gain gain_interval")


@pytest.mark.slow
def test_league_and_report(ask):
    found = ask("league {run} --rounds 1 --games 2 --seed 1")
    assert has(found, "ratings payoffs nash cycles")
    assert has(found["ratings"][0], "name mu sigma games")
    assert has(found["payoffs"], "names scores wins draws losses predicted")
    files = ask("report {run} --group-by seed --out r.html --figures f")["files"]
    assert has(files, f"r.html {Path('f/rating.pdf')} {Path('f/rating.csv')}")


@pytest.mark.slow
@pytest.mark.parametrize("length", ["--total-timesteps 1", "--max-seconds 0.001"])
def test_exploit(ask, length):
    options = "--games 20 --opening-moves 2 --seed 1 --run-dir x --threads 1"
    found = ask(f"exploit random {length} {options}")
    assert has(found, MATCH) and found["run_dir"] == "x"
    assert has(found["lines"][0], "moves seat games")


@pytest.mark.slow
def test_review_tournament_and_search_for_holes(ask):
    found = ask("review 1212121 --judge solver --player {run} --env-id c4")
    assert (found["game"], found["result"], found["judge"]) == ("1212121", 1, "solver")
    assert has(found["moves"][0], "ply played best mistake verdict before after evaluation proven")
    found = ask("tournament {run} random --games 2 --rating-method fit --env-id c4 --seed 1")
    assert has(found, "ratings payoffs nash cycles")
    assert has(
        found["ratings"][0], "name games mu sigma anchored_sigma openskill_mu openskill_sigma"
    )
    found = ask("exploit {run} --method search --beam 2")
    assert has(found, "holes defences_that_win defences") and has(found["holes"][0], "seat moves")


def test_export_shape_and_play(ask, monkeypatch):
    assert ask("export {run} --format kaggle --out s.py --seconds 0.5") == {"files": ["s.py"]}
    options = "--method exact --lookaheads 1 --updates 2 --payoffs 3 0 5 1 --plot p.png --seed 1"
    assert has(ask(f"shape {options}"), "reward_per_step cooperation")
    monkeypatch.setattr(sys, "stdin", io.StringIO("q\n"))
    assert ask("play --seat second --seed 1") == {"moves": "4", "result": None}


@pytest.mark.slow
def test_routes_of_the_play_server():
    line = f"play {RUN} --web --host 127.0.0.1 --port 0 --seat second --json"
    with subprocess.Popen([*COMMAND, *line.split()], stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            get = httpx.Client(base_url=url, timeout=300, trust_env=False).get
            assert "<title>" in get("/").text
            setup = get("/api/setup").json()
            assert setup["seat"] == 1 and has(setup["opponents"][2], "name has_network")
            assert has(get("/api/position?moves=4").json(), "policy value")
            won = get("/api/position?moves=1212121&opponent=1").json()
            assert (won["over"], won["winner"], won["legal"]) == (True, 0, [*range(1, 8)])
            assert won["line"] == won["stones"][::2] == [[1, row] for row in range(1, 5)]
            for strength in ("gentle", "normal", "strong", "strongest"):
                move = get(f"/api/move?moves=121212&opponent=1&strength={strength}").json()
                assert move["column"] in range(1, 8)
            assert get("/api/move?moves=1111111").status_code == 422
            assert get("/api/hint?moves=121212").json() == {"column": 1}
            assert get("/api/review?moves=1212121").json()["result"] == 1
        finally:
            server.send_signal(signal.SIGINT)


WALK = "positions lost_positions shortest_loss worst_result complete"
TINY_RUN = "--num-envs 8 --num-minibatches 2 --total-timesteps 64 --n-eval-matches 2"


@pytest.mark.slow
def test_proofs(ask):
    found = ask(f"train --config proof --env-id c3-3x3 --network mlp-small --run-dir p {TINY_RUN}")
    assert has(found, "proven") and has(found["first"], WALK)
    keys = "walk/positions walk/lost_positions walk/blunders walk/complete"
    assert has(json.loads(Path("p/metrics.jsonl").read_text().splitlines()[-1]), keys)
    assert has(ask("exploit p --method exact --seat second --plies 4")["second"], WALK)
    assert ask(f"train --config mend --initial-weights p --teacher p --env-id c3-3x3 {TINY_RUN}")


@pytest.mark.slow
def test_commands_in_openspiel_games(ask):
    options = "--config poker --max-seconds none --network mlp-small --run-dir k"
    assert ask(f"train --env-id kuhn_poker {options} {TINY_RUN}")["run_dir"] == "k"
    last = json.loads(Path("k/metrics.jsonl").read_text().splitlines()[-1])
    exact = ask("exploit k --method exact")["exploitability"]
    assert last["eval/exploitability"] == pytest.approx(exact, abs=1e-4)
    assert has(ask("match k random --games 4 --record g"), f"{MATCH} mean_payoff payoff_margin")
    assert has(json.loads(Path("g").read_text().splitlines()[0]), "payoff chance_seed")
    assert has(ask("match mcts:2 minimax:1 --games 2 --env-id hex(board_size=3)"), MATCH)
    assert has(ask("analyze minimax:1 #3 --env-id tic_tac_toe"), "moves best policy")


def test_later_keys_of_reviews_and_ratings(ask):
    found = ask("review 1212121 --judge solver")
    assert has(found, "forfeited lost_from_the_start most_hastening_ply")
    assert has(found["moves"][0], "hastens")
    found = ask("tournament greedy random --games 2")
    assert found["method"] == "openskill" and has(found["ratings"][0], "fit_mu fit_sigma")


@pytest.mark.parametrize(
    "typed", ["4453", "44 53", "[4,4,5,3]", "ddec", "1. d1 d2 2. e1 c1", "https://a.test/?pos=4453"]
)
def test_ways_of_typing_a_game(c4ppo, typed):
    assert c4ppo("replay", typed, "--out", "typed.gif").status == 0
    assert c4ppo("replay", "4453", "--out", "plain.gif").status == 0
    assert Path("typed.gif").read_bytes() == Path("plain.gif").read_bytes()


@pytest.mark.slow
def test_prove(ask):
    ask(f"train --env-id c3-3x3 --network mlp-small --run-dir p {TINY_RUN}")
    found = ask("prove p --out proven --seat first")
    assert has(found, "stored_moves") and has(found["first"], f"{WALK} by_position proven")
    assert ask("exploit proven --method exact")["stored_moves"] == found["stored_moves"]
    assert has(ask("analyze proven"), "stored")


@pytest.mark.slow
def test_psro_and_mixtures(ask):
    options = "--league-interval 2 --payoff-games 20 --run-dir k"
    found = ask(f"train --config psro --env-id matrix_rps {options} {TINY_RUN}")
    assert has(found, "better_player eval/exploitability eval/mixture_exploitability")
    assert has(found, "mixture/members mixture/payoff_games mixture/exploiter_payoff")
    assert has(found, "mixture/exploitability_lower_bound")
    for player in ("k", "mix:k"):
        exact = ask(f"exploit {player} --method exact")["exploitability"]
        assert exact == pytest.approx(found["eval/mixture_exploitability"], abs=1e-4)
    assert has(ask("exploit k --total-timesteps 1 --games 4"), "exploitability_lower_bound")
