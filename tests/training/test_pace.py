"""A run's costs are bounded by counts, so these tests need no stopwatch."""

import os
import signal
import threading
from pathlib import Path

import pytest

from c4ppo import Config, Trainer, load_metrics, match, train
from c4ppo.agents.players import reference
from c4ppo.envs.env import Env
from c4ppo.envs.make import game_of
from c4ppo.envs.samples import size_of
from c4ppo.training import interrupts, loop
from c4ppo.training.open_run import open_run
from tests.helpers import SMALL_BOARD, assert_same_run, flags, small


@pytest.mark.parametrize("game", ["othello", "backgammon", "chess", "quoridor", "gin_rummy"])
def test_a_short_run_has_small_updates_and_rates_with_a_small_part_of_its_moves(game):
    config = Config(env_id=game, max_seconds=30).resolved()
    review = 2 * config.n_eval_matches * (config.rating_opponents + 1) * size_of(config.game).length
    assert config.batch_size <= 4096 and review < 25_000
    assert config.batch_size // config.num_minibatches >= 256
    assert config.resolved() == config


def test_wide_layers_get_adam_unless_the_optimizer_or_its_rate_is_given():
    def optimizer(game, **settings):
        return Config(env_id=game, max_seconds=30, **settings).resolved().optimizer

    assert (optimizer("chess"), optimizer("mancala")) == ("adam", "muon")
    assert optimizer("chess", optimizer="muon") == optimizer("chess", learning_rate=0.01) == "muon"


def test_given_settings_stay_whatever_they_cost():
    given = {"num_envs": 2048, "num_minibatches": 64, "n_eval_matches": 64, "league_interval": 2}
    config = Config(env_id="chess", max_seconds=8, **given).resolved()
    assert {name: getattr(config, name) for name in given} == given and not config.rating_share


@pytest.mark.parametrize(("share", "ratings"), [(None, 10), (0.2, 3)])
def test_a_timed_run_skips_the_ratings_that_it_cannot_afford(monkeypatch, share, ratings):
    seconds = [0.0]
    monkeypatch.setattr("c4ppo.training.run.now", lambda: seconds[0])
    monkeypatch.setattr("c4ppo.training.open_run.now", lambda: seconds[0])
    settings = SMALL_BOARD | {"league_interval": 1, "max_seconds": 100, "rating_share": share}
    del settings["total_timesteps"]
    with open_run(Config(**settings)) as run:
        review, seconds[0] = run.state.league.review, 1

        def slow_review(*arguments, **options):
            seconds[0] += 5
            return review(*arguments, **options)

        run.state.league.review, rows = slow_review, []
        for row in loop.training_loop(run):
            rows.append(row)
            seconds[0] += 6.2
    assert sum("league/rating" in row for row in rows) == ratings and "league/rating" in rows[-1]


def test_greedy_ranks_the_moves_of_chess_by_a_bounded_number_of_random_ones(monkeypatch):
    moves, step = [], Env.step
    monkeypatch.setattr(Env, "step", lambda env, a: moves.append(env.num_envs) or step(env, a))
    reference._merits_of_moves.cache_clear()
    assert match("random", "greedy", 2, env_id="chess").games.results.shape == (2,)
    assert 1000 < sum(moves) < 10_000


def test_a_long_games_length_is_what_random_games_last_and_not_its_limit():
    assert 100 < size_of(game_of("chess")).length < 600 < game_of("chess").max_moves


def test_ctrl_c_drops_an_update_that_goes_on_and_the_resume_is_exact(monkeypatch):
    monkeypatch.setattr(interrupts, "PATIENCE", 0.01)
    update = loop._update

    def endless_third(run, data):
        if run.state.clock.updates == 2:
            os.kill(os.getpid(), signal.SIGINT)
            for _ in range(3000):
                threading.Event().wait(0.01)
            pytest.fail("Ctrl-C waited for the update")
        return update(run, data)

    with monkeypatch.context() as patch, pytest.raises(interrupts.Interrupted):
        patch.setattr(loop, "_update", endless_third)
        with Trainer(small(run_dir="run", checkpoint_seconds=0)) as trainer:
            list(trainer)
    assert len(load_metrics("run")) == 2
    train(Config(run_dir="run", resume=True))
    assert_same_run(Path("run"), train(small(checkpoint_seconds=0)))


@pytest.mark.parametrize(("moves", "says_so"), [(512, True), (16_384, False)])
def test_a_run_that_has_barely_trained_says_so(c4ppo, moves, says_so):
    settings = SMALL_BOARD | {"total_timesteps": moves, "num_envs": 128, "league_interval": 99}
    assert ("barely trained" in c4ppo("train", *flags(settings)).err) == says_so
