"""A proof is claimed only of what was walked, in rules that can be trusted."""

import shutil
from pathlib import Path

import pytest
import torch

from c4ppo import Agent, Config, analyze, exploitability, match, prove, with_search
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import load_code
from tests.aec_tic_tac_toe import AecTicTacToe
from tests.helpers import FIXTURES, ROOT, TINY

SOURCE = (ROOT / "examples" / "tic_tac_toe.py").read_text()
TicTacToe = load_code(f"{ROOT}/examples/tic_tac_toe.py:TicTacToe")
WON = "return (marks,), won.float(), won"


def edited(name, new):
    Path(name).write_text(SOURCE.replace(WON, new))
    return f"{name}:TicTacToe"


def small(game):
    return Agent(game, "mlp-small")


def is_rare(state):
    """One position with three marks each, and no line, that the trial games do not meet."""
    cells = state[0].flatten(2)
    return cells[:, 0, [0, 1, 5]].all(1) & cells[:, 1, [3, 4, 8]].all(1) & (cells.sum((1, 2)) == 6)


def test_seat_that_now_loses_keeps_no_verdict_from_earlier_rules():
    proven = prove(small(TicTacToe), env_id=TicTacToe)
    corners = "won = won | (own[:, 0, 0] & own[:, 2, 2]) | (own[:, 0, 0] & own[:, 0, 2])"
    again = prove(proven, env_id=edited("new.py", f"{corners}\n        {WON}"))
    assert list(proven.proof.seats) == ["first", "second"]
    assert list(again.proof.seats) == ["first"] and again.proof.seats["first"]["worst_result"] == 1


class Stuck(TicTacToe):
    def legal(self, state):
        return super().legal(state) & ~is_rare(state)[:, None]


@pytest.mark.parametrize(
    "use",
    [
        lambda: prove(small(Stuck), env_id=Stuck),
        lambda: match("random", "random", 20_000, env_id=Stuck),
        lambda: analyze("minimax:2", "1 4 2 5 6", env_id=Stuck),
    ],
)
def test_running_game_with_no_legal_move_is_named(use):
    with pytest.raises(InputError, match=r"Stuck has no legal move .* after 6 moves \(X X 3 / "):
        use()


def paying_for_a_draw(amount, only_rarely=False):
    class Token(TicTacToe):
        def step(self, state, actions):
            after, payoffs, won = super().step(state, actions)
            is_drawn = is_rare(after) if only_rarely else (after[0].sum((1, 2, 3)) == 9) & ~won
            return after, payoffs + amount * is_drawn, won | is_drawn

    return Token


@pytest.mark.parametrize("only_rarely", [False, True])
@pytest.mark.parametrize("amount", [1e-4, -1e-3])
def test_token_payoff_for_a_draw_is_refused(amount, only_rarely):
    game = paying_for_a_draw(amount, only_rarely)
    with pytest.raises(InputError, match=r"negligible beside its max_payoff of 1.* a draw pays 0"):
        prove(small(game), env_id=game)


def test_rounding_error_of_a_draw_is_no_win():
    game = paying_for_a_draw(1e-8)
    seats = prove(small(game), env_id=game).proof.seats
    assert [seat["worst_result"] for seat in seats.values()] == [0, 0]


class Undeclared(AecTicTacToe):
    metadata = {"name": "undeclared"}  # noqa: RUF012


def test_pettingzoo_game_must_declare_that_it_has_no_chance():
    cure = r'set metadata\["has_chance"\] = False'
    with pytest.raises(InputError, match=cure):
        prove(small(Undeclared), env_id=Undeclared)
    with pytest.raises(InputError, match=cure):
        Config(**TINY, env_id=Undeclared, prove=True)
    found = exploitability(small(Undeclared), Undeclared, seat="first", plies=2)
    assert not found.first.proven
    for game, verdict in [(Undeclared, None), (AecTicTacToe, "win")]:
        found = analyze(with_search(small(game), 20), "1 4 2 5", env_id=game, solve=False)
        assert found.search["proven"] == verdict


def test_unbeaten_walk_of_an_undeclared_game_is_no_proof():
    proven = prove(small(TicTacToe), seat="first", env_id=TicTacToe)  # it observes the same
    found = exploitability(proven, Undeclared, seat="first")
    assert found.first.complete and not found.first.lost_positions and not found.first.proven
    assert "That is no proof, since trial games can't show" in str(found)


@pytest.mark.slow
def test_declared_pettingzoo_game_is_proven():
    class LateStart(AecTicTacToe):
        def reset(self, seed=None, options=None):
            super().reset()
            self.step(4), self.step(0)

    assert prove(small(LateStart), env_id=LateStart).proof.seats["second"]["proven"]


def test_batched_game_that_draws_random_numbers_is_not_walked():
    class Slips(TicTacToe):
        def step(self, state, actions):
            after, payoffs, won = super().step(state, actions)
            return after, payoffs.where(torch.rand(len(won)) > 1e-9, -payoffs), won

    with pytest.raises(InputError, match="Slips draws random numbers"):
        prove(small(Slips), env_id=Slips)


def test_finished_run_is_walked_again_before_a_resume_calls_it_proven(c4ppo):
    shutil.copytree(FIXTURES / "0.3.0", ".", dirs_exist_ok=True)
    lost = "won = won | ((seat == 1) & own[:, 0, 0] & own[:, 2, 2])"
    rules = edited("new.py", f"{lost}\n        {WON}")
    with Path("new.py").open("a") as file:
        file.write("TicTacToe.may_change = True\n")
    line = f"train --run-dir proof-run --resume --network parts.py:Net --env-id {rules} --json"
    found = c4ppo(*line.split()).json
    assert not found["proven"] and found["first"]["lost_positions"]


def test_prove_replaces_only_the_same_network(c4ppo):
    for name in ("a", "b"):
        small("c3-3x3").save(name)
    other = Path("b").read_bytes()
    assert "another agent's weights" in c4ppo("prove", "a", "--out", "b").refusal
    shutil.copytree(FIXTURES / "0.3.0" / "parts-run", "run")
    Path("run/checkpoint.safetensors").unlink()
    assert "belongs to a run" in c4ppo("prove", "a", "--out", "run/agent.safetensors").refusal
    assert Path("b").read_bytes() == other
    assert [c4ppo("prove", "a", "--out", out).status for out in ("c", "c", "a")] == [0, 0, 0]


def test_record_replaces_only_a_match_of_the_same_players(c4ppo):
    options = "--games", 2, "--record", "games"
    assert [c4ppo("match", "random", "greedy", *options).status for _ in range(2)] == [0, 0]
    before = Path("games").read_bytes()
    assert "between random and greedy" in c4ppo("match", "random", "random", *options).refusal
    assert Path("games").read_bytes() == before
