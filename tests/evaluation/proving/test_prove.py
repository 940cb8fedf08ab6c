import errno
import json
import signal
from functools import cache
from pathlib import Path

import onnxruntime
import pytest
import torch
from torch import nn

from c4ppo import (
    Agent,
    analyze,
    evaluate,
    exploitability,
    export_agent,
    make_env,
    prove,
    rollout,
    train,
    update_model,
    with_search,
)
from c4ppo.agents.players.choosers import chooser_of
from c4ppo.agents.players.grammar import as_player
from c4ppo.agents.proof import NEAR_TIE
from c4ppo.envs.simulators import simulator_of
from c4ppo.envs.turn import Turn
from c4ppo.evaluation.proving import prove as proving
from c4ppo.evaluation.proving.strategy import StoringNetwork
from c4ppo.evaluation.solving import new_walk
from c4ppo.games.connect import exact, saving_moves
from c4ppo.games.connect.batches import from_observations
from c4ppo.games.connect.bitboard import Board, after_moves
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.lookahead.graph import StateGraph
from c4ppo.games.lookahead.walk import Walk
from c4ppo.games.positions import padded
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import load_code
from c4ppo.support.seeding import globally_seeded
from tests.evaluation.proving.plain_walk import plain_walk
from tests.helpers import ROOT, opinionated, tiny

TIC_TAC_TOE = f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"
WON, DRAWN = "c3-4x4", "c4-4x4"


def game_named(env_id):
    return load_code(env_id) if env_id == TIC_TAC_TOE else env_id


@cache
def untrained(env_id, network="mlp-small"):
    with globally_seeded(0):
        return opinionated(game_named(env_id), network).frozen()


@cache
def proven(env_id, network="mlp-small"):
    return prove(untrained(env_id, network))


def turn_after(agent, games):
    return Turn.after(agent.game, padded(games), torch.Generator())


def results(agent, seat, choose=None):
    def top_moves(turn):
        return as_player(agent)(turn).argmax(1, keepdim=True).tolist()

    choose = choose or top_moves
    return plain_walk(lambda games: choose(turn_after(agent, games)), seat, *agent.game.rules[:3])


@pytest.mark.parametrize(
    ("env_id", "network", "values"),
    [
        (WON, "mlp-small", {"first": 1}),
        (DRAWN, "lines", {"first": 0, "second": 0}),
        ("c3-3x3", "mlp-small", {"first": 0, "second": 0}),
        ("c3-3x5", "mlp-small", {"first": 1}),
    ],
)
def test_each_seat_that_need_not_lose_secures_its_value(env_id, network, values):
    agent = proven(env_id, network)
    assert agent.proof.seats.keys() == values.keys() and agent.proof.stored_moves
    for seat, (name, value) in enumerate(values.items()):
        assert min(results(agent, seat)) == value == agent.proof.seats[name]["worst_result"]
        assert agent.proof.seats[name] == exploitability(agent, seat=name).to_json()[name]
    assert min(results(untrained(env_id, network), len(values) - 1)) < min(values.values())


def close_moves(agent, turn):
    """The stored move, or else every move that rounding might make the top one."""
    log_probs, stored = agent.predict(turn.obs).log_probs, agent.proof.moves_in(turn.obs)
    is_close = log_probs > log_probs.amax(1, keepdim=True) - 0.9 * NEAR_TIE
    options = [row.nonzero()[:, 0].tolist() for row in is_close]
    return [
        [move] if move >= 0 else row for move, row in zip(stored.tolist(), options, strict=True)
    ]


@pytest.mark.slow
def test_proof_covers_near_ties_and_stores_only_moves_that_are_reached():
    indifferent = Agent(WON, "mlp-small")
    for weight in indifferent.parameters():
        weight.data *= 1e-3
    agent, reached = prove(indifferent), set()

    def choose(turn):
        reached.update(map(tuple, turn.obs[agent.proof.moves_in(turn.obs) >= 0].tolist()))
        return close_moves(agent, turn)

    assert results(agent, 0, choose).keys() == {1}
    assert len(reached) == agent.proof.stored_moves
    assert results(agent, 0, choose)[1] > results(agent, 0)[1]


def test_search_keeps_to_the_proof_and_searches_outside_it():
    agent, bare = proven(WON), untrained(WON)
    searcher = with_search(agent, 2)
    assert exploitability(searcher, seat="first").first == agent.proof.seats["first"]
    first_move = analyze(agent).best - 1
    games = [(a, b) for a in range(4) for b in range(4) if a != first_move]
    outside = turn_after(agent, [*games, *((*game, 0) for game in games)])
    assert searcher(outside).equal(with_search(bare, 2)(outside))
    assert not searcher(outside).equal(as_player(agent)(outside))


