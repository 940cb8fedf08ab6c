import json
import signal
from pathlib import Path

import pytest
import torch

from c4ppo import Agent, Config, Trainer, exploitability, load_metrics, make_env, train
from c4ppo.evaluation.solving import blunders, seats_that_need_not_lose
from c4ppo.games.connect.exact import solve
from c4ppo.training.components.proof import storing, walks
from c4ppo.training.components.proof.corrections import margin_loss
from c4ppo.training.components.proof.walks import find
from c4ppo.training.interrupts import Interrupted
from c4ppo.training.run import Run
from tests.helpers import TINY, assert_same_run, flags, opinionated, tiny


@pytest.mark.parametrize(
    ("env_id", "seats"), [("c4", (0,)), ("c4-4x5", (0, 1)), ("c4-4x6", (1,)), ("c3-4x4", (0,))]
)
def test_a_seat_that_must_lose_is_left_out(env_id, seats):
    assert seats_that_need_not_lose(make_env(env_id).game) == seats


def top_moves(agent, positions):
    (env := make_env(agent.game, len(positions))).reset(openings=positions.long())
    return agent.top_moves(env.observe(), env.legal())


def test_held_moves_are_the_learners_own_from_both_seats():
    agent = opinionated("c4-4x5", "mlp")
    positions, moves = find(agent, 500, Config(hole_replay=0.1, hold_coef=1)).held
    assert moves.equal(torch.eye(5).bool()[top_moves(agent, positions)])
    assert set((positions >= 0).sum(1).tolist()) >= set(range(12))


def test_margin_loss_ends_once_any_wanted_move_leads():
    log_probs, wanted = torch.tensor([[0.0, -3, -1], [0, -3, -1]]), torch.eye(3).bool()[:2]
    assert margin_loss(log_probs, wanted, 1) == (0 + 4) / 2
    assert margin_loss(log_probs, wanted | wanted[0], 1.5) == 0.5


def test_a_blunder_is_a_position_that_the_top_move_throws_away():
    agent = opinionated("c4-4x5", "mlp")
    positions, best_moves = find(agent, 5000, Config()).blunders
    top = top_moves(agent, positions)
    assert len(top) > 20
    for moves, best, move in zip(positions.tolist(), best_moves, top, strict=True):
        outcomes = torch.tensor(solve(agent.game.rules, moves)).sign()
        assert outcomes[move] < 0 <= outcomes.max() and best.equal(outcomes == outcomes.max())


@pytest.mark.slow
def test_proof_trains_until_nothing_beats_the_network_and_says_so(c4ppo):
    small = flags({"env_id": "c4-4x4", "num_envs": 128, "n_eval_matches": 2, "run_dir": "run"})
    said = c4ppo("train", "--config", "proof", "--total-timesteps", 1e6, *small).out
    assert said.count("proven unbeatable") == 2
    found, last = exploitability("run"), load_metrics("run")[-1]
    assert (found.first.lost_positions, found.second.lost_positions) == (0, 0)
    assert found.first.complete and last["global_step"] < 1e6
    train(Config(run_dir="run", resume=True))
    assert load_metrics("run")[-1] == last


@pytest.mark.slow
def test_without_a_proof_the_best_network_is_kept_and_nothing_is_claimed(c4ppo):
    wild = {"env_id": "c3-4x4", "network": "mlp", "learning_rate": 0.3, "anneal_lr": False}
    wild |= {"run_dir": "run", "walk_share": 0.99, "total_timesteps": 1280}
    said = c4ppo("train", "--config", "proof", "--no-store-moves", *flags(TINY | wild)).out
    assert "used up before a proof" in said and "Nothing is claimed for moving second" in said
    lost = [row["walk/lost_positions"] for row in load_metrics("run")]
    assert exploitability("run").first.lost_positions == min(lost) == lost[-1] < lost[-2]


STORING = {"env_id": "c3-4x4", "network": "mlp-small", "prove": True, "store_moves": True}


@pytest.mark.slow
def test_proof_config_stores_what_training_has_left_and_counts_it(c4ppo):
    short = TINY | {"env_id": "c3-4x4", "network": "mlp-small", "run_dir": "run"}
    said = c4ppo("train", "--config", "proof", *flags(short)).out
    found, last = exploitability("run", seat="first"), load_metrics("run")[-1]
    assert found.first.worst_result == 1 and found.stored_moves == last["proof/stored_moves"] > 0
    assert last["walk/lost_positions"] > 0
    for text in (said, Path("run/report.html").read_text("utf-8")):
        assert f"a network and {found.stored_moves} stored moves" in text
    again = json.loads(c4ppo("train", "--run-dir", "run", "--resume", "--json").out)
    assert (again["proven"], again["stored_moves"]) == (True, found.stored_moves)


