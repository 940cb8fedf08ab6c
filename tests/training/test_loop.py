import gc
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from c4ppo import Agent, Archive, load_metrics, make_env, match, rollout, train
from c4ppo.envs.backends.aec_game import AecGame
from c4ppo.games.connect.game import ConnectGame
from c4ppo.support.errors import DivergedError, InputError
from c4ppo.training import loop, metrics
from c4ppo.training.open_run import open_run
from tests.helpers import BACKENDS, Linear, small, tiny, turn_at, weights


def test_smoke_config_beats_random_play(smoke_run):
    assert match(smoke_run, "random", 400, opening_moves=0).score > 0.85


def test_metrics_have_the_promised_keys_and_the_runs_settings(smoke_run):
    rows = load_metrics([smoke_run])
    assert [row["global_step"] for row in rows] == list(range(4096, 49_153, 4096))
    losses = "policy_loss value_loss entropy approx_kl old_approx_kl clipfrac explained_variance"
    always = {"charts/SPS", "charts/learning_rate", *(f"losses/{name}" for name in losses.split())}
    assert all(always <= set(row) for row in rows)
    first, last = rows[0], rows[-1]
    assert {"league/win_rate", "league/size", "rewards/opponent_mean"} <= set(last)
    assert sum(last[f"policy/column_{column}"] for column in range(1, 8)) == pytest.approx(1)
    assert last["league/rating"] > first["league/rating"]
    assert last["eval/mistake_rate"] < first["eval/mistake_rate"]
    assert (last["num_envs"], last["target_kl"], last["run"]) == (512, None, str(smoke_run))


@pytest.mark.slow
def test_every_backend_trains_to_the_same_weights():
    agents = [Agent.load(train(tiny(backend=backend))) for backend in BACKENDS]
    assert all(torch.equal(weights(agent), weights(agents[0])) for agent in agents)
    with open_run(tiny(backend="pettingzoo")) as run:
        assert isinstance(run.state.env.positions.simulator, AecGame)


@pytest.mark.slow
def test_evaluation_has_no_part_in_training(monkeypatch):
    watched = train(tiny())
    extras = replace(make_env().game.extras, scored_positions=None)
    monkeypatch.setattr(ConnectGame, "extras", extras)
    unwatched = train(tiny())
    assert "eval/mistake_rate" in load_metrics(watched)[-1].keys() - load_metrics(unwatched)[-1]
    assert torch.equal(weights(Agent.load(unwatched)), weights(Agent.load(watched)))


def test_max_seconds_and_its_schedule_follow_the_clock():
    with (
        pytest.warns(UserWarning, match="total_timesteps has no effect"),
        open_run(small(max_seconds=100, learning_rate=1e-2)) as run,
    ):
        run.seconds = lambda: 20.0 * (run.state.clock.updates + 1)
        rates = [row["charts/learning_rate"] for row in loop.training_loop(run)]
    # The first update takes all of the warm-up's time, as compiling does, so updates count too.
    assert rates == pytest.approx([1e-2 * share for share in (0.05, 0.14, 0.18, 0.17, 0.11)])


def test_torchs_settings_hold_during_the_run_and_global_state_is_left_alone():
    before = torch.get_rng_state()
    with open_run(small(overlap=False, threads=2, total_timesteps=128)) as run:
        assert (torch.get_num_threads(), torch.backends.cudnn.deterministic) == (2, True)
        list(loop.training_loop(run))
    assert (torch.get_num_threads(), torch.backends.cudnn.deterministic) == (1, False)
    assert torch.equal(before, torch.get_rng_state())


