"""`--config psro`, and what a run says about its mixture."""

import csv
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pytest
import torch

from c4ppo import (
    Agent,
    Archive,
    Config,
    Trainer,
    exploitability,
    load_metrics,
    load_player,
    match,
    train,
)
from c4ppo.apps.report.mixtures import comparison
from c4ppo.league.payoff_samples import PayoffSamples, missing_samples
from c4ppo.ratings.metagame import MetaGame
from c4ppo.support.errors import InputError
from c4ppo.training.config_file import read_settings
from tests.helpers import flags, tiny, weights

SHORT = {"num_envs": 64, "league_interval": 2, "payoff_games": 50, "total_timesteps": 1024}


def psro(env_id="matrix_rps", **settings):
    return Config(**read_settings("psro") | SHORT | settings, env_id=env_id)


def meta_game_of(game, biases, samples=None, games=100):
    players = {}
    for name, bias in biases.items():
        agent = Agent(game, "mlp-small")
        agent.network.actor_head.weight.data.zero_()
        agent.network.actor_head.bias.data = 50 * torch.tensor(bias)
        players[name] = load_player(agent)
    return (samples or PayoffSamples()).play_until_trusted(agent.game, players, games, seed=0)


@pytest.mark.slow
def test_the_mixture_of_best_responses_is_far_less_exploitable_than_any_of_them(c4ppo):
    settings = SHORT | {"league_interval": 8, "total_timesteps": 6144, "payoff_games": 200}
    settings |= {"env_id": "matrix_brps", "run_dir": "run"}
    summary = c4ppo("train", "--config", "psro", *flags(settings)).out
    last = load_metrics("run")[-1]
    each = [exploitability(f"run@{name}").exploitability for name in Archive.load("run").snapshots]
    assert last["eval/mixture_exploitability"] < min(each) / 2
    assert "The better player is the mixture: run\n" in summary
    for player, key in {
        "run": "mixture_",
        "mix:run": "mixture_",
        "run/agent.safetensors": "",
    }.items():
        assert exploitability(player).exploitability == pytest.approx(
            last[f"eval/{key}exploitability"]
        )
    page = Path("run/report.html").read_text()
    assert "The better player is the mixture" in page and "share of the mixture" in page
    assert '<td data-heading="Better player">mixture</td>' in page
    c4ppo("report", "run", "--figures", "figures")
    drawn = list(csv.DictReader(Path("figures/payoffs-1.csv").read_text().splitlines()))
    sampled = 50 * Archive.load("run").meta_game.measured_payoffs().flatten()  # its largest payoff
    assert [float(row["payoff"] or "nan") for row in drawn] == pytest.approx(
        sampled.tolist(), nan_ok=True
    )
    with pytest.raises(InputError, match="is a mixture"):
        Agent.load("run")
    for command in ("prove run --out proven", "train --env-id matrix_brps --teacher run"):
        assert "needs one network" in c4ppo(*command.split()).refusal


def test_a_round_meets_the_whole_mixture_with_new_weights_unless_the_last_network_lost(monkeypatch):
    payoffs = iter([0.1, -1.0, -0.01, 0.1])
    monkeypatch.setattr(
        "c4ppo.league.psro.match",
        lambda *a, **k: replace(match(*a, **k), mean_payoff=next(payoffs)),
    )
    with Trainer(psro(learning_rate=1e-9, matchmaking="uniform")) as trainer:
        seen = [(weights(trainer.agent), trainer.data.opponent_id.unique()) for _ in trainer]
    changes = [not seen[n][0].allclose(seen[n + 1][0], atol=1e-5) for n in range(7)]
    assert changes == [False, True, False, False, False, True, False]
    assert [len(opponents) for _, opponents in seen] == [1, 1, 2, 2, 3, 3, 4, 4]
    assert load_player(trainer.folder).weights == pytest.approx([0.2] * 5)


@pytest.mark.slow
def test_ratings_do_not_climb_while_the_policies_go_round_in_circles():
    """Whatever a network plays, it scores 50% against `random`, which is rated 1000."""
    with Trainer(psro(rating_opponents=1, learning_rate=0.2, total_timesteps=3072)) as trainer:
        ratings = [metrics["league/rating"] for metrics in trainer if "league/rating" in metrics]
    assert len(ratings) == 12 and abs(fmean(ratings) - 1000) < 150


def test_only_snapshots_without_weight_retire():
    with Trainer(psro(archive_size=2, league_interval=1, learning_rate=0.1)) as trainer:
        for _ in trainer:
            names, meta_game = trainer.archive.snapshots, trainer.archive.meta_game
            assert meta_game.names == names and sum(meta_game.weights) == pytest.approx(1)
            assert all(meta_game.weights[1:-1])
    assert 2 < len(names) < 9


