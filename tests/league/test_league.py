import math
from collections import Counter

import pytest
import torch

from c4ppo import (
    Agent,
    Archive,
    Config,
    OpenSkillRating,
    load_metrics,
    make_env,
    rollout,
    train,
    update_model,
)
from c4ppo.league import ladder
from c4ppo.league import league as league_module
from c4ppo.league.admission import most_redundant
from c4ppo.league.league import League
from c4ppo.league.settings import LeagueSettings
from tests.helpers import FIXTURES, Linear, tiny, turn_at, weights


def untrained(game="c4"):
    return Agent(make_env(game), Linear())


def found(agent=None, **settings):
    settings = LeagueSettings(**{"n_eval_matches": 8} | settings)
    agent = agent or untrained()
    league = League.empty(agent.game, settings, 0)
    league.admit_founders(agent, settings.fixed_players)
    return league


@pytest.fixture
def trained(smoke_run):
    return Agent.load(smoke_run)


def test_archived_policy_is_exactly_built_in_by_further_updates():
    env, agent, archive, obs = make_env(num_envs=8), untrained(), Archive(), turn_at("44").obs
    archive.add("old", agent)
    before = agent.get_value(obs)
    update_model(agent, torch.optim.SGD(agent.parameters(), 1), rollout(env, agent))
    assert archive["old"].get_value(obs) == before != agent.get_value(obs)


def test_archive_saves_and_loads_whole():
    archive = Archive()
    for name, policy in {"a": untrained(), "b": untrained(), "m": "minimax:2"}.items():
        archive.add(name, policy)
    archive.rating.set_anchor("m")
    archive.play([("a", "b"), ("m", "a")], 10)
    archive.save("league")
    loaded = Archive.load("league", Linear())
    assert (list(loaded), loaded.snapshots, loaded["m"]) == (
        ["a", "b", "m"],
        ["a", "b"],
        archive["m"],
    )
    assert all(torch.equal(weights(loaded[n]), weights(archive[n])) for n in "ab")
    assert list(loaded.payoffs) == list(archive.payoffs)
    assert loaded.rating.stats == archive.rating.stats


@pytest.mark.slow
def test_archive_grows_to_its_size_and_each_review_costs_the_same(monkeypatch):
    league, matches, play = (
        found(archive_size=4, rating_opponents=2, anchor="initial"),
        [],
        Archive.play,
    )

    def counting(archive, pairings, *args, **kwargs):
        matches.append(len(pairings))
        return play(archive, pairings, *args, **kwargs)

    monkeypatch.setattr(Archive, "play", counting)
    sizes = [league.review(untrained(), step)["league/size"] for step in range(1, 8)]
    assert sizes == [2, 3, 4, 4, 4, 4, 4]
    assert matches == [3] * 7
    assert {"random", "step-0", "step-7"} < set(league.archive) == set(league.archive.rating.stats)


def test_win_rate_counts_only_the_learners_wins(trained):
    strong, weak = found().review(trained, 1), found(trained).review(untrained(), 1)
    assert strong["league/win_rate"] > 0.8 > 0.5 > weak["league/win_rate"]
    wins, draws, losses = torch.tensor(list(weak["league/results"].values())).sum(0).tolist()
    assert [64 * weak[f"league/{k}_rate"] for k in ("win", "draw", "loss")] == [wins, draws, losses]


@pytest.mark.slow
@pytest.mark.parametrize("game", ["c4", "c4-dominant"])
def test_clone_is_refused_as_not_new(game):
    agent = untrained(game)
    league = found(agent, admission="novelty", mc_threshold=0)
    for step in range(1, 9):
        metrics = league.review(agent, step)
        assert not metrics["league/admitted"] and metrics["league/novelty"] < 0.15
    assert league.archive.snapshots == ["step-0"]
    assert not league.archive.payoffs.games("step-8")


