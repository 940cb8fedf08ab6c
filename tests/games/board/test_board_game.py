"""A `BoardGame`: its rules, compiled or plain, and the messages for the slips that people make."""

import random
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

from c4ppo import Agent, Config, analyze, evaluate, load_metrics, make_env, match, prove, train
from c4ppo.envs.make import game_of
from c4ppo.games.board import rules as board_rules
from c4ppo.games.chance import random_legal_moves
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import as_input_errors
from tests.games.board.games import LINES, Breakthrough, Gomoku, Kalah, TicTacToe, Ultimate
from tests.helpers import ROOT

OTHELLO, HEX = f"{ROOT}/examples/othello.py:Othello", f"{ROOT}/examples/hex.py:Hex"
SLOW = pytest.mark.slow


class Generators(TicTacToe):
    def result(self, board, seat):
        cells = board.ravel()
        for stone in (1, -1):
            if any(all(cells[cell] == stone for cell in line) for line in LINES):
                return stone
        return None if 0 in cells else 0


def changed(**members):
    return type("Slip", (TicTacToe,), {"symmetries": None} | members)


@pytest.mark.parametrize(
    "kind",
    [TicTacToe, *(pytest.param(k, marks=SLOW) for k in (Breakthrough, Ultimate, Gomoku, Kalah))],
)
def test_compiled_games_go_as_the_plain_methods_say(kind):
    env, plain = make_env(kind, 8, seed=0), kind()
    assert env.game.is_compiled
    while not env.over.all():
        env.step(random_legal_moves(env.legal(), env.generator))
    for moves, total, last in zip(env.moves, env.totals, env.positions.state[0], strict=True):
        board, seat = plain.start(), 0
        for move in moves[moves >= 0].tolist():
            assert plain.result(board, seat) is None and move in plain.moves(board, seat)
            seat = plain.play(board, seat, move)
        assert (plain.result(board, seat) or 0, board.ravel().tolist()) == (total, last.tolist())


@SLOW
@pytest.mark.parametrize(("own", "name"), [(OTHELLO, "othello"), (HEX, "hex(board_size=7)")])
def test_the_examples_have_openspiels_rules(own, name):
    import pyspiel

    env = make_env(own, 30, seed=0)
    states = [pyspiel.load_game(name).new_initial_state() for _ in range(30)]
    while not env.over.all():
        legal, running = env.legal(), (~env.over).nonzero()[:, 0].tolist()
        moves = random_legal_moves(legal, env.generator)
        for row in running:
            if states[row].legal_actions() == [64]:
                states[row].apply_action(64)
            assert states[row].legal_actions() == legal[row].nonzero()[:, 0].tolist()
            assert states[row].current_player() == env.seat[row]
            states[row].apply_action(int(moves[row]))
        env.step(moves)
    assert env.totals.tolist() == [state.returns()[0] for state in states]


def test_the_observation_has_a_plane_for_each_value_and_then_the_seat():
    env = make_env(TicTacToe)
    env.reset(openings=torch.tensor([[4, 0, 8]]))
    second, first = [1, 0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 1, 0, 0, 0, 1]
    assert env.observe().tolist() == [[*second, *first, 0, 1]]
    assert "   a b c\n 1 O . .\n 2 . X .\n 3 . . X" in str(
        analyze("random", "b2 a1 c3", env_id=TicTacToe)
    )


@SLOW
def test_what_numba_cannot_compile_runs_plainly_with_its_line_and_on_workers():
    with pytest.warns(UserWarning) as caught:
        game = game_of(Generators)
    [message] = [str(warning.message) for warning in caught]
    assert not game.is_compiled and "\n" not in message
    line = Generators.result.__code__.co_firstlineno + 3
    assert f"test_board_game.py, line {line} (if any(" in message and "write a loop" in message
    settings = {"env_id": Generators, "total_timesteps": 1000, "num_envs": 16, "n_eval_matches": 1}
    alone, shared = (Agent.load(train(Config(**settings, workers=count))) for count in (0, 1))
    assert alone.network_name == "tables(look_ahead=False)"
    assert all(map(torch.equal, alone.parameters(), shared.parameters()))


