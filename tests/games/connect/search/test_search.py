import itertools

import numpy as np
import pytest
import torch

from c4ppo import Agent, analyze, evaluate, load_player, with_search
from c4ppo.agents.players.search import own_evaluator
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.evaluation.mistakes import assess
from c4ppo.evaluation.opinions import turns_at
from c4ppo.games.connect.bitboard import after_moves
from c4ppo.games.connect.game import CONNECT_FOUR
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.connect.search import engine as engine_module
from c4ppo.games.connect.search.engine import Engine, think_together
from c4ppo.games.connect.search.simulation import Tuning
from c4ppo.games.connect.search.tree import EDGE, NODES_USED, as_stored
from c4ppo.support.errors import InputError
from tests.helpers import FIXTURES, Linear, turn_at, with_stones

NO_SOLVER = Tuning(solver_rate=0)
both_kinds = pytest.mark.parametrize("network", ["lines", Linear])


@pytest.fixture(scope="module")
def pretrained():
    """These weights never change, so a count that moves is the search's doing."""
    return Agent.load(FIXTURES / "v1" / "pretrained.safetensors")


@pytest.fixture
def clock(monkeypatch):
    """It moves on by a millisecond at each look."""
    ticks = itertools.count()
    monkeypatch.setattr(engine_module, "perf_counter", lambda: next(ticks) / 1000)
    return ticks


def new_engine(agent, **options):
    engine = Engine(STANDARD, **options)
    engine.evaluator = own_evaluator(agent)
    return engine


def think(engine, moves, simulations):
    board = after_moves(STANDARD, [move for move in moves if move >= 0])
    return think_together([engine], [engine.think(board, simulations, None)], engine.evaluator)[0]


@both_kinds
def test_untrained_network_plays_the_best_score_late_in_the_game(network):
    agent, late = Agent("c4", network), with_stones(28, count=300)
    assert assess(NetworkPlayer(agent), late).mistake_rate > 0.1
    player = with_search(agent, 200)
    [turn] = turns_at(CONNECT_FOUR, late.moves, player)
    for result, scores in zip(player.search(turn), late.scores, strict=True):
        assert scores[result.move] == max(scores) and result.value == np.sign(max(scores))
        assert result.proven == ("draw", "win", "loss")[np.sign(max(scores))]


@pytest.mark.slow
@pytest.mark.parametrize("tuning", [Tuning(), NO_SOLVER], ids=["solver", "tree alone"])
@pytest.mark.parametrize("nodes", [1000, 10])
def test_every_bound_is_true_and_every_line_is_legal_however_small_the_tree(
    pretrained, tuning, nodes
):
    positions, proven = with_stones(12, 24, count=150), 0
    engine = new_engine(pretrained, simulations=nodes, tuning=tuning)
    for moves, scores in zip(positions.moves.tolist(), positions.scores, strict=True):
        result = think(engine, moves, 600)
        board = after_moves(STANDARD, [move for move in moves if move >= 0])
        stored, tree = as_stored(STANDARD, board), engine.tree
        nodes = tree.nodes[: tree.counts[NODES_USED]]
        [root] = np.flatnonzero(
            (nodes["mover"] == stored.mover) & (nodes["opponent"] == stored.opponent)
        )
        edges = tree.edges[root, :: 1 if stored == board else -1]
        assert (edges["lower"] <= scores).all() and (edges["upper"] >= scores).all()
        Position.of(STANDARD, moves + result.line)
        assert result.line[0] == result.move and sum(result.weights) == pytest.approx(1)
        proven += bool(result.proven)
    assert proven > (70 if tuning.solver_rate else 20)


@pytest.mark.slow
def test_more_simulations_make_fewer_mistakes(pretrained):
    early = with_stones(0, 13, count=1000)
    players = [NetworkPlayer(pretrained), *(with_search(pretrained, n) for n in (30, 1000))]
    alone, few, many = (assess(player, early).mistake_rate for player in players)
    assert alone > 1.1 * few > 1.1 * 1.3 * many


def test_a_network_in_torch_goes_through_the_same_search(pretrained):
    watched, sizes = pretrained.frozen(), []
    watched.network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(*inputs)))
    [ours], [torchs] = (with_search(a, 400).search(turn_at("4453")) for a in (pretrained, watched))
    assert (ours.line, ours.weights) == (torchs.line, torchs.weights)
    assert min(sizes) == 1 and max(sizes) > 8 and torchs.simulations == 400 and torchs.value < -0.2


