"""What each setting does, shown on a run's state as it is put together. No run is trained here."""

import copy
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from c4ppo import Agent, Config, make_env, rollout, update_model
from c4ppo.league.admission import Candidate
from c4ppo.league.league import League
from c4ppo.learning.settings import LossSettings
from c4ppo.support.ranks import ALONE
from c4ppo.training.assembly import new_state
from c4ppo.training.clock import Clock
from c4ppo.training.components.proof.training import ProofTraining
from c4ppo.training.components.proof.walks import find
from c4ppo.training.components.replay.memory import Memory
from c4ppo.training.loop import play
from tests.helpers import Linear, tiny, weights

SMALL = {"env_id": "c3-3x4", "network": "mlp-small"}
SHOWN_HERE = set()
SHOWN_ELSEWHERE = {
    "learning/test_directions.py": "pg_coef vf_coef ent_coef novelty_coef tactics_coef "
    "teacher_coef imitation_coef correction_coef hold_coef",
    "learning/test_objectives.py": "teacher teacher_share extra_loss",
    "learning/test_own_objective.py": "objective measure",
    "learning/test_variants.py": "target_kl kle_stop kle_rollback",
    "league/test_psro.py": "psro payoff_games",
    "ppo/test_update.py": "norm_adv clip_coef clip_vloss train_share",
    "training/components/test_proof.py": "prove correct_draws store_moves",
    "training/test_devices.py": "compile fit_to_gpu",
    "training/test_loop.py": "exp_name threads cuda torch_deterministic checkpoint_seconds",
    "training/test_own_parts.py": "reward_bonus",
    "training/test_pace.py": "rating_share",
    "training/test_workers.py": "workers",
    "training/test_resume.py": "run_dir resume",
    "training/test_tracking.py": "track tensorboard wandb_project_name wandb_entity wandb_group "
    "wandb_tags",
    "games/connect/test_pictures.py": "capture_video",
}


def shows(names):
    SHOWN_HERE.update(names.split())
    return lambda test: test


def state_of(**settings):
    return new_state(tiny(**SMALL | settings).resolved(), ALONE)


def league_of(**settings):
    return state_of(**settings).league


def test_each_setting_has_a_test_of_what_it_does():
    elsewhere = set()
    for file, names in SHOWN_ELSEWHERE.items():
        words = set(re.findall(r"\w+", (Path(__file__).parents[1] / file).read_text("utf-8")))
        assert not set(names.split()) - words, file
        elsewhere |= set(names.split())
    assert SHOWN_HERE | elsewhere == {*Config.model_fields}


@shows("seed weights_init initial_weights network")
def test_first_weights():
    first, again, other = (weights(state_of(seed=seed).agent) for seed in (1, 1, 2))
    assert first.equal(again) and not first.equal(other)
    layer = state_of(weights_init="orthogonal").agent.network.actor[2].weight
    torch.testing.assert_close(layer @ layer.T, 2 * torch.eye(64), atol=1e-4, rtol=0)
    (given := Agent("c3-3x4", "counts")).save("given.safetensors")
    agent = state_of(initial_weights="given.safetensors", network=None).agent
    assert agent.network_name == "counts" and weights(agent).equal(weights(given))


@shows("env_id backend num_envs num_steps opening_moves illegal_moves dominant_sequence")
def test_games():
    state = state_of(num_envs=50, num_steps=5, opening_moves=2, illegal_moves="forfeit")
    assert state.env.game.name == "c3-3x4" and set(state.env.length.tolist()) == {0, 1, 2}
    data = play(state, state.league.lineup(), state.agent)
    assert len(data) == 250 and data.action_masks[data.is_learner].all()
    assert "OpenSpiel" in type(state_of(backend="openspiel").env.positions.simulator).__name__
    env = state_of(env_id="c4-dominant", dominant_sequence="4").env
    assert env.step(torch.full((16,), 3))[0].tolist() == [1] * 16


@shows("total_timesteps max_seconds learning_rate anneal_lr final_ent_coef")
def test_schedule():
    clock, halfway = Clock(updates=20, global_step=500, seconds=3), {"total_timesteps": 1000}
    assert (
        clock.progress(Config(**halfway)) == 0.5 and clock.progress(Config(max_seconds=4)) == 0.75
    )
    assert clock.learning_rate(Config(**halfway, learning_rate=0.2)) == 0.1
    assert clock.learning_rate(Config(**halfway, learning_rate=0.2, anneal_lr=False)) == 0.2
    assert clock.entropy_coef(Config(**halfway, ent_coef=1, final_ent_coef=0.5)) == 0.75