@pytest.mark.slow
def test_signal_while_moves_are_stored_leaves_a_run_that_resumes_to_the_same_end(monkeypatch):
    whole, find_proof = train(tiny(**STORING)), storing.find_proof

    def signalled(*arguments, **options):
        signal.raise_signal(signal.SIGTERM)
        return find_proof(*arguments, **options)

    with pytest.raises(Interrupted), monkeypatch.context() as patch:
        patch.setattr(storing, "find_proof", signalled)
        train(tiny(**STORING, run_dir="run"))
    assert_same_run(train(Config(run_dir="run", resume=True)), whole)
    assert Agent.load("run").proof and not Path("run/proof.unfinished").exists()


def test_short_run_on_a_large_board_does_not_start_a_proof():
    with pytest.warns(UserWarning, match="far longer than max_seconds"):
        assert storing.proof_in_time(Agent("c4"), Path("work"), 30, lambda: False) is None


def test_correct_draws_finds_the_moves_that_give_a_win_away():
    agent = Agent("c3-3x4", "mlp-small")
    rules = agent.game.rules
    found = find(agent, 50_000, Config(prove=True, correct_draws=True))
    positions, best_moves = found.blunders
    played = []
    for moves, best, move in zip(
        positions.tolist(), best_moves, top_moves(agent, positions), strict=True
    ):
        outcomes = torch.tensor(solve(rules, moves)).sign()
        assert outcomes[move] < 1 == outcomes.max() and best.equal(outcomes == 1)
        played.append(int(outcomes[move]))
    assert 0 in played and found.seats["first"]["drawn_positions"]


def test_a_lone_early_blunder_gets_enough_of_the_solvers_time():
    game = make_env("c4-5x5").game
    lost = torch.tensor([[int(move) - 1 for move in "4222242414455111135533533"]])
    positions, best = blunders(game, lost, 1, 2_000_000)
    assert game.write_moves(positions[0].tolist()) == "4" and best.tolist() == [[1, 0, 0, 1, 0]]


def before_each_ply(monkeypatch, action):
    """Call `action` as a run's walks go. The list that is returned gets one entry for each ply."""
    chooser_of, plies = walks.chooser_of, []

    def watched_chooser_of(*arguments):
        choose = chooser_of(*arguments)

        def watched(walk):
            plies.append(len(walk.levels))
            action(len(plies))
            return choose(walk)

        return watched

    monkeypatch.setattr(walks, "chooser_of", watched_chooser_of)
    return plies


GROWING = {"env_id": "c4-4x5", "network": "mlp-small", "prove": True, "walk_positions": 1}


@pytest.mark.slow
@pytest.mark.parametrize("plies_in_time", [0, 25])
def test_walk_that_grows_ends_with_the_runs_time_and_leaves_a_verdict(monkeypatch, plies_in_time):
    monkeypatch.setattr(walks, "_FEW_LOSSES", 10**9)  # it would grow until it is complete
    plies = before_each_ply(monkeypatch, lambda _: None)
    monkeypatch.setattr(Run, "own_seconds", lambda _: 1e-3 + 100 * (len(plies) > plies_in_time))
    length = {"max_seconds": 10, "total_timesteps": Config().total_timesteps}
    rows = load_metrics(train(tiny(**GROWING, **length)))
    assert len(rows) == 2 and rows[-1]["walk/positions"] and not rows[-1]["walk/complete"]


@pytest.mark.slow
def test_signal_ends_a_walk_and_the_resume_is_exact(monkeypatch):
    settings = GROWING | {"walk_positions": 200, "hole_replay": 0.5, "walk_share": 0.99}
    whole = train(tiny(**settings))
    trainer = Trainer(tiny(**settings, run_dir="run"))
    with pytest.raises(Interrupted), trainer, monkeypatch.context() as patch:
        next(trainer)
        plies = before_each_ply(patch, lambda n: n == 1 and signal.raise_signal(signal.SIGTERM))
        next(trainer)
    assert len(plies) == 1
    with Trainer(Config(run_dir="run", resume=True)) as trainer:
        assert trainer.run.state.clock.updates == 1
        list(trainer)
    assert_same_run(trainer.folder, whole)
