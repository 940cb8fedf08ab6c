"""Looking ahead with repeated turns, payoffs in mid-game, chance and hidden information."""

import numpy as np
import pytest
import torch
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.policy import TabularPolicy

from c4ppo import Agent, BatchedGame, load_player, make_env, with_search
from c4ppo.agents.players.choosers import chooser_of
from c4ppo.envs.backends.openspiel_names import load_rules
from c4ppo.envs.make import game_of
from c4ppo.envs.turn import Turn
from c4ppo.evaluation.best_response import as_openspiel_policy, half_nash_conv
from c4ppo.evaluation.solving import new_walk
from c4ppo.games.lookahead import minimax, tree_search
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded
from examples.kuhn_poker import KuhnPoker
from examples.tic_tac_toe import TicTacToe
from tests.envs.test_any_game import Cards
from tests.games.small_games import Bet, Coins, turn_after_random_moves
from tests.helpers import leftmost


def player_for(name, game):
    is_search = name == "search"
    return with_search(Agent(game, "mlp-small"), 2000) if is_search else load_player(name)


def moves_of(player, turn):
    answer = player(turn)
    return (answer.argmax(1) if answer.ndim == 2 else answer).tolist()


def gains_in(turn):
    left, right, _ = (column.tolist() for column in turn.positions.state)
    return list(map(Coins().gains, left, right))


@pytest.mark.parametrize("plies", [0, 1, 3, 8])
def test_solver_adds_up_payoffs_through_repeated_turns(plies):
    turn = turn_after_random_moves(Coins(), 12, plies)
    found = minimax.solve(turn.positions, 10**4)
    assert found.lower.equal(found.upper)
    totals = found.lower * Coins.max_payoff - (turn.positions.paid * turn.positions.sign)[:, None]
    for row, gains in zip(totals.tolist(), gains_in(turn), strict=True):
        assert row == pytest.approx([*gains, -np.inf][:2], abs=1e-3)


def test_minimax_counts_what_is_paid_within_its_depth():
    start = make_env(Coins((1, 6, 2, 3))).turn().positions
    scores = [minimax.minimax_scores(start, depth)[0] * Coins.max_payoff for depth in (1, 2)]
    assert torch.cat(scores).tolist() == pytest.approx([1, 3, 1 + 6, 3 - 2])


@pytest.mark.parametrize("name", ["minimax:8", "perfect", "mcts:2000", "search"])
@pytest.mark.parametrize("plies", [2, 3, 5])
def test_players_find_the_best_move_through_repeated_turns(name, plies):
    turn = turn_after_random_moves(Coins(), 12, plies)
    for move, gains in zip(
        moves_of(player_for(name, turn.game), turn), gains_in(turn), strict=True
    ):
        assert gains[move] == max(gains)


def test_search_values_a_position_by_what_is_still_to_be_won():
    turn = turn_after_random_moves(Coins(), 12, 5)
    values = [result.value for result in player_for("search", turn.game).search(turn)]
    assert values == pytest.approx([max(gains) for gains in gains_in(turn)])


@pytest.mark.parametrize(("name", "plies"), [("mancala", 40), ("dots_and_boxes", 8)])
def test_minimax_equals_a_recursion_over_openspiels_states(name, plies):
    def value(state, player, depth):
        if state.is_terminal() or not depth:
            return state.player_return(player)
        best = max if state.current_player() == player else min
        return best(value(state.child(move), player, depth - 1) for move in state.legal_actions())

    positions = turn_after_random_moves(name, 40, plies).positions
    scores = minimax.minimax_scores(positions, 4)[positions.legal()].round().tolist()
    states = positions.state[0]
    wanted = [value(s.child(a), s.current_player(), 3) for s in states for a in s.legal_actions()]
    assert scores == wanted and {-1, 1} <= set(wanted)


@pytest.mark.parametrize("name", ["mcts:200", "search"])
@pytest.mark.parametrize(("probability", "move"), [(0.3, 0), (0.5, 1)])
def test_search_weighs_chance_and_does_not_foresee_it(name, probability, move):
    env = make_env(Bet(probability), 64, seed=0)
    assert moves_of(player_for(name, env.game), env.turn()) == [move] * 64
    assert env.step(torch.ones(64, dtype=torch.long))[0].unique().tolist() == [-1, 1]


@pytest.mark.parametrize(("probability", "value", "proven"), [(0.75, 0.5, None), (1.0, 1, "win")])
def test_a_bet_that_wins_on_average_is_no_proven_win(probability, value, proven):
    turn = make_env(Bet(probability)).turn()
    [result] = player_for("search", turn.game).search(turn)
    assert (result.value, result.proven) == (value, proven)


