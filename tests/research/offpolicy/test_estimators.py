import json
import re
from functools import cache
from pathlib import Path

import pyspiel
import pytest
import torch

from c4ppo import match
from c4ppo.evaluation.files.records import read_record, write_record
from c4ppo.research.offpolicy import fitted_q
from c4ppo.research.offpolicy.estimators import estimate
from c4ppo.research.offpolicy.fitted_q import cross_fitted_q
from c4ppo.research.offpolicy.logged import Decisions, replay

LIKING = [2.0, 1, 2, 1, 4, 1, 2, 1, 2]
GAMES, SAMPLE = 24_000, 200


def target(turn):
    return turn.action_mask * torch.tensor(LIKING)


def exact_value():
    """Of `target` against random play at tic-tac-toe, over both seats."""
    states = {}

    @cache
    def value(board, seat):
        state = states[board]
        if state.is_terminal():
            return state.returns()[seat]
        total = weights = 0
        for move in state.legal_actions():
            child, weight = state.child(move), LIKING[move] if state.current_player() == seat else 1
            states[str(child)] = child
            total, weights = total + weight * value(str(child), seat), weights + weight
        return total / weights

    states[""] = pyspiel.load_game("tic_tac_toe").new_initial_state()
    return (value("", 0) + value("", 1)) / 2


@pytest.mark.slow
def test_on_tic_tac_toe_all_converge_on_the_exact_value_and_intervals_cover_it():
    played = match("random", "random", GAMES, env_id="tic_tac_toe", opening_moves=0)
    write_record(Path("games"), played, ("random", "random"))
    data, truth = replay(read_record(Path("games")), target), exact_value()
    q = cross_fitted_q(data, n_steps=2, seed=0)
    result = estimate(data, q, seed=0)
    assert truth - result.logged_value > 0.1 and not result.warnings
    for name, found in result.estimates.items():
        assert found.value == pytest.approx(truth, abs=0.025), name
        assert found.gain == pytest.approx(found.value - result.logged_value)

    samples = [
        estimate(data.select(rows), q[rows], 0) for rows in torch.arange(GAMES).split(SAMPLE)
    ]
    widths = {}
    for name in ("is", "wis", "dr"):
        low, high = torch.tensor([sample.estimates[name].interval for sample in samples]).T
        assert 0.89 <= ((low < truth) & (truth < high)).float().mean() < 1, name
        widths[name] = (high - low).mean()
    assert widths["dr"] < widths["is"]
    # A poor Q puts the direct method far off, and its interval has to show that.
    poor = [estimate(data.select(r), q[r] / 2, 0) for r in torch.arange(GAMES).split(5 * SAMPLE)]
    low, high = torch.tensor([sample.estimates["dm"].interval for sample in poor]).T
    assert ((low < truth) & (truth < high)).float().mean() >= 0.89


def test_estimates_equal_values_worked_out_on_paper():
    # Ratios are 2 in a game that is won in one move, and 1/2 and 3 in one that is lost in two.
    made = torch.tensor([[True, False], [True, True]])
    chances = torch.tensor([[0.5, 0], [0.25, 0.75]])
    data = Decisions(
        made=made,
        states=torch.zeros(2, 2, 1),
        actions=torch.zeros(2, 2, dtype=torch.long),
        logged=torch.tensor([[0.25, 0], [0.5, 0.25]]),
        policy=torch.stack([chances, 1 - chances], 2) * made[..., None],
        had_choice=made,
        returns=torch.tensor([1.0, -1]),
        pairs=torch.tensor([0, 1]),
    )
    result = estimate(data, torch.tensor([0.4, 0]).expand(2, 2, 2), seed=0)
    assert {name: found.value for name, found in result.estimates.items()} == pytest.approx(
        {
            "is": (2 - 1.5) / 2,
            "wis": 2 / (2 + 0.5) - 1.5 / (2 + 1.5),  # the finished game keeps its weight
            "dm": (0.2 + 0.1) / 2,
            "dr": ((0.2 + 2 * (1 - 0.4)) + (0.1 + 0.5 * ((0.3 + 3 * (-1 - 0.4)) - 0.4))) / 2,
        }
    )
    assert result.effective_sample_size == pytest.approx(3.5**2 / (4 + 2.25))


def test_n_steps_reach_the_fit(monkeypatch):
    monkeypatch.setattr(fitted_q, "_ROUNDS", 2)
    write_record(Path("games"), match("random", "random", 4, env_id="tic_tac_toe"), ("a", "b"))
    data = replay(read_record(Path("games")), target)
    assert not cross_fitted_q(data, 1, seed=0).equal(cross_fitted_q(data, 3, seed=0))


@pytest.mark.slow
def test_logged_policy_gains_nothing_over_itself_even_after_long_openings(c4ppo):
    c4ppo(
        "match",
        "sample:pretrained",
        "greedy",
        "--games",
        120,
        "--opening-moves",
        20,
        "--record",
        "games",
    )
    result = c4ppo("estimate", "pretrained", "--games", "games", "--json").json
    assert result["effective_sample_size"] == pytest.approx(120) and not result["warnings"]
    assert [result["estimates"][name]["gain"] for name in ("is", "wis")] == pytest.approx(
        [0, 0], abs=1e-4
    )


@pytest.mark.slow
def test_games_that_can_not_support_the_answer_say_so(c4ppo):
    c4ppo("match", "pretrained", "random", "--games", 20, "--record", "games")
    outcome = c4ppo("estimate", "random", "--games", "games")
    assert outcome.status == 0 and "doubly robust" in outcome.out
    assert all(word in outcome.err for word in ("deterministic", "sample size", "mean importance"))
    assert "does not tell" in c4ppo("estimate", "mcts:2", "--games", "games").refusal


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 9}, "newer"),
        ({"result": 5}, "line 3: result"),
        ({"result": -1}, "game 2 .* does not end"),
        ({"moves": "1111111"}, "breaks the rules"),
        ({"moves": "121212"}, "one probability"),
        ({"probabilities": [None] * 7}, "lacks side A's"),
        ({"game": "tic_tac_toe"}, "different rules"),
        ({}, "two pairs"),
    ],
)
def test_record_that_can_not_be_used_says_why(c4ppo, change, cause):
    game = {"format_version": 1, "game": "c4", "dominant_sequence": "", "pair": 0}
    game |= {"players": ["a", "b"], "seat_of_a": 0, "moves": "1212121", "opening_length": 0}
    game |= {"probabilities": [0.5] * 7, "result": 1}
    Path("games").write_text(
        f"{json.dumps(game)}\r\n\r\n{json.dumps(game | change)}", "utf-8-sig", newline=""
    )
    assert re.search(cause, c4ppo("estimate", "random", "--games", "games").refusal)