@shows("optimizer value_lr central_critic precision overlap")
def test_learner():
    def groups(**settings):
        return {(g["muon"], g["lr"]) for g in state_of(**settings).optimizer.param_groups}

    assert groups(optimizer="muon", learning_rate=0.5) == {(True, 0.5), (False, 0.5)}
    assert groups(optimizer="adam", learning_rate=0.5, value_lr=2) == {(False, 0.5), (False, 2)}
    plain = state_of(overlap=False)
    other = state_of(central_critic=True, precision="bfloat16", overlap=True)
    assert plain.agent.central_critic is None and other.agent.central_critic
    logits = [each.agent.predict(each.env.observe()).raw_logits for each in (plain, other)]
    assert [each.dtype for each in logits] == [torch.float32, torch.bfloat16]
    for state in (plain, other):
        state.actor.collect(state.agent, lambda agent, env=state.env: rollout(env, agent))
        state.actor.wait()
    assert not plain.actor.state_dict() and other.actor.state_dict()  # it has played ahead


def test_the_updates_settings_reach_it():
    given = {"gamma": 0.5, "clip_coef": 0.3, "update_epochs": 3, "ent_coef": 0.7, "target_kl": 2}
    passed = state_of(**given).loss_settings()
    assert passed.keys() == LossSettings.model_fields.keys() and given.items() <= passed.items()


@shows("gamma gae_lambda num_minibatches update_epochs max_grad_norm")
def test_update():
    agent = Agent("c4", Linear())
    data = rollout(make_env(num_envs=4, seed=0), agent)

    def updated(lr, **settings):
        learner = copy.deepcopy(agent)
        stats = update_model(learner, torch.optim.SGD(learner.parameters(), lr), data, **settings)
        return stats, (weights(learner) - weights(agent)).norm()

    assert updated(0, num_minibatches=3, update_epochs=2)[0].steps == 6
    assert updated(1, num_minibatches=1, max_grad_norm=0.01)[1] == pytest.approx(0.01, rel=1e-3)
    targets = data.rewards + 0.5 * data.values[data.next_row] * ~data.dones
    one_step = updated(0, num_minibatches=1, gamma=0.5, gae_lambda=0)[0]
    assert one_step.value_loss == pytest.approx(float((targets - data.values).square().mean() / 2))


@shows("self_play_share opponents opponents_share reference_players")
def test_shares_of_the_games():
    players = {"opponents": ["mcts:2"], "reference_players": ["mcts:3"]}
    league = league_of(self_play_share=0.6, opponents_share=0.25, **players)
    lineup = league.lineup()
    assert lineup.weights == pytest.approx([0.6, 0.3, 0.1]) and "mcts:3" in league.archive
    assert (lineup.players[0], lineup.players[2]) == (None, league.archive["mcts:2"])


@shows("matchmaking active_opponents archive_size rating_opponents n_eval_matches league_interval")
def test_reviews_and_rivals():
    settings = {"archive_size": 3, "rating_opponents": 3, "n_eval_matches": 5}
    state = state_of(**settings, league_interval=5, matchmaking="uniform", active_opponents=64)
    league = state.league
    assert [update for update in range(1, 12) if league.is_due(update)] == [1, 2, 4, 5, 10]
    for step in (1, 2, 3):
        results = league.review(state.agent, step)["league/results"]
    assert [*map(sum, results.values())] == [10] * 3 and len(league.archive.snapshots) == 3
    assert len(league.rivals().players) == 3
    latest = replace(league, settings=tiny(matchmaking="latest", active_opponents=64))
    assert latest.references() == [league.archive["step-3"]]


@shows("admission win_rate_threshold mc_threshold novelty_threshold")
@pytest.mark.parametrize(
    ("settings", "admitted"),
    [
        ({"admission": "interval"}, True),
        ({"admission": "win-rate", "win_rate_threshold": 0.2}, True),
        ({"admission": "win-rate", "win_rate_threshold": 0.21}, False),
        ({"admission": "novelty", "mc_threshold": 0.4, "novelty_threshold": 0.3}, True),
        ({"admission": "novelty", "mc_threshold": 0.41, "novelty_threshold": 0.3}, False),
        ({"admission": "novelty", "mc_threshold": 0.4, "novelty_threshold": 0.31}, False),
    ],
)
def test_admission(settings, admitted):
    facts = {"score": 0.4, "score_against_newest": 0.2, "novelty": 0.3}
    candidate = Candidate("step-1", rating=0, profile=None, agent=None, **facts)
    assert League(Config(**settings), 0, None)._admits(candidate) == admitted


