import json
from pathlib import Path

import numpy as np
import pytest

from c4ppo import (
    Agent,
    Archive,
    Config,
    evaluate,
    export_agent,
    kaggle_player,
    load_player,
    make_env,
    match,
    rollout,
    train,
)
from c4ppo.agents.players import kaggle
from c4ppo.agents.players.player import ask
from c4ppo.support.errors import InputError
from tests.helpers import Linear, leftmost, rightmost, tiny, turn_at

LEFTMOST = "def act(obs, cfg):\n    return obs.board[: cfg.columns].index(0)\n"


def bot(source):
    Path("bot.py").write_text(source)
    return "kaggle:bot.py"


def test_bot_is_told_what_kaggle_tells_it_in_either_seat():
    seen = []
    ask(kaggle_player(lambda obs, cfg: seen.append((obs, cfg)) or 0), turn_at("4453", "445"))
    (first, configuration), (second, _) = seen
    board = [0] * 31 + [2] + [0] * 5 + [2, 1, 1, 0, 0]
    assert first == {"board": board, "mark": 1, "step": 4, "remainingOverageTime": 60}
    assert (second.mark, second.step) == (2, 3)
    assert [configuration[key] for key in ("rows", "columns", "inarow", "actTimeout")] == [
        6,
        7,
        4,
        2,
    ]


def test_file_plays_as_its_last_callable_and_may_print(c4ppo):
    name = bot(
        "def helper(): pass\nprint('hi')\nact = lambda obs: print(1) or obs['board'].index(0)"
    )
    expected = match(leftmost, rightmost, 40).games
    assert match(name, rightmost, 40).games.moves.equal(expected.moves)
    ratings = c4ppo("tournament", name, "greedy", "--games", 4, "--json").json["ratings"]
    assert [entry["name"] for entry in ratings] == ["greedy", name]


def test_each_game_has_its_own_copy_of_a_bot_that_keeps_state():
    counting = "steps = []\ndef act(obs):\n    steps.append(obs.step)\n"
    checked = "    assert steps == list(range(obs.step % 2, obs.step + 1, 2))\n"
    name = bot(f"{counting}{checked}    return obs.board.index(0)")
    played = match(name, rightmost, 40, opening_moves=0).games
    assert played.moves.equal(match(leftmost, rightmost, 40, opening_moves=0).games.moves)


def test_bot_that_needs_its_earlier_turns_gets_them_after_an_opening_or_a_crash():
    name = bot("""import copy, os
def act(obs, cfg):
    global kept
    if obs.step < 2:
        kept = cfg["__raw_path__"]
    if obs.step == 6 and not os.path.exists(kept + ".crashed"):
        open(kept + ".crashed", "w").close()
        os._exit(1)
    return kept and copy.deepcopy(obs).board.index(0)
""")
    with pytest.warns(UserWarning, match="ended its process") as caught:
        match(name, rightmost, 8)
    assert len(caught) == 1


def test_function_plays_one_game_at_a_time():
    steps = []
    match(kaggle_player(lambda obs: steps.append(obs.step) or 0), rightmost, 4, opening_moves=0)
    assert steps == [0, 2, 4, 6, 1, 3, 5] * 2


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("return 7", "returned 7, but column 8 is off the board"),
        ("return -1", "returned -1"),
        ("return '3'", "needs a plain int"),
        ("1 / 0", "raised ZeroDivisionError at line 4"),
        ("raise SystemExit", "raised SystemExit"),
        ("import os; os._exit(1)", "ended its process"),
        ("while True: pass", "did not answer"),
    ],
)
def test_fault_forfeits_that_game_and_the_match_goes_on(monkeypatch, statement, fault):
    player = load_player(
        bot(f"def act(obs):\n    if obs.step != 2:\n        return 0\n    {statement}")
    )
    if "True" in statement:  # only the move that hangs gets less time
        runner = player._runner
        player._runner = lambda asked, s: runner(
            asked, 0.1 if asked["arguments"][0]["step"] == 2 else s
        )
    with pytest.warns(
        UserWarning, match=f"kaggle:bot.py forfeits after 17: it .*{fault}"
    ) as caught:
        result = match(player, rightmost, 2, opening_moves=0)
    assert len(caught) == 1 and (result.games.moves >= 0).sum(1).tolist() == [2, 7]
    assert result.as_first == (0, 0, 1)