@SLOW
def test_rules_that_differ_once_compiled_run_plainly():
    def play(self, board, seat, move):
        with_overflow = np.uint8(200) + np.uint8(100)  # Numba widens it, and NumPy does not
        board[move // 3, move % 3] = (1 - 2 * seat) * (1 if with_overflow == 44 else -1)
        return 1 - seat

    with np.errstate(over="ignore"), pytest.warns(UserWarning, match="gives other results"):
        assert not game_of(changed(play=play)).is_compiled


@SLOW
def test_a_wrong_index_that_only_a_rare_game_meets_is_a_message_with_its_line():
    def result(self, board, seat):
        if board[0, 0] == 7:
            return board[3, 3]
        return None if (board == 0).any() else 0

    game = game_of(changed(result=result))
    rules = board_rules.rules_of(game.factory, game.is_compiled)
    assert game.is_compiled
    line = result.__code__.co_firstlineno + 2
    with pytest.raises(InputError, match=f"line {line}: IndexError: index 3"), as_input_errors():
        rules.step(np.array([[7] + [0] * 8], np.int8), np.array([0]), np.array([1]))


def remembers(self, board, seat, move):
    self.count = getattr(self, "count", 0) + 1
    board[move // 3, move % 3] = 1 if self.count % 5 > 2 else -1
    return 1 - seat


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"start": lambda self: [[0] * 3] * 3}, "NumPy array of integers.*not list"),
        ({"start": lambda self: np.zeros((3, 3))}, "not float64"),
        ({"start": lambda self: np.zeros(9, int)}, r"not \(9,\)"),
        ({"moves": lambda self, board, seat: [(0, 1)]}, "a move is one whole number"),
        ({"moves": lambda self, board, seat: board.ravel() == 0}, "a move is one whole number"),
        ({"moves": lambda self, board, seat: [9]}, "gave 9 at the start, but num_actions is 9"),
        ({"moves": lambda self, board, seat: [-1]}, "gave -1"),
        ({"moves": lambda self, board, seat: [4][: 1 - seat]}, "no move after the moves b2"),
        ({"play": lambda self, board, seat, move: None}, "who moves next, 0 or 1, not None"),
        ({"play": lambda self, board, seat, move: board}, "not the board"),
        ({"play": lambda self, board, seat, move: 1 - seat}, "change the board in place"),
        ({"play": remembers}, "keep all of the position on its board"),
        ({"moves": lambda self, board, seat: [random.randrange(9)]}, "no random numbers"),
        ({"result": lambda self, board, seat: 0}, "must be None while the game goes on"),
        ({"result": lambda self, board, seat: 2 if board.all() else None}, "gave 2"),
        ({"result": lambda self, board, seat: True if board.all() else None}, "gave True"),
        ({"symmetries": "rotate"}, "'square', 'mirror' or 'half-turn'"),
        ({"max_moves": None}, "Slip.max_moves"),
    ],
)
def test_a_slip_is_named_before_anything_trains(members, cause):
    with pytest.raises(InputError, match=cause):
        game_of(changed(**members))


@SLOW
def test_a_symmetry_that_the_rules_lack_is_refused():
    with pytest.raises(InputError, match="symmetries is square, but the image of this board"):
        game_of(type("Turned", (Breakthrough,), {"symmetries": "square"}))


@SLOW
def test_a_value_that_the_trials_missed_stops_the_game_until_it_is_declared():
    def rare(self, board, seat, move):
        board[move % 9 // 3, move % 3] = 5 if move == 9 else 1 - 2 * seat  # it is never legal
        return 1 - seat

    start = make_env(changed(play=rare)).positions
    with pytest.raises(InputError, match=r"cell_values = \[5\]"):
        start.after(torch.tensor([9]))
    start = make_env(changed(play=rare, cell_values=[5])).positions
    assert start.after(torch.tensor([9])).observe()[0, 18] == 1


@SLOW
def test_every_kind_of_work_takes_a_board_game_and_its_files_ask_for_its_rules(c4ppo):
    game = f"{Path(__file__).with_name('games.py')}:TicTacToe"
    settings = {"env_id": game, "num_envs": 64, "n_eval_matches": 2, "threads": 1}
    run = train(Config(**settings, total_timesteps=60_000))
    assert Agent.load(run).network_name == "tables(look_ahead=True)"
    assert match(run, "perfect", 20, env_id=game).losses == 0
    assert evaluate(run, env_id=game).missed_wins == 0
    assert set(prove(run, env_id=game).proof.seats) == {"first", "second"}
    assert (
        c4ppo("analyze", f"search:20:{run}", "a1 b1 a2 b2", "--env-id", game, "--json").json["best"]
        == 7
    )
    assert c4ppo("league", run, "--env-id", game).status == c4ppo("report", run).status == 0
    assert "--env-id" in c4ppo("match", run, "random").refusal
    assert "look_ahead=False" in c4ppo("export", run, "--format", "onnx", "--env-id", game).refusal
    obs = make_env(game).observe()
    with pytest.raises(InputError, match="files hold no code"):
        Agent.load(run).get_value(obs)
    assert abs(Agent.load(run, env_id=game).get_value(obs)) < 0.5
    with warnings.catch_warnings(action="error"):
        train(Config(env_id=game, run_dir=run, resume=True, total_timesteps=62_000))
    assert load_metrics(run)[-1]["global_step"] >= 62_000


def test_a_run_suggests_the_board_to_click(c4ppo):
    game = f"{Path(__file__).with_name('games.py')}:TicTacToe"
    short = "--total-timesteps", 1, "--num-envs", 16, "--n-eval-matches", 2, "--run-dir", "run"
    assert "play run --web --env-id" in c4ppo("train", "--env-id", game, *short).out
