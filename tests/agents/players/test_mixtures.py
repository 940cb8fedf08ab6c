"""Mixtures and OpenSpiel's policies as players."""

import io
import re
import sys
from pathlib import Path

import pyspiel
import pytest
import torch
from fastapi.testclient import TestClient
from open_spiel.python.algorithms import cfr
from open_spiel.python.algorithms.exploitability import exploitability as by_openspiel
from open_spiel.python.algorithms.policy_aggregator import PolicyAggregator
from open_spiel.python.policy import UniformRandomPolicy

from c4ppo import (
    Agent,
    Archive,
    Lineup,
    Trainer,
    as_openspiel_policy,
    exploitability,
    load_player,
    make_env,
    match,
    rollout,
    tournament,
    train,
)
from c4ppo.agents.players.player import ask_each
from c4ppo.agents.players.simple import TabulatedPlayer, tabulated
from c4ppo.apps.cli.terminal import TerminalGame
from c4ppo.apps.web import server
from c4ppo.envs.make import game_of
from c4ppo.games.chance import random_legal_moves
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded
from tests.helpers import assert_same_run, leftmost, rightmost, tiny

SIDES = Lineup([leftmost, rightmost], [3, 1])
GOOFSPIEL = "goofspiel(num_cards=3,imp_info=True,points_order=descending)"


def decided(game):
    """An untrained agent with strong likings, so that two of them reach different positions."""
    agent = Agent(game, "mlp-small")
    for weight in agent.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return agent


def middle(turn):
    return torch.full((len(turn),), 3)


def test_a_match_keeps_one_member_for_each_game_and_draws_it_by_weight():
    moves = match(SIDES, middle, 800, opening_moves=0).games.moves
    own = torch.cat([moves[0::2, 0:6:2], moves[1::2, 1:6:2]])
    assert (own == own[:, :1]).all() and set(own[:, 0].tolist()) == {0, 6}
    assert (own[:, 0] == 0).float().mean() == pytest.approx(0.75, abs=0.07)


def test_a_rollout_seats_the_members_of_a_mixture_inside_a_lineup():
    lineup = Lineup([None, SIDES])
    assert lineup.weights == [0.5, 0.375, 0.125]
    data = rollout(make_env("c4", 64, seed=0), Agent("c4", "mlp-small"), lineup, num_steps=4)
    theirs = torch.stack([data.opponent_id, data.actions], 1)[~data.is_learner]
    assert theirs.unique(dim=0).tolist() == [[0, 0], [1, 6]]


def test_the_terminal_and_the_page_keep_one_member_for_a_game(monkeypatch):
    game, replies = game_of("c4"), set()
    for seed in range(16):
        monkeypatch.setattr(sys, "stdin", io.StringIO("4\n4\n4\n"))
        (played := TerminalGame(game, Lineup([leftmost, rightmost]), 0, seeded(seed))).play()
        replies.add(tuple(played.history[1::2]))
    assert replies == {(0, 0, 0), (6, 6, 6)}

    monkeypatch.setattr(server, "best_network", lambda *_: None)  # whose search is slow to load
    app = server.make_app(game, {"sides": SIDES}, 0, "127.0.0.1", seeded(0))
    page = TestClient(app, base_url="http://localhost")
    assert {page.get("/api/move?moves=474").json()["column"] for _ in range(8)} == {7}


def test_a_hint_does_not_give_away_the_mixtures_hidden_choice(monkeypatch):
    mixture = Lineup([lambda turn, move=move: torch.full((len(turn),), move) for move in range(3)])
    monkeypatch.setattr(sys, "stdout", shown := io.StringIO())
    chosen = []
    for seed in range(30):
        monkeypatch.setattr(sys, "stdin", io.StringIO("h\n"))
        (played := TerminalGame(game_of("matrix_rps"), mixture, 1, seeded(seed))).play()
        chosen.append(["Rock", "Paper", "Scissors"][played.history[0]])
    hints = re.findall(r"Hint: play (\w+)", shown.getvalue())
    assert sum(hint == choice for hint, choice in zip(hints, chosen, strict=True)) < 20


@pytest.mark.parametrize("game", ["kuhn_poker", GOOFSPIEL])
def test_exact_policy_weighs_the_members_by_their_reach(game):
    members, weights = [decided(game) for _ in range(3)], [0.5, 0.3, 0.2]
    rules, mixture = pyspiel.load_game_as_turn_based(game), Lineup(members, weights)
    policies = [as_openspiel_policy(member) for member in members]
    aggregated = PolicyAggregator(rules).aggregate([0, 1], [policies] * 2, [weights] * 2)
    wanted = pytest.approx(by_openspiel(rules, aggregated), abs=1e-6)
    assert exploitability(mixture).exploitability == wanted
    assert by_openspiel(rules, as_openspiel_policy(mixture)) == wanted

    def move_by_move(turn):
        return sum(w * member(turn) for member, w in zip(mixture.players, weights, strict=True))

    assert exploitability(move_by_move, game).exploitability != wanted