def test_search_takes_a_small_sure_loss_before_a_large_likely_one():
    class Ordeal(Bet):
        """The first player pays 0.2 to leave, or 0.9 to start a long game that pays nothing."""

        max_moves, chance = 30, BatchedGame.chance

        def seat(self, state):
            return state[0] % 2

        def step(self, state, actions):
            is_first = state[0] == 0
            return (state[0] + 1,), is_first * (-0.2 - 0.7 * actions), is_first & (actions == 0)

    start = make_env(Ordeal).turn().positions
    [result] = tree_search.search(start, tree_search.by_playouts(seeded(0)), 50)
    assert (result.move, result.proven) == (0, None)


@pytest.mark.parametrize("game", [KuhnPoker, "phantom_ttt", Cards])
@pytest.mark.parametrize("name", ["minimax:1", "mcts:2", "perfect", "search"])
def test_nobody_looks_ahead_where_something_is_hidden(game, name):
    turn = make_env(game).turn()
    assert turn.positions is None
    with pytest.raises(InputError, match="hides from a player"):
        player_for(name, turn.game)(turn)
    with pytest.raises(InputError, match="hides from a player"):
        new_walk(turn.game, 0)


def test_only_tree_search_looks_past_chance():
    turn = make_env(Bet).turn()
    for name in ("minimax:1", "perfect"):
        with pytest.raises(InputError, match="can't weigh the chance events"):
            load_player(name)(turn)
    with pytest.raises(InputError, match="can't weigh the chance events"):
        new_walk(turn.game, 0)


@pytest.mark.parametrize("name", ["mcts:2", "search"])
def test_chance_inside_a_pettingzoo_game_is_not_foreseen(name):
    def open_cards():
        (env := Cards()).metadata["hidden_information"] = False
        return env

    turn = make_env(open_cards).turn()
    with pytest.raises(InputError, match="would foresee the chance events"):
        player_for(name, turn.game)(turn)


@pytest.mark.parametrize("seat", [0, 1])
def test_walk_finds_the_worst_payoff_through_repeated_turns(seat):
    values = Coins().values

    def worst(left, right, mover):
        """For the player that always takes the left coin."""
        options = [(left, left + 1, right), (right, left, right - 1)]
        options = options[: min(right - left + 1, 1 if mover == seat else 2)]
        sign = 1 if mover == seat else -1
        results = (
            sign * values[c] + worst(*rest, mover ^ (values[c] != 1)) for c, *rest in options
        )
        return min(results, default=0)

    game = game_of(Coins())
    walk = new_walk(game, seat).run(chooser_of(leftmost, game))
    assert walk.is_complete and walk.worst_payoff == worst(0, 8, 0) < 0
    lost = make_env(game, len(games := walk.lost_games(100)))
    for moves in games.T:
        lost.step(moves)
    assert lost.over.all() and (lost.totals * (1 - 2 * seat) < 0).all()


def test_walks_with_merged_and_with_separate_games_lose_on_the_same_boards():
    def lost_boards(game):
        walk = new_walk(game, 1).run(chooser_of(leftmost, game))
        games = [[move for move in moves if move >= 0] for moves in walk.lost_games(999).tolist()]
        return len(games), {(frozenset(moves[0::2]), frozenset(moves[1::2])) for moves in games}

    (merged, ours), (separate, theirs) = map(lost_boards, map(game_of, (TicTacToe, "tic_tac_toe")))
    assert ours == theirs and merged == len(ours) < separate


def arbitrary(turn):
    """A policy that differs from one view to the next."""
    weights = torch.rand(turn.obs.shape[1], turn.game.num_actions, generator=seeded(0))
    return (3 * (turn.obs @ weights).sin()).exp() * turn.action_mask


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kuhn_poker", "leduc_poker", "nim(pile_sizes=1;2;2)"])
def test_best_response_is_openspiels(name):
    rules, ours = load_rules(name), as_openspiel_policy(arbitrary, name)
    policy = TabularPolicy(rules)
    for row, state in zip(policy.action_probability_array, policy.states, strict=True):
        chances = ours.action_probabilities(state)
        row[list(chances)] = list(chances.values())
    wanted = exploitability(rules, policy)
    assert half_nash_conv(arbitrary, game_of(name)) == pytest.approx(wanted, abs=1e-5)


def test_best_response_in_the_example_of_kuhn_poker_is_openspiels():
    rules, game = load_rules("kuhn_poker"), game_of(KuhnPoker)
    policy = TabularPolicy(rules)
    for row, state in zip(policy.action_probability_array, policy.states, strict=True):
        chances = arbitrary(Turn.after(game, torch.tensor([state.history()]), seeded(0)))[0]
        row[:] = (chances / chances.sum()).numpy()
    assert half_nash_conv(arbitrary, game) == pytest.approx(exploitability(rules, policy), abs=1e-5)