@shows("novelty_neighbours")
@pytest.mark.parametrize(("neighbours", "novelty"), [(1, 0.25), (2, 0.625)])
def test_novelty_is_the_mean_distance_from_so_many_profiles(monkeypatch, neighbours, novelty):
    profiles = {"far": {"random": -1.0}, "near": {"random": 0.5}, "learner": {"random": 1.0}}
    monkeypatch.setattr("c4ppo.league.league.measure_profiles", lambda *_: profiles)
    settings = Config(admission="novelty", novelty_neighbours=neighbours)
    assert League(settings, 0, SimpleNamespace(snapshots=[*profiles]))._measure_novelty() == novelty


@shows("anchor anchor_mu mu sigma rating_method")
def test_ratings():
    for anchor, name in [("random", "random"), ("initial", "step-0")]:
        assert league_of(anchor=anchor, anchor_mu=7).archive.rating.stats[name] == 7
    (rating := League.empty("c4", Config(mu=1700, sigma=80), 0).archive.rating).add_policy("new")
    assert (rating.ratings["new"].mu, rating.ratings["new"].sigma) == pytest.approx((1700, 80))
    estimate = league_of(rating_method="fit").archive.rating.estimates["greedy"]
    assert estimate.mu == estimate.fit_mu != estimate.openskill_mu


@shows("td_replay surprise_replay hole_replay")
@pytest.mark.parametrize("name", ["td_replay", "surprise_replay", "hole_replay"])
def test_a_share_of_the_games_starts_from_what_replay_has_kept(name):
    state = state_of(**{name: 0.5}, env_id="c4", num_envs=1000, opening_moves=0)
    kept = torch.full((1, 43), -1)
    kept[0, :36] = torch.tensor([0] * 6 + [1] * 6 + [2] * 6 + [4] + [3] * 6 + [4] * 5 + [5] * 6)
    state.components[0].memories[name] = Memory(kept.short(), torch.ones(1))
    state.components[0].offer_starts(updates=0)
    state.env.reset()
    assert (state.env.length > 0).float().mean() == pytest.approx(0.5, abs=0.07)


@shows("walk_positions walk_share")
def test_a_walk_keeps_to_its_budget_and_the_next_comes_after_its_share_of_the_work():
    def walked(**settings):
        config = Config(hole_replay=0.5, **settings)
        history = ProofTraining(config, config.game, 0, print).history
        history.enter(found := find(agent, history.budget, config, lambda: False), agent, config, 0)
        return max(seat["positions"] for seat in found.seats.values()), history.due_at

    agent = Agent("c4", "mlp-small")
    (few, soon), (_, late) = (walked(walk_positions=500, walk_share=s) for s in (0.5, 0.2))
    assert few < 1000 < walked(walk_positions=5000)[0] and late == pytest.approx(4 * soon, abs=4)


@shows("undecided_openings")
@pytest.mark.parametrize("undecided", [True, False])
def test_undecided_openings_leave_nobody_a_win_at_once(undecided):
    env = state_of(env_id="c4", num_envs=500, opening_moves=28, undecided_openings=undecided).env
    env.reset()
    wins, _ = env.game.extras.wins_and_blocks(env.moves)
    assert env.length.float().mean() > 8 and wins.any() != undecided


@shows("empty_board_share")
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_a_share_of_the_games_start_from_the_empty_board(share):
    env = state_of(env_id="c4", num_envs=2000, opening_moves=28, empty_board_share=share).env
    by_chance = (1 - share) / 29
    assert (env.length == 0).float().mean() == pytest.approx(share + by_chance, abs=0.04)


def test_only_a_long_run_spends_games_on_the_empty_board_by_default():
    shares = [Config(**given).resolved().empty_board_share for given in ({}, {"max_seconds": 60})]
    assert shares == [0.25, 0]


@shows("opening_candidates")
def test_the_most_even_of_the_candidates_opens_the_game():
    def mean_distance_from_even(candidates):
        settings = {"num_envs": 500, "opening_moves": 20, "opening_candidates": candidates}
        state = state_of(env_id="c4", network=None, initial_weights="pretrained", **settings)
        play(state, None, state.agent)
        state.env.openings.discard()
        state.env.reset()
        return state.agent.get_value(state.env.observe()).abs().mean()

    assert mean_distance_from_even(8) < 0.7 * mean_distance_from_even(1)