def test_function_forfeits_too(monkeypatch):
    def hanging(obs, cfg):
        while True:
            pass

    with pytest.warns(UserWarning, match="numpy.int64"):
        assert match(kaggle_player(lambda: np.int64(3)), "random", 2).losses == 2
    monkeypatch.setattr(kaggle, "SECONDS_A_MOVE", 0.05)
    monkeypatch.setattr(kaggle, "BANK_SECONDS", 0)
    with pytest.warns(UserWarning, match="hanging forfeits .* did not answer"):
        assert match(kaggle_player(hanging), "random", 2).losses == 2


@pytest.mark.filterwarnings("ignore:.* forfeits ")
def test_forfeit_is_a_loss_in_a_rollout_a_mistake_in_eval_and_can_be_recorded(c4ppo):
    broken, env = kaggle_player(lambda: 9), make_env(num_envs=4, opening_moves=0)
    data = rollout(env, Agent(env, Linear()), broken)
    assert data.rewards[data.is_learner].tolist() == [1, 1]
    assert data.rewards[~data.is_learner].tolist() == [-1] * 4
    judged = evaluate(broken, ["4453", "44"])
    assert (judged.mistake_rate, judged.good_moves, judged.perfect_moves) == (1, 0, 0)
    c4ppo(
        "match",
        bot("def act(): 1 / 0"),
        "random",
        "--games",
        2,
        "--opening-moves",
        0,
        "--record",
        "g",
    )
    assert json.loads(Path("g").read_text().splitlines()[0])["result"] == -1


def test_none_is_the_first_column_as_on_kaggle():
    with pytest.warns(UserWarning, match="returned None"):
        assert ask(kaggle_player(lambda: None), turn_at("44"))[0].argmax() == 0


def test_own_export_plays_like_its_agent(smoke_run):
    export_agent(smoke_run, "submission.py", format="kaggle", seconds=0)
    exported, own = (match(p, leftmost, 4).games for p in ("kaggle:submission.py", smoke_run))
    assert exported.moves.equal(own.moves)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def act(:", "SyntaxError"),
        ("import absent_module", "absent_module"),
        ("x = 1", "no function"),
    ],
)
def test_file_that_cannot_be_loaded_is_refused(c4ppo, source, cause):
    assert cause in c4ppo("match", bot(source), "random").refusal
    assert "no file other.py" in c4ppo("match", "kaggle:other.py", "random").refusal


@pytest.mark.slow
def test_nothing_stored_runs_a_bot(c4ppo):
    name = bot(f"open('ran', 'w').close()\n{LEFTMOST}")
    run = train(tiny(opponents=[name], total_timesteps=128))
    Path("ran").unlink()
    assert name in Archive.load(run) and c4ppo("league", run, "--games", 2).status == 0
    assert c4ppo("match", f"{run}@{name}", "random").refusal
    with pytest.raises(InputError, match="add --opponents kaggle:bot"):
        train(Config(run_dir=run, resume=True, total_timesteps=256))
    assert "--opponents" in c4ppo("train", "--config", run / "config.toml").refusal
    assert not Path("ran").exists()
    with pytest.warns(UserWarning, match="can't check that the player kaggle:bot"):
        train(Config(run_dir=run, resume=True, total_timesteps=256, opponents=[name]))
    assert Path("ran").exists()


def test_helper_module_keeps_its_state_for_each_game():
    Path("memory.py").write_text("steps = []")
    name = bot("""import memory
def act(obs):
    memory.steps.append(obs.step)
    assert memory.steps == list(range(obs.step % 2, obs.step + 1, 2))
    return obs.board.index(0)
""")
    played = match(name, rightmost, 20, opening_moves=0).games
    assert played.moves.equal(match(leftmost, rightmost, 20, opening_moves=0).games.moves)


def test_import_of_a_neighbour_during_a_move_fails_as_on_kaggle():
    Path("neighbour.py").write_text("COLUMN = 0")
    name = bot("def act(obs):\n    import neighbour\n    return neighbour.COLUMN")
    with pytest.warns(UserWarning, match="import them at its top"):
        assert match(name, rightmost, 2, opening_moves=0).losses == 2


def test_bom_is_refused_as_on_kaggle(c4ppo):
    Path("bot.py").write_text(LEFTMOST, "utf-8-sig")
    assert "BOM" in c4ppo("match", "kaggle:bot.py", "random").refusal


@pytest.mark.filterwarnings("error")
def test_int_enum_is_a_column_as_on_kaggle():
    name = bot("import enum\nColumn = enum.IntEnum('Column', 'A B')\nact = lambda: Column.B")
    assert ask(load_player(name), turn_at("44"))[0].argmax() == 2


def test_library_that_is_not_installed_stops_the_command(c4ppo):
    name = bot("def act():\n    import absent_library.part")
    assert "pip install absent_library" in c4ppo("match", name, "random").refusal