def test_analyze_says_when_a_move_is_stored_and_eval_leaves_them_out():
    agent, bare, games = proven(WON), untrained(WON), []

    def choose(turn):
        games.extend(turn.moves[agent.proof.moves_in(turn.obs) >= 0].tolist())
        return as_player(agent)(turn).argmax(1, keepdim=True).tolist()

    results(agent, 0, choose)
    positions = [text for game in games if (text := agent.game.write_moves(game))]
    for player in (agent, with_search(agent, 2)):
        assert "That is a stored move." in str(found := analyze(player, positions[0]))
        assert found.best != analyze(bare, positions[0]).best
    assert not analyze(bare, positions[0]).stored
    measured = evaluate(agent, positions)
    assert measured.mistake_rate == evaluate(bare, positions).mistake_rate > 0.5
    assert f"a network and {agent.proof.stored_moves} stored moves" in str(measured)


def test_stored_moves_are_saved_with_their_weights_and_training_drops_them():
    proven(WON).save("proven.safetensors")
    agent = Agent.load("proven.safetensors")
    assert results(agent, 0).keys() == {1}
    data = rollout(make_env(WON, 8, seed=0), agent)
    update_model(agent, torch.optim.SGD(agent.parameters(), 0.1), data)
    agent.save("trained.safetensors")
    assert agent.proof is None and Agent.load("trained.safetensors").proof is None
    run = train(tiny(env_id=WON, initial_weights="proven.safetensors", total_timesteps=1))
    assert Agent.load(run).proof is None


@pytest.mark.filterwarnings("ignore:Numba can't compile")
@pytest.mark.parametrize("seconds", [0, 1])
def test_kaggle_file_wins_every_game(seconds):
    agent = proven(WON, "lines")
    exec(export_agent(agent, "bot.py", seconds=seconds).read_text("utf-8"), names := {})
    names["_compiler"] = None  # a search would fail

    def choose(turn):
        planes = turn.obs[:, :32].view(-1, 2, 4, 4)
        boards = (planes[:, 0] + 2 * planes[:, 1]).flip(1).flatten(1).long().tolist()
        rules = {"rows": 4, "columns": 4, "inarow": 3}
        return [[names["agent"]({"board": board, "mark": 1}, rules)] for board in boards]

    assert results(agent, 0, choose).keys() == {1}
    if seconds:
        other_move = analyze(agent).best % 4
        with pytest.raises(TypeError, match="not callable"):
            choose(turn_after(agent, [(other_move, other_move)]))


@pytest.mark.slow
def test_onnx_model_wins_every_game():
    agent = proven(WON)
    model = onnxruntime.InferenceSession(export_agent(agent, "agent.onnx"))

    def choose(turn):
        inputs = {"obs": turn.obs.numpy(), "action_mask": turn.action_mask.numpy()}
        return model.run(None, inputs)[0].argmax(1)[:, None].tolist()

    assert results(agent, 0, choose).keys() == {1}


@pytest.mark.slow
def test_command_proves_a_users_own_game_seat_by_seat(c4ppo):
    untrained(TIC_TAC_TOE).save("net.safetensors")
    game = ("--env-id", TIC_TAC_TOE)
    said = c4ppo(
        "prove", "net.safetensors", "--seat", "second", "--out", "a.safetensors", *game
    ).out
    assert "stored moves" in said and "Moving second, it is proven" in said and "first" not in said
    both = ("prove", "a.safetensors", "--seat", "first", "--out", "b.safetensors", "--json")
    found, walked = (
        json.loads(c4ppo(*both, *game).out),
        exploitability("b.safetensors", game_named(TIC_TAC_TOE)),
    )
    assert found == {"first": walked.first, "second": walked.second} | {
        "stored_moves": walked.stored_moves
    }
    assert (
        walked.exploitability
        == 0
        < exploitability("net.safetensors", game_named(TIC_TAC_TOE)).exploitability
    )


def test_observations_that_are_not_bits_are_matched_exactly():
    class Faint(load_code(TIC_TAC_TOE)):
        def observe(self, state, seat):
            return super().observe(state, seat) * -0.1

    agent = prove(untrained(Faint), env_id=Faint)
    assert not agent.proof.is_binary and exploitability(agent, Faint).exploitability == 0
    assert (proven(WON).proof.moves_in(proven(WON).proof.observations(50).clamp(min=0.5)) < 0).all()


def test_positions_that_look_alike_but_need_different_moves_are_refused():
    class Blind(load_code(TIC_TAC_TOE)):
        def observe(self, state, seat):
            return state[0].any(1)

    with pytest.raises(InputError, match="give the same observation"):
        prove(untrained(Blind), env_id=Blind)


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "method"), [(DRAWN, "moves_in"), (TIC_TAC_TOE, "store_moves")])
def test_proof_goes_on_after_a_stop(c4ppo, monkeypatch, env_id, method):
    untrained(env_id).save("net.safetensors")
    original, asked, stop_at = getattr(StoringNetwork, method), [], None

    def counted(strategy, keys):
        asked.append(len(keys))
        if len(asked) == stop_at:
            signal.raise_signal(signal.SIGTERM)
        return original(strategy, keys)

    def run(out):
        asked.clear()
        return c4ppo("prove", "net.safetensors", "--out", out, "--env-id", env_id, "--json")

    monkeypatch.setattr(StoringNetwork, method, counted)
    run("whole")
    all_the_work, stop_at = sum(asked), next(n for n in range(5, 99) if asked[n - 1])
    assert run("parts").status == 128 + signal.SIGTERM and not Path("parts").exists()
    untrained(env_id, "mlp").save("other.safetensors")
    assert (
        "other weights"
        in c4ppo("prove", "other.safetensors", "--out", "parts", "--env-id", env_id).refusal
    )
    stop_at = None
    assert run("parts").status == 0 and not Path("parts.unfinished").exists()
    assert (
        sum(asked) < all_the_work
        and exploitability("parts", game_named(env_id)).exploitability == 0
    )