def test_payoffs_are_sampled_where_the_mixture_depends_on_them():
    biases = {"rock": [1.0, 0, 0], "paper": [0, 1.0, 0], "scissors": [0, 0, 1.0]}
    meta_game = meta_game_of("matrix_rps", biases)
    assert meta_game.payoffs.tolist() == [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    assert meta_game.nash == pytest.approx([1 / 3] * 3, abs=1e-4)
    assert meta_game.cycles() == [["rock", "scissors", "paper"]]

    payoffs = torch.tensor([[0, 0.01, 0.9], [-0.01, 0, 0.5], [-0.9, -0.5, 0]]).double()
    close_second = MetaGame.solved(["a", "b", "c"], payoffs, 0.1 - 0.1 * torch.eye(3).double())
    missing = missing_samples(close_second, torch.full((3, 3), 10.0).double(), wanted=100)
    assert missing.tolist() == [[0, 140, 0], [140, 0, 0], [0, 0, 0]]


@pytest.mark.slow
def test_without_luck_the_payoffs_are_those_of_the_games_from_the_start():
    with Trainer(psro("tic_tac_toe", network="mlp-small", total_timesteps=4000)) as trainer:
        for _ in trainer:
            assert not trainer.run.state.env.opening_length.any()
    meta_game = trainer.archive.meta_game
    members = [trainer.archive[name] for name in meta_game.names]
    played = [[match(a, b, 2, opening_moves=0).mean_payoff for b in members] for a in members]
    assert meta_game.payoffs.tolist() == played and meta_game.payoffs.any()
    assert not meta_game.errors.any()


def test_a_snapshot_that_clearly_loses_gets_few_games():
    samples, biases = PayoffSamples(), {"rock": [1.0, 0, 0], "paper": [0, 1.0, 0]}
    assert meta_game_of("matrix_rps", biases, samples, games=4000).nash == [0, 1]
    assert samples.games < 100


def test_where_games_are_slow_the_payoffs_get_games_in_proportion_to_a_rounds():
    def payoff_games(env_id, moves, **given):
        settings = read_settings("psro") | {"env_id": env_id, "total_timesteps": moves} | given
        return Config(**settings).resolved().payoff_games

    assert payoff_games("kuhn_poker", 100_000) == 4000 == payoff_games("phantom_ttt", 10**7)
    assert 200 < payoff_games("phantom_ttt", 500_000) < 1000
    assert payoff_games("phantom_ttt", 500_000, payoff_games=4000) == 4000


def test_a_runs_time_includes_the_payoffs_after_its_last_round(monkeypatch):
    now, play = [0.0], PayoffSamples.play_until_trusted

    def slow(*arguments):
        now[0] += 1000
        return play(*arguments)

    monkeypatch.setattr("c4ppo.training.run.now", lambda: now[0] + time.monotonic())
    monkeypatch.setattr(PayoffSamples, "play_until_trusted", slow)
    assert load_metrics(train(psro(total_timesteps=256)))[-1]["charts/seconds"] > 1000


def test_sampled_payoffs_are_in_proportion_to_the_games_own():
    meta_game = meta_game_of("kuhn_poker", {"passes": [1.0, 0], "bets": [0, 1.0]})
    assert meta_game.payoffs[1, 0] == 0.5 and meta_game.nash == [0, 1]  # 1 of at most 2


@pytest.mark.slow
def test_self_play_logs_its_archives_mixture_too_and_names_the_better(c4ppo):
    settings = {"env_id": "matrix_rps", "total_timesteps": 512, "num_envs": 32, "run_dir": "run"}
    last = c4ppo("train", *flags(settings), "--learning-rate", 0.1, "--json").json
    found = {name: exploitability(name).exploitability for name in ("run", "mix:run")}
    logged = [last["eval/exploitability"], last["eval/mixture_exploitability"]]
    assert list(found.values()) == pytest.approx(logged)
    assert found[last["better_player"]] == pytest.approx(min(logged), abs=1e-4)


@pytest.mark.slow
def test_where_nothing_is_exact_an_exploiter_gives_a_lower_bound(c4ppo, monkeypatch):
    monkeypatch.setattr("c4ppo.training.components.choice.is_quick_to_exploit", lambda game: False)
    settings = SHORT | {"league_interval": 8, "env_id": "kuhn_poker", "payoff_games": 2000}
    summary = c4ppo("train", "--config", "psro", *flags(settings), "--run-dir", "run").out
    bound = load_metrics("run")[-1]["mixture/exploitability_lower_bound"]
    assert f"a lower bound of {bound:.3f}" in summary
    assert 0 < bound < exploitability("run@step-0").exploitability
    found = c4ppo("exploit", "run", "--total-timesteps", 2000, "--json").json
    assert found["exploitability_lower_bound"] <= exploitability("run").exploitability


def test_a_last_round_that_was_cut_short_does_not_hide_the_bound_before_it():
    rows = [{"mixture/exploitability_lower_bound": bound} for bound in (0.9, 0.6, 0.0)]
    assert "a lower bound of 0.600" in comparison(rows, "run", is_psro=True)


@pytest.mark.slow
def test_in_a_large_game_an_exploiter_that_wins_nothing_gives_no_bound(c4ppo):
    settings = SHORT | {"env_id": "phantom_ttt", "num_envs": 8, "learning_rate": 1e-9}
    settings |= {"total_timesteps": 128, "run_dir": "run"}
    summary = c4ppo("train", "--config", "psro", *flags(settings)).out
    assert "did not clearly beat the mixture" in summary and "lower bound of" not in summary
    assert "eval/exploitability" not in load_metrics("run")[-1] and "c4ppo exploit run\n" in summary


@pytest.mark.parametrize(
    "setting",
    [
        {"matchmaking": "pfsp"},
        {"admission": "novelty"},
        {"overlap": True},
        {"self_play_share": 1},
        {"opening_moves": 2},
    ],
)
def test_settings_that_would_undo_psro_are_refused(setting):
    with pytest.raises(InputError, match=f"with psro, .*{next(iter(setting))}"):
        tiny(psro=True, **setting)
