"""Each accelerator and shortcut gives what the general code does."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch

from c4ppo import Agent, make_env, with_search
from c4ppo.envs.make import find_game, game_of
from c4ppo.envs.simulators import simulator_of
from c4ppo.games.answers import ILLEGAL, UNSOLVED
from c4ppo.games.chance import random_legal_moves, random_results
from c4ppo.games.connect.graph import KeyGraph
from c4ppo.games.lookahead import minimax, tree_search
from c4ppo.games.lookahead.graph import StateGraph
from c4ppo.games.lookahead.walk import Walk
from c4ppo.games.positions import Positions
from c4ppo.support.seeding import seeded
from tests.games.small_games import turn_after_random_moves


def by_checksum(walk):
    """An arbitrary player, whose move and value follow from the board alone."""
    positions = walk.graph.positions(walk.frontier)
    sums = np.array([zlib.crc32(row.tobytes()) for row in positions.observe().numpy()])
    legal = [row.nonzero()[0] for row in positions.legal().numpy()]
    return np.array([moves[n % len(moves)] for moves, n in zip(legal, sums, strict=True)]), sums


def story_of(walk, simulator):
    """All that a walk has found, with its positions as the boards that their games lead to."""

    def boards(keys, turn):
        reached = Positions.of(simulator, walk.games_to(keys, turn))
        return [row.tobytes() for row in reached.observe().numpy()]

    levels = [
        sorted(zip(boards(keys, turn), moves.tolist(), strict=True))
        for turn, (keys, moves) in enumerate(walk.levels)
    ]
    losses = {turn: sorted(boards(keys, turn)) for turn, keys in walk.losses.items()}
    return levels, losses, walk.worst_payoff, walk.is_complete


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(
    ("name", "opening", "plies", "budget"),
    [
        ("c4-4x4", (), 16, None),
        ("c3-3x3", (), 9, None),
        ("c3-3x4", (1, 2, 0), 12, None),
        ("c3-3x4", (0, 1, 0, 1), 12, None),
        ("c3-3x4", (0, 1, 0, 1, 0), 12, None),
        ("c3-3x4", (), 1, None),
        ("c4", (3, 3), 7, None),
        ("c4", (3,), 8, None),
        ("c4-5x5", (), 25, 600),
        ("c4-7x8", (7, 7), 14, 400),
    ],
)
def test_compiled_graph_gives_the_general_graphs_walk(name, opening, plies, budget, seat):
    simulator = simulator_of(game := game_of(name))
    compiled, general = (
        Walk(game, kind(simulator, seat, opening, plies)).run(by_checksum, budget)
        for kind in (KeyGraph, StateGraph)
    )
    assert story_of(compiled, simulator) == story_of(general, simulator)
    assert general.is_complete == (plies == game.max_moves and not budget)


@pytest.mark.parametrize(("name", "plies"), [("c3-3x4", 0), ("c3-3x4", 3), ("c4-4x4", 7)])
def test_general_solver_gives_the_compiled_solvers_outcomes_and_best_moves(name, plies):
    turn = turn_after_random_moves(name, 20, plies)
    found = minimax.solve(turn.positions, 10**6)
    scores = torch.tensor([turn.game.extras.solve(moves, None) for moves in turn.moves.tolist()])
    assert found.outcomes().equal(scores.sign().masked_fill(scores == ILLEGAL, ILLEGAL))
    assert found.lower.argmax(1).equal(scores.argmax(1))


def test_solver_that_runs_out_of_budget_is_right_where_it_answers():
    positions = turn_after_random_moves("c3-3x4", 50, 4).positions
    hasty, whole = (minimax.solve(positions, budget).outcomes() for budget in (3000, 10**6))
    is_known = hasty != UNSOLVED
    assert hasty[is_known].equal(whole[is_known]) and UNSOLVED not in whole
    assert {1, -1, UNSOLVED} <= set(hasty.flatten().tolist())


def test_general_search_proves_what_the_compiled_search_proves():
    turn = turn_after_random_moves("c4-4x5", 200, 15)
    player = with_search(Agent(turn.game, "mlp-small"), 500)
    general = tree_search.search(turn.positions, tree_search.by_network(player._ask_network), 500)
    for ours, compiled, moves in zip(
        general, player.search(turn), turn.moves.tolist(), strict=True
    ):
        if ours.proven:
            assert (ours.proven, ours.value) == (compiled.proven, compiled.value)
            assert np.sign(turn.game.extras.solve(moves, None)[ours.move]) == ours.value
    proofs = [result.proven for result in general if result.proven]
    assert set(proofs) == {"win", "draw", "loss"} and len(proofs) > len(turn) / 2


@pytest.mark.parametrize("game", ["c4", "c4-7x8", find_game("c4-dominant", "122")], ids=str)
def test_state_after_is_the_state_that_stepping_reaches(game):
    env = make_env(game, 50, seed=0)
    while len(rows := (~env.over).nonzero()[:, 0]):
        jumped = Positions.of(env.positions.simulator, env.moves[rows])
        assert jumped.keys().tolist() == env.positions.select(rows).keys().tolist()
        env.step(random_legal_moves(env.legal(), env.generator))


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_winning_moves_leave_minimax_its_scores(depth):
    positions = turn_after_random_moves("c4-4x5", 60, 17 if depth == 4 else 10).positions
    plain = simulator_of(positions.simulator.game)
    plain.winning_moves = None
    stepped = minimax.minimax_scores(replace(positions, simulator=plain), depth)
    assert minimax.minimax_scores(positions, depth).equal(stepped) and stepped.max() > 1


@pytest.mark.parametrize("name", ["tic_tac_toe", "pig(winscore=4)", "dots_and_boxes"])
def test_openspiels_playouts_have_the_mean_of_stepped_ones(name):
    start = make_env(name, seed=0).turn().positions.after(torch.tensor([0]))
    many = start.select(torch.zeros(2000, dtype=torch.long))
    in_cpp, again = (random_results(many.copy(), seeded(0)) for _ in range(2))
    start.simulator.random_playouts = None
    stepped = random_results(many.copy(), seeded(0))
    assert in_cpp.equal(again) and in_cpp.unique().equal(stepped.unique())
    assert abs(in_cpp.mean() - stepped.mean()) < 4 * (2 / 2000) ** 0.5


@pytest.mark.parametrize(
    ("name", "plies"), [("c4", 12), ("c4-7x8", 9), ("c4-4x4", 7), ("c3-2x5", 2)]
)
def test_compiled_playouts_have_the_odds_of_stepped_ones_in_each_position(name, plies):
    starts, games = turn_after_random_moves(name, 6, plies).positions, 2000
    many = starts.select(torch.arange(len(starts)).repeat_interleave(games))
    compiled, again, other = (random_results(many, seeded(seed)) for seed in (0, 0, 1))
    assert compiled.equal(again) and not compiled.equal(other)
    plain = simulator_of(many.simulator.game)
    plain.random_playouts = None
    stepped = random_results(replace(many, simulator=plain), seeded(0))
    for result in (-1, 0, 1):
        gaps = ((compiled == result).float() - (stepped == result).float()).view(-1, games).mean(1)
        assert gaps.abs().max() < 4 * (0.5 / games) ** 0.5