@pytest.mark.slow
def test_work_outlasts_a_lack_of_memory_and_a_failed_write(c4ppo, monkeypatch):
    def fill_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device", "out")

    untrained(TIC_TAC_TOE).save("net.safetensors")
    command = "prove", "net.safetensors", "--out", "out", "--env-id", TIC_TAC_TOE
    with monkeypatch.context() as patch:
        patch.setattr("c4ppo.games.lookahead.graph._BYTES_FOR_A_POSITION", 2**50)
        assert "GB more memory" in c4ppo(*command).err
    with monkeypatch.context() as patch:
        patch.setattr(Agent, "save", fill_disk)
        assert "No space left" in c4ppo(*command).err
    assert "Going on from out.unfinished" in c4ppo(*command).err
    assert Agent.load("out").proof and not Path("out.unfinished").exists()


class Noisy(nn.Module):
    def forward(self, obs):
        return torch.rand(len(obs), 4), torch.zeros(len(obs))


def test_what_cant_be_proven_is_refused_before_any_work(c4ppo, monkeypatch):
    monkeypatch.setattr(StoringNetwork, "moves_in", None)
    for words, cause in [
        ("random", "only a network's top moves"),
        ("search:5:pretrained", "only a network's top moves"),
        ("pretrained --seat second", "loses c4 against perfect play"),
    ]:
        assert cause in c4ppo("prove", *words.split(), "--out", "x").refusal
    Path("notes").write_text("mine")
    assert "notes exists" in c4ppo("prove", "pretrained", "--out", "notes").refusal
    with pytest.raises(InputError, match="hides"):
        prove(Agent("kuhn_poker"))
    with pytest.raises(InputError, match="does not always answer a position alike"):
        prove(Agent(WON, Noisy))
    monkeypatch.setattr(proving, "free_bytes", lambda: 2**30)
    assert "GB of memory, and 1.0 GB are free" in c4ppo("prove", "pretrained", "--out", "x").refusal


@pytest.mark.parametrize("position", ["44444326555", "4453356774413", "444441111166667", "4455"])
def test_early_moves_are_found_with_and_without_the_optional_solver(monkeypatch, position):
    moves = read_moves(STANDARD, position)
    scores, board = exact.solve(STANDARD, moves), after_moves(STANDARD, moves)
    for has_solver in (True, False)[: 1 + (len(moves) > 10)]:
        monkeypatch.setattr(exact, "has_solver", lambda _=None, has=has_solver: has)
        for target in (0, 1):
            ranking = torch.tensor([3, 2, 4, 1, 5, 0, 6]).numpy()
            move = saving_moves.MoveFinder(STANDARD).move(board, ranking, target, lambda _: None)
            assert scores[move] >= target if max(scores) >= target else move == -1


def test_both_graphs_give_the_same_endings_and_parents():
    agent = untrained("c3-3x5")
    game, found = agent.game, []
    general = Walk(game, StateGraph(simulator_of(game), 0, (), game.max_moves))
    for walk in (new_walk(game, 0), general):
        graph, levels = walk.graph, walk.run(chooser_of(as_player(agent), game)).levels

        def seen(keys, graph=graph):
            return (
                {tuple(row) for row in graph.positions(keys).observe().tolist()}
                if len(keys)
                else set()
            )

        found.append([])
        for turn, level in enumerate(levels):
            replies = graph.replies(level, turn)
            found[-1] += [seen(level.keys[replies.endings == outcome]) for outcome in (-1, 0)]
            if len(keys := replies.keys):
                some = keys[(graph.positions(keys).observe()[:, 1] == 1).numpy()]
                found[-1].append(seen(graph.parents(some, level)))
    assert found[0] == found[1] and sum(map(bool, found[0])) > 5


@pytest.mark.slow
def test_pretrained_is_proven_and_its_first_twenty_plies_hold_no_loss():
    agent = Agent.load("pretrained")
    claimed, walked = agent.proof.seats["first"], exploitability(agent, seat="first", plies=20)
    assert claimed["complete"] and claimed["worst_result"] == 1
    assert 0 < walked.stored_moves <= 2255 and not walked.first.lost_positions
    # No game is lost so soon even without stored moves, so the solver judges the earliest.
    obs = agent.proof.observations(128)
    earliest = obs[:, :84].sum(1).topk(100, largest=False).indices
    boards = torch.stack(from_observations(STANDARD, obs[earliest]), 1).tolist()
    for board, move in zip(boards, agent.proof.moves[earliest].tolist(), strict=True):
        assert exact.solve(STANDARD, saving_moves._moves_to(STANDARD, Board(*board)))[move] > 0