@pytest.mark.slow
def test_novelty_search_needs_both_a_new_profile_and_the_minimal_score(trained):
    assert found(admission="novelty").review(trained, 1)["league/admitted"]
    assert not found(admission="novelty", novelty_threshold=0.9).review(trained, 1)[
        "league/admitted"
    ]
    weak = found(trained, admission="novelty").review(untrained(), 1)
    assert weak["league/novelty"] > 0.15 and weak["league/score"] < 0.5
    assert not weak["league/admitted"] and set(weak["league/profile"]) == {"random", "step-0"}


def test_win_rate_admission_needs_a_lead_over_the_newest(trained):
    league = found(admission="win-rate")
    assert [league.review(trained, step)["league/admitted"] for step in (1, 2)] == [True, False]


@pytest.mark.slow
def test_own_rule_of_admission_sees_profiles_on_a_common_bounded_panel(monkeypatch):
    monkeypatch.setattr(league_module, "PANEL_SIZE", 3)
    seen = []
    league = found(admission=lambda candidate: seen.append(candidate) or len(seen) != 2)
    for step in range(1, 6):
        league.review(untrained(), step)
    assert league.archive.snapshots == [f"step-{step}" for step in (0, 1, 3, 4, 5)]
    assert [len(candidate.profile) for candidate in seen] == [2, 3, 3, 3, 3]
    assert "step-4" in seen[-1].profile
    assert all(list(profile) == list(seen[-1].profile) for profile in league.profiles.values())


def test_lineup_has_the_shares_and_the_matchmakers_choice():
    league = found(
        self_play_share=0.6,
        opponents=["greedy"],
        opponents_share=0.25,
        reference_players=["minimax:1"],
        matchmaking=lambda standings: [name == "step-1" for name in standings.names],
    )
    for step in (1, 2):
        league.review(untrained(), step)
    lineup = league.lineup()
    assert [str(player) for player in lineup.players] == ["None", "sample:network", "greedy"]
    assert lineup.players[1].agent is league.archive["step-1"]
    assert lineup.weights == pytest.approx([0.6, 0.3, 0.1])
    assert league.archive.payoffs.games("minimax:1")


@pytest.mark.slow
def test_pfsp_meets_most_the_snapshot_that_the_learner_loses_to(trained):
    league, met = found(matchmaking="pfsp", active_opponents=64, n_eval_matches=32), Counter()
    for step, agent in enumerate([trained, untrained(), untrained()], 1):
        league.review(agent, step)
    for player, share in zip(league.rivals().players, league.rivals().weights, strict=True):
        met[player.agent] = share
    assert met.most_common(1)[0][0] is league.archive["step-1"]


def test_retirement_keeps_the_anchor_the_newest_the_best_and_whoever_beats_the_newest():
    archive = Archive(rating=OpenSkillRating(method="fit"))
    ladder = {"anchor": 0, "low": 1, "lone": 300, "foil": 500, "best": 502, "newest": 501}
    for name, mu in ladder.items():
        archive.add(name, "random", mu=mu)
    archive.rating.set_anchor("anchor")
    archive.rating.record("foil", "newest", 1000, 0, 999)
    order, names = [], list(ladder)
    while len(names) > 2:
        order.append(most_redundant(archive, names))
        names.remove(order[-1])
    assert order == ["low", "lone", "foil", "best"]


@pytest.mark.parametrize("method", ["fit", "openskill"])
def test_both_ratings_are_logged_and_the_rules_go_by_the_chosen_one(trained, method):
    seen = []
    league = found(rating_method=method, admission=lambda c: seen.append(c.rating) or True)
    metrics = league.review(trained, 1)
    both = {"fit": metrics["league/fit_mu"], "openskill": metrics["league/openskill_mu"]}
    assert (
        seen
        == [both[method]]
        == [metrics["league/rating"]]
        == [league.archive.rating.ratings["step-1"].mu]
    )
    assert both["fit"] != both["openskill"] > 1100


def test_archive_weighs_its_games_as_pairs():
    archive, agent = Archive(), untrained()
    for name in "ab":
        archive.add(name, agent)
    archive.play([("a", "b")], 100)
    assert archive.payoffs.matches()[0].weight == 3  # a clone splits every pair