def test_cuda_without_a_gpu_warns_and_trains(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with (
        pytest.warns(UserWarning, match="no GPU"),
        open_run(small(cuda=True, torch_deterministic=False)) as run,
    ):
        assert (run.state.env.device.type, torch.backends.cudnn.deterministic) == ("cpu", False)


def test_existing_folder_is_never_overwritten():
    first, second = (train(small(exp_name="../my run", total_timesteps=128)) for _ in range(2))
    assert first != second and first.parent == Path("runs") and "my-run-1" in first.name
    before = {path.name: path.read_bytes() for path in first.iterdir()}
    with pytest.raises(InputError, match="not empty"):
        train(small(run_dir=first))
    assert before == {path.name: path.read_bytes() for path in first.iterdir()}
    (first / "checkpoint.safetensors").unlink()
    with pytest.raises(InputError, match="no checkpoint"):
        train(small(run_dir=first, resume=True))


def test_dominant_rate_is_the_share_of_the_learners_first_seat_games():
    settings = {"env_id": "c4-dominant", "dominant_sequence": "2", "num_envs": 64}
    rows = load_metrics(train(tiny(**settings, total_timesteps=2048)))
    assert 0.5 < rows[-1]["env/dominant_rate"] <= 1
    assert "eval/mistake_rate" not in rows[-1]


@pytest.mark.slow
def test_fixed_opponents_weights_are_kept_with_the_run(smoke_run):
    shutil.copy(smoke_run / "agent.safetensors", "rival")
    run = train(tiny(opponents=["search:2:rival"], reference_players=[smoke_run]))
    Path("rival").unlink()
    train(tiny(run_dir=run, resume=True, total_timesteps=640))
    kept = Archive.load(run)["search:2:rival"]
    assert torch.equal(weights(kept.agent), weights(Agent.load(smoke_run)))


@pytest.mark.slow
@pytest.mark.parametrize("network", ["lines", "mlp"])
@pytest.mark.parametrize("rate", [1e4, 1e30])
def test_run_that_diverges_stops_with_the_cause_and_keeps_finite_weights(network, rate):
    settings = {"learning_rate": rate, "network": network, "checkpoint_seconds": 0}
    with pytest.raises(DivergedError, match=r"diverged: .* (huge|not finite)"):
        train(small(**settings, total_timesteps=10_000, run_dir="run"))
    assert len(load_metrics("run")) < 10
    archive = Archive.load("run")
    for agent in (Agent.load("run"), *(archive[name] for name in archive.snapshots)):
        assert weights(agent).isfinite().all()
        assert agent.predict(torch.zeros(1, agent.game.observation_size)).values.isfinite().all()


@pytest.mark.slow
def test_no_tensor_waits_for_the_garbage_collector():
    """It seldom runs, so tensors in a reference cycle would pile up over a long run."""
    with open_run(tiny(checkpoint_seconds=0, archive_size=2)) as run:
        updates = loop.training_loop(run)
        next(updates)
        gc.collect()
        gc.set_debug(gc.DEBUG_SAVEALL)
        try:
            list(updates)
            gc.collect()
            stranded = sum(type(thing) is torch.Tensor for thing in gc.garbage)
        finally:
            gc.set_debug(0)
            gc.garbage.clear()
    assert stranded == 0


@pytest.mark.slow
def test_run_starts_from_initial_weights_that_fit(smoke_run):
    initial = Archive.load(train(tiny(initial_weights=smoke_run)))["step-0"]
    assert torch.equal(weights(initial), weights(Agent.load(smoke_run)))
    with pytest.raises(InputError, match="need network = tables"):
        train(tiny(initial_weights=smoke_run, network="mlp"))


@pytest.mark.slow
def test_initial_weights_carry_over_between_c4_and_its_dominant_variant():
    source, obs = Agent("c4", "lines"), turn_at("4453").obs
    source.save("lines.safetensors")
    variant = train(tiny(initial_weights="lines.safetensors", env_id="c4-dominant"))
    torch.testing.assert_close(Archive.load(variant)["step-0"].predict(obs), source.predict(obs))
    back = Archive.load(train(tiny(initial_weights=variant)))["step-0"]
    assert torch.equal(
        back.network.read_board.weight, Agent.load(variant).network.read_board.weight
    )


def test_the_two_sides_rewards_sum_to_zero_and_count_every_game():
    env, agent, results = make_env(num_envs=64, seed=0), Agent(make_env(), Linear()), []
    for _ in range(6):
        data = rollout(env, agent, "random", num_steps=8)
        found = metrics._outcomes(data, data.ends_game, env.counts)
        if "rewards/learner_mean" in found:
            assert found["rewards/learner_mean"] == -found["rewards/opponent_mean"]
            assert found["rewards/first_player_mean"] == -found["rewards/second_player_mean"]
            results += data.rewards[data.ends_game].tolist()
    assert len(results) == data.episode.max() + 1 - (~env.over).sum() and min(results) >= 0
