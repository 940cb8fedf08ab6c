"""Best responses, search, `analyze` and `play` beyond plain Connect Four."""

import io

import pyspiel
import pytest
from open_spiel.python.algorithms import exploitability as openspiel

from c4ppo import (
    Agent,
    analyze,
    as_openspiel_policy,
    evaluate,
    exploitability,
    load_metrics,
    match,
    train,
    with_search,
)
from c4ppo.support.errors import InputError
from tests.helpers import opinionated, tiny


@pytest.mark.slow
@pytest.mark.parametrize("game", ["kuhn_poker", "leduc_poker"])
def test_exploitability_is_openspiels_own_for_the_sampled_policy(game):
    policy = as_openspiel_policy(agent := opinionated(game, "mlp"))
    # A table asks once for each information state, where OpenSpiel asks for each history.
    asked = policy.to_tabular() if game == "leduc_poker" else policy
    expected = openspiel.exploitability(rules := pyspiel.load_game(game), asked)
    assert exploitability(agent).exploitability == pytest.approx(expected, abs=1e-5)
    state = rules.new_initial_state().child(0).child(1)
    assert 0 < min(policy.action_probabilities(state).values()) < 1


def test_command_and_run_report_exploitability(c4ppo):
    exact = "--method", "exact", "--json"
    uniform = c4ppo("exploit", "random", "--env-id", "kuhn_poker", *exact).json
    assert uniform == {"exploitability": pytest.approx(11 / 24)}
    run = train(tiny(env_id="kuhn_poker"))
    logged = load_metrics(run)[-1]["eval/exploitability"]
    assert c4ppo("exploit", run, *exact).json["exploitability"] == pytest.approx(logged)
    assert "too large" in c4ppo("exploit", "random", "--env-id", "othello", *exact).refusal


@pytest.mark.parametrize("player", ["minimax:2", "mcts:200", "search:200:pretrained"])
def test_players_that_look_ahead_know_the_planted_win(player):
    assert analyze(player, "2131", env_id="c4-dominant").best == 7
    assert analyze("minimax:1", "2131", env_id="c4").policy[6] < 0.5


@pytest.mark.parametrize(
    ("game", "moves", "best"),
    [("tic_tac_toe", "x(0,0) o(1,0) X(0,1) 5", 3), ("c4-9x9", "1 9 1 9 1 9", 1)],
)
def test_search_finds_a_win_in_another_game(game, moves, best):
    found = analyze(with_search(Agent(game), 300), moves)
    assert (found.best, found.search["proven"]) == (best, "win") and "proves a win" in str(found)


@pytest.mark.slow
@pytest.mark.parametrize("game", ["mancala", "pig(winscore=6)"])
def test_search_by_count_or_time_plays_whole_games_with_repeated_turns_and_chance(game):
    agent = Agent(game)
    result = match(with_search(agent, 10), with_search(agent, seconds=0.002), 2)
    assert result.wins + result.draws + result.losses == 2
    assert match("mcts:50", "random", 40, env_id=game).score > 0.6


@pytest.mark.parametrize("player", ["mcts:5", "minimax:1", "search"])
def test_nobody_looks_ahead_through_hidden_cards(player):
    player = with_search(Agent("kuhn_poker"), 5) if player == "search" else player
    with pytest.raises(InputError, match="hides"):
        match(player, "random", 2, env_id="kuhn_poker")


def test_analyze_asks_for_the_chance_events_and_shows_only_the_movers_view():
    with pytest.raises(InputError, match="chance comes next"):
        analyze(Agent("leduc_poker"))
    shown = str(analyze(Agent("leduc_poker"), "#1 #6 call"))
    assert "Private: 5" in shown and "Private: 0" not in shown and "Raise" in shown


@pytest.mark.parametrize(
    ("game", "opponent", "typed", "results"),
    [
        ("c4-dominant", "random", "9 1 u h 2 3 7", {1}),
        ("kuhn_poker", "random", "raise BET", {-2, 1, 2}),
        ("tic_tac_toe", "minimax:4", "x(1,1) q", {None}),
    ],
)
def test_any_game_is_played_in_the_terminal(c4ppo, monkeypatch, game, opponent, typed, results):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed.replace(" ", "\n") + "\n"))
    outcome = c4ppo("play", opponent, "--env-id", game, "--seed", 1, "--json")
    assert outcome.json["result"] in results and "Your moves: " in outcome.err
    assert "The agent plays" in outcome.err and outcome.err.count("Deal") == (game == "kuhn_poker")


def test_a_number_is_a_pits_name_and_never_another_moves_number():
    with pytest.raises(InputError, match="'7' is not a legal move"):
        analyze("random", "7", env_id="mancala")
    assert str(analyze("random", "6", env_id="mancala")) == str(
        analyze("random", "#7", env_id="mancala")
    )


@pytest.mark.slow
def test_eval_of_a_slow_game_plays_fewer_games_and_says_so(monkeypatch):
    monkeypatch.setattr("c4ppo.agents.players.baselines._SECONDS_FOR_A_LADDER", 0.02)
    monkeypatch.setattr("c4ppo.agents.players.baselines._SECONDS_FOR_MCTS", 0)
    found = evaluate("random", env_id="tic_tac_toe", ladder=True, games=None)
    count = sum(found.ladder["greedy"][key] for key in ("wins", "draws", "losses"))
    assert count < 20 and f"Left out: all but {count} games" in str(found)
    assert evaluate("random", env_id="tic_tac_toe", ladder=True, games=30).left_out is None