@both_kinds
@pytest.mark.parametrize("simulations", [1, 30])
def test_it_takes_a_win_in_one_and_blocks_in_one(network, simulations):
    found = assess(with_search(Agent("c4", network), simulations), with_stones(14, count=300))
    assert (found.missed_wins, found.missed_blocks) == (0, 0)


@pytest.mark.parametrize("simulations", [1, 600])
def test_lost_position_is_lost_as_slowly_as_it_can_be(pretrained, simulations):
    turn = turn_at("456534641212", "25163471466644521655777574456122117")
    assert (with_search(pretrained, simulations)(turn).argmax(1) + 1).tolist() == [3, 2]


@both_kinds
def test_count_gives_the_same_result_in_any_company_and_mirrors_it(network):
    player = with_search(Agent("c4", network), 80)
    *_, after_others, mirrored = player.search(turn_at("44", "4452", "44532", "44356"))
    [alone] = player.search(turn_at("44532"))
    rounding = 0 if network == "lines" else 1e-6  # torch's depends on the batch
    assert alone.value == pytest.approx(after_others.value, abs=rounding)
    assert alone._replace(value=after_others.value) == after_others
    assert mirrored.weights == after_others.weights[::-1]


def test_transpositions_and_mirror_images_are_one_node(pretrained):
    engine = new_engine(pretrained, tuning=Tuning(exploration=100, temperature=100))
    think(engine, [], 1000)
    stones = engine.tree.nodes["stones"][1 : engine.tree.counts[NODES_USED]]
    assert np.bincount(stones)[:4].tolist() == [1, 4, 25, 121]  # the known counts, up to symmetry


def test_timed_search_stops_on_time_and_keeps_its_tree_until_the_weights_change(clock):
    agent = Agent.load("pretrained")
    player = with_search(agent, seconds=0.03)
    [first] = player.search(turn_at("44"))
    assert 30 <= next(clock) <= 40 and first.simulations > 50
    [(_, searcher)] = player._idle
    engine = searcher._timed
    player.search(turn_at(f"44{first.line[0] + 1}{first.line[1] + 1}"))
    assert player._idle[0][1]._timed is engine
    assert (
        engine.tree.nodes["visits"][engine.tree.nodes["stones"] == 4].max() > first.simulations + 10
    )
    torch.nn.init.zeros_(agent.network.value_head.weight)
    player.search(turn_at("44"))
    assert player._idle[0][1]._timed is not engine


def test_memory_is_bounded_however_long_it_thinks(pretrained, monkeypatch):
    monkeypatch.setattr(engine_module, "MAX_NODES", 1000)
    engine = new_engine(pretrained, simulations=10**8)
    result = think(engine, [], 20_000)
    assert len(engine.tree.nodes) < 2000 and (result.simulations, result.move) == (20_000, 3)


def test_it_is_perfect_on_a_small_board():
    assert evaluate(with_search(Agent("c3-4x4"), 100)).mistake_rate == 0


@pytest.mark.slow
def test_analyze_shows_the_weights_the_line_and_the_proof(c4ppo):
    found = c4ppo("analyze", "search:0.5s:pretrained", "3344", "--json").json
    assert found["search"]["proven"] == "win" and found["search"]["value"] == 1
    assert found["search"]["line"][0] == str(found["best"]) in "25"
    assert found["value"] == analyze("pretrained", "3344").value
    shown = c4ppo("analyze", "search:200:pretrained", "44").out
    assert "After 200 simulations" in shown and "proves no result" in shown
    assert ["move", "policy", "search"] in [line.split()[:3] for line in shown.splitlines()]


def test_time_is_part_of_a_players_name(pretrained):
    assert str(load_player("search:250MS:pretrained")) == "search:0.25s:network"
    for name, cause in [
        ("search:0s:pretrained", "0.001 to"),
        ("search:0.5:pretrained", "such as 0.5s"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_player(name)
    with pytest.raises(InputError, match="not both"):
        with_search(pretrained, 5, seconds=1)


@both_kinds
def test_diverged_network_still_gives_a_legal_move(network):
    agent = Agent("c4", network)
    for weight in agent.parameters():
        torch.nn.init.constant_(weight, torch.nan)
    [found] = with_search(agent, 100).search(turn_at("111111"))
    assert found.move != 0 and np.isfinite([found.value, *found.weights]).all()


def test_proven_draw_is_preferred_to_a_move_that_can_at_best_draw(pretrained):
    edges = np.zeros(7, EDGE)
    edges["lower"], edges["upper"] = -12, -1
    edges[4], edges[5] = (0, 9000, 0.9, 0.8, -12, 0), (0, 10, 0.1, 0, 0, 0)
    assert new_engine(pretrained, simulations=1)._best_move(after_moves(STANDARD, []), edges) == 5