@pytest.mark.slow
def test_commands_show_both_ratings(c4ppo, smoke_run):
    # In a short tournament `random` may lose every game, which rightly leaves a wide error.
    for command in (
        ["league", smoke_run, "--games", 10],
        ["tournament", "random", "greedy", "minimax:2", "--games", 100],
    ):
        arguments = [*command, "--rating-method", "openskill"]
        ratings = c4ppo(*arguments, "--json").json["ratings"]
        ranked = [entry["openskill_mu"] for entry in ratings]
        assert ranked == sorted(ranked, reverse=True) != [entry["fit_mu"] for entry in ratings]
        [anchor] = (entry for entry in ratings if entry["name"] == "random")
        assert (anchor["mu"], anchor["openskill_mu"], anchor["anchored_sigma"]) == (1000, 1000, 0)
        assert all(0 < entry["openskill_sigma"] < 200 for entry in ratings)
    assert "OpenSkill" in c4ppo(*arguments).out


def last_rating(run):
    return load_metrics(run)[-1]["league/rating"]


@pytest.mark.slow
def test_summary_shows_the_rating_that_the_league_acts_on(c4ppo):
    scale = "--mu 1000 --anchor-mu 1500 --sigma 33.3"
    out = c4ppo("train", "--config", "smoke", "--run-dir", "run", *scale.split()).out
    newest = Archive.load("run").rating.estimates["step-49152"]
    assert f"Its rating is {newest.openskill_mu:.0f} +/- " in out and newest.openskill_mu > 2000
    assert last_rating("run") == newest.openskill_mu != newest.fit_mu


def run_from(name, **settings):
    """A run that rates its initial weights, and leaves them as they are."""
    still = {"total_timesteps": 1, "learning_rate": 1e-9}
    return train(tiny(initial_weights=name, **still | settings))


@pytest.mark.slow
def test_same_weights_are_rated_alike_under_any_name(smoke_run):
    for name in ("pretrained", smoke_run):
        Agent.load(name).save("copy")
        assert last_rating(run_from(name)) == last_rating(run_from("copy"))


@pytest.mark.slow
def test_ratings_of_runs_compare_wherever_their_weights_came_from(smoke_run):
    runs = [smoke_run, *(run_from(w, n_eval_matches=64) for w in (smoke_run, "pretrained"))]
    own, again, strong = (load_metrics(run)[-1] for run in runs)
    error = math.hypot(own["league/anchored_sigma"], again["league/anchored_sigma"])
    assert abs(again["league/rating"] - own["league/rating"]) < 3 * error
    assert strong["league/rating"] > again["league/rating"] + 450


@pytest.mark.slow
def test_strong_agent_meets_rivals_near_its_strength_and_no_lopsided_ones():
    strong = Agent.load(FIXTURES / "v1" / "pretrained.safetensors")
    met = found(strong, n_eval_matches=32).archive.payoffs.row("step-0")
    assert set(met) == {"rung-1", "rung-2", "pretrained"}
    assert 0.2 < met["pretrained"].score < 0.65 < met["rung-1"].score


def test_untrained_agent_meets_only_the_baselines():
    assert list(found().archive) == ["random", "greedy", "minimax:2", "minimax:4", "step-0"]


@pytest.mark.slow
def test_rungs_leave_fixed_players_their_names_and_survive_a_resume():
    Agent("c4", "mlp-small").save("rung-1")
    run = run_from("pretrained", n_eval_matches=16, reference_players=["rung-1", "pretrained"])
    train(Config(run_dir=run, resume=True, total_timesteps=256))
    stats = Archive.load(run).rating.stats
    assert stats["rung-1"] < stats["minimax:4"] < stats["rung-1-2"] < stats["pretrained"]
    assert "pretrained-2" not in stats


def test_on_a_board_without_rungs_a_strong_agent_keeps_its_lopsided_matches(monkeypatch):
    monkeypatch.setattr(ladder, "_is_lopsided", lambda tally: True)
    met = found(Agent("c4-4x5", "mlp-small"), n_eval_matches=1).archive.payoffs.row("step-0")
    assert set(met) == {"random", "greedy", "minimax:2", "minimax:4"}