@pytest.mark.parametrize("game", ["kuhn_poker", GOOFSPIEL])
def test_cfrs_policy_is_a_player_that_brings_its_game(game):
    solver = cfr.CFRSolver(rules := pyspiel.load_game_as_turn_based(game))
    for _ in range(10):
        solver.evaluate_and_update_policy()
    policy = solver.average_policy()
    wanted = by_openspiel(rules, policy)
    assert exploitability(policy).exploitability == pytest.approx(wanted, abs=1e-6)
    assert match(policy, "random", 4000).lower_bound > 0
    with pytest.raises(InputError, match="not for leduc_poker"):
        match(policy, "random", 2, env_id="leduc_poker")


@pytest.mark.parametrize("game", ["tic_tac_toe", "pig(winscore=6)"])
def test_a_policy_plays_where_nothing_is_hidden(game):
    policy = UniformRandomPolicy(pyspiel.load_game(game))
    found, wanted = (match(p, "random", 20, env_id=game).games for p in (policy, "random"))
    assert found.moves.equal(wanted.moves)


def test_mix_of_an_archive_without_a_meta_game_has_its_nash_weights(c4ppo):
    archive = Archive("matrix_rps")
    for move, name in enumerate(["rock", "paper", "scissors", "more rock"]):
        agent = Agent("matrix_rps", "mlp-small")
        agent.network.actor_head.bias.data[move % 3] = 50
        archive.add(name, agent)
    archive.play([("rock", "paper"), ("paper", "scissors"), ("scissors", "rock")], 20)
    archive.play([("more rock", "paper"), ("more rock", "scissors")], 20)
    archive.save("four")
    wanted = [weight for weight in archive.nash_weights().tolist() if weight > 0.002]
    assert load_player("mix:four").weights == pytest.approx(wanted, abs=0.002)
    assert c4ppo("exploit", "mix:four", "--method", "exact", "--json").json["exploitability"] < 0.01
    assert len(tournament(["mix:four", "four@rock", Lineup(["random"])], 20).nash) == 3
    assert "needs one network" in c4ppo("match", "sample:mix:four", "random").refusal
    assert "no archive file" in c4ppo("match", "mix:nowhere", "random").refusal


def test_tables_give_what_the_networks_would():
    game, env = game_of("leduc_poker"), make_env("leduc_poker", 200, seed=0)
    networks = {key: load_player(decided(game)) for key in (4, 1, 7)}
    tables = {key: tabulated(player, game) for key, player in networks.items()}
    assert all(isinstance(player, TabulatedPlayer) for player in tables.values())
    while not env.over.all():
        who = torch.randint(9, (200,)).masked_fill(env.over, -1)
        found, wanted = (ask_each(players, who, env.turn()) for players in (tables, networks))
        torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)
        env.step(random_legal_moves(env.legal(), env.generator))


def test_a_run_against_a_mixture_stores_it_and_resumes_exactly():
    mixture = Lineup([decided("kuhn_poker") for _ in range(3)], [0.1, 0.7, 0.3])
    settings = {"env_id": "kuhn_poker", "opponents": [mixture], "total_timesteps": 100}
    train(tiny(**settings, run_dir="whole"))
    with Trainer(tiny(**settings, run_dir="resumed")) as trainer:
        next(trainer)
    train(tiny(**settings, run_dir="resumed", resume=True))
    assert_same_run(Path("whole"), Path("resumed"))
    assert exploitability("whole@mixture") == exploitability(mixture)


def test_what_has_no_meaning_for_a_mixture_is_refused():
    with pytest.raises(InputError, match="self-play"):
        match(Lineup([None, "random"]), "random")
    with pytest.raises(InputError, match="whole game"):
        match(lambda turn: SIDES(turn), "random")
    with pytest.raises(InputError, match="same move"):
        exploitability(SIDES, "c4-4x4")


def test_a_policy_and_a_game_that_do_not_fit_get_a_message():
    with pytest.raises(InputError, match="load_game_as_turn_based"):
        at_once = pyspiel.load_game("matrix_rps").new_initial_state()
        as_openspiel_policy("random", "matrix_rps").action_probabilities(at_once, 0)
    solver = pyspiel.CFRSolver(pyspiel.load_game("kuhn_poker"))
    with pytest.raises(InputError, match="give that as env_id"):
        match(solver.average_policy(), "random", 2)
