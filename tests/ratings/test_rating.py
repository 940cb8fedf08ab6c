import itertools
import random
from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from openskill.models import PlackettLuce

from c4ppo import OpenSkillRating
from c4ppo.league.scheduling import uncertain_pairing
from c4ppo.ratings.payoffs import Match, Tally, weight_of_paired_games
from c4ppo.support.errors import InputError

COUNT = st.integers(0, 200)
MATCHES = st.lists(
    st.tuples(st.sampled_from(list(itertools.permutations("abcd", 2))), COUNT, COUNT, COUNT),
    min_size=1,
    max_size=10,
)


def rated(matches=(), names="abcd", method="fit", **scale):
    rating = OpenSkillRating(method=method, **scale)
    for name in names:
        rating.add_policy(name)
    for (a, b), *result in matches:
        rating.record(a, b, *result)
    return rating


def mus(rating):
    return {name: r.mu for name, r in rating.ratings.items()}


def test_lead_of_400_is_odds_of_ten_to_one():
    rating = rated([("ab", 10_000, 0, 1000)])
    assert rating.stats["a"] - rating.stats["b"] == 400


@given(MATCHES, st.randoms())
def test_ratings_depend_on_neither_the_order_of_matches_nor_the_names(matches, chance):
    new = dict(zip("abcd", chance.sample("wxyz", 4), strict=True))
    renamed = [((new[b], new[a]), *reversed(result)) for (a, b), *result in matches]
    other = mus(rated(chance.sample(renamed, len(renamed)), "wxyz"))
    assert mus(rated(matches)) == pytest.approx({old: other[new[old]] for old in new}, abs=1e-4)


@given(MATCHES)
def test_a_win_never_lowers_the_winner_against_the_loser(matches):
    before, after = mus(rated(matches)), mus(rated([*matches, ("ab", 1, 0, 0)]))
    assert after["a"] - after["b"] > before["a"] - before["b"]


@pytest.mark.slow
@given(MATCHES)
def test_anchoring_shifts_all_by_one_offset_and_removes_nobody(matches):
    rating = rated(matches, anchor_mu=1500)
    free = mus(rating)
    for anchor in "ab":
        rating.set_anchor(anchor)
        assert mus(rating) == pytest.approx({n: mu - free[anchor] + 1500 for n, mu in free.items()})
        assert rating.ratings[anchor].mu == 1500


@pytest.mark.slow
@given(MATCHES)
def test_removing_a_policy_moves_no_other_rating(matches):
    rating = rated(matches)
    expected = {name: mu for name, mu in mus(rating).items() if name != "b"}
    rating.remove_policy("b")
    assert mus(rating) == pytest.approx(expected, abs=1e-3)
    assert mus(OpenSkillRating.from_tree(rating.to_tree())) == mus(rating)


@pytest.mark.parametrize(("method", "most"), [("fit", 0), ("openskill", 15)])
def test_hundred_wins_and_then_a_hundred_losses_leave_two_policies_level(method, most):
    rating = rated(method=method)
    for scores in [[1, 0]] * 100 + [[0, 1]] * 100:
        rating.update(["a", "b"], scores=scores)
    assert abs(rating.stats["a"] - rating.stats["b"]) <= most
    assert rating.payoffs["a", "b"] == (100, 0, 100)


@pytest.mark.parametrize(
    ("result", "tally"),
    [
        ({"ranks": [2, 1]}, (0, 0, 1)),
        ({"ranks": [0.2, 0.7]}, (1, 0, 0)),
        ({"scores": [2, 1]}, (1, 0, 0)),
        ({"scores": [0, 0]}, (0, 1, 0)),
        ({}, (1, 0, 0)),
    ],
)
def test_one_game_is_read_from_ranks_or_scores(result, tally):
    rating = rated()
    rating.update(["b", "a"], **result)
    assert rating.payoffs["b", "a"] == tally
    assert np.sign(rating.stats["b"] - rating.stats["a"]) == tally[0] - tally[2]


def test_game_of_three_orders_them():
    rating = rated()
    rating.update(["a", "b", "c"], scores=[0, 5, 3])
    assert rating.stats["b"] > rating.stats["c"] > rating.stats["a"]


def test_sigma_shrinks_with_games():
    rating, sigmas = rated(sigma=200, method="openskill"), []
    for _ in range(5):
        sigmas.append(rating.ratings["a"].sigma)
        rating.record("a", "b", 3, 1, 2)
    assert sigmas[0] == pytest.approx(200)
    assert all(later < 0.95 * earlier for earlier, later in itertools.pairwise(sigmas))


def test_unplayed_pair_takes_the_ratings_prediction():
    scores, games = rated([("ab", 7500, 0, 2500), ("bc", 7000, 1000, 2000)]).score_matrix("abc")
    assert scores[0].tolist() == pytest.approx([0.5, 0.75, 0.9], abs=0.001)
    assert games[0].tolist() == [0, 10_000, 0]


def test_close_and_unsure_rivals_tell_the_most():
    rating = rated([("ab", 500, 0, 500), ("ac", 990, 0, 10), ("ad", 5, 0, 5)])
    close, far, unsure = rating.informativeness("a", "bcd")
    assert unsure > close > far


def simulated(method, choose_pair, games_a_match, seeds):
    """The RMS error and the coverage on 20 players spread over 950 Elo, with 400 games each."""
    truth, errors, covered = np.linspace(0, 950, 20), [], []
    for seed in range(seeds):
        chance, generator = random.Random(seed), torch.Generator().manual_seed(seed)
        rating = rated(names=map(str, range(20)), method=method)
        for _ in range(4000 // games_a_match):
            a, b = choose_pair(rating, chance, generator)
            expected = 1 / (1 + 10 ** ((truth[int(b)] - truth[int(a)]) / 400))
            wins = sum(chance.random() < expected for _ in range(games_a_match))
            rating.record(a, b, wins, 0, games_a_match - wins)
        mu, sigma = np.array([(r.mu, r.sigma) for r in rating.ratings.values()]).T
        error = mu - truth - (mu - truth).mean()
        errors.append(np.sqrt(np.mean(error**2)))
        covered.extend(abs(error) < 1.96 * sigma)
    print(f"{method}: RMS error {np.mean(errors):.1f} Elo, coverage {np.mean(covered):.1%}")
    return np.mean(errors), np.mean(covered)


def random_pair(rating, chance, generator):
    return map(str, chance.sample(range(20), 2))


def chosen_pair(rating, chance, generator):
    return uncertain_pairing(rating, list(map(str, range(20))), generator)


@pytest.mark.parametrize(
    ("method", "choose_pair", "games_a_match", "most"),
    [("openskill", random_pair, 1, 40), ("fit", random_pair, 1, 30), ("fit", chosen_pair, 20, 23)],
)
@pytest.mark.slow
def test_simulated_players_are_rated_closely_and_intervals_cover_them(
    method, choose_pair, games_a_match, most
):
    error, coverage = simulated(method, choose_pair, games_a_match, seeds=10)
    assert error <= most and 0.9 <= coverage <= 0.98


def rated_as_in_a_run(truth, seed):
    """Each snapshot meets the four before it, and nothing tells the rating where it belongs."""
    chance, rating = np.random.default_rng(seed), rated(names="", method="openskill")
    for new, strength in enumerate(truth):
        rating.add_policy(str(new))
        rating.set_anchor("0")
        for old in range(max(0, new - 4), new):
            wins = chance.binomial(128, 1 / (1 + 10 ** ((truth[old] - strength) / 400)))
            rating.record(str(new), str(old), wins, 0, 128 - wins)
    return [(r.mu, r.sigma) for r in rating.ratings.values()]


@pytest.mark.slow
def test_openskill_is_right_on_a_runs_wide_field_and_its_intervals_cover_the_truth():
    truth = [1000, 1120, 1530, 1650, 1730, 1870, 2210, 2360, 2410, 2470, 2515, 2555, 2570, 2600]
    mu, sigma = np.moveaxis([rated_as_in_a_run(truth, seed) for seed in range(12)], 2, 0)
    errors = mu - truth - (mu - truth).mean(1, keepdims=True)
    coverage = np.mean(abs(errors) < 1.96 * sigma)
    print(f"a run's field: RMS error {errors.std():.1f} Elo, coverage {coverage:.1%}")
    assert errors.std() < 35 and coverage > 0.9 and abs(np.ptp(mu, axis=1).mean() - 1600) < 100


@pytest.mark.parametrize("method", ["openskill", "fit"])
def test_scale_of_the_fields_scripts_rates_a_clear_winner_far_above_the_anchor(method):
    rating = rated([("ab", 198, 0, 2)], "ab", method, mu=1000, anchor_mu=1500, sigma=33.3)
    rating.set_anchor("b")
    assert 2150 < rating.stats["a"] < 2450


def test_players_who_only_draw_are_level():
    rating = rated([("ab", 10, 20, 30), ("bc", 0, 30, 0)], method="openskill")
    assert abs(rating.stats["b"] - rating.stats["c"]) < 30


def test_by_default_openskill_rates_each_game_once(monkeypatch):
    rating = rated([("ab", 1, 0, 1)], method=OpenSkillRating().method)
    assert rating.stats["c"] == 1000
    model = Mock(side_effect=PlackettLuce.rate)
    monkeypatch.setattr(PlackettLuce, "rate", lambda *given, **named: model(*given, **named))
    rating.record("a", "b", 3, 1, 2)
    assert rating.stats["a"] > rating.stats["b"]
    ranks = Counter(tuple(call.kwargs["ranks"]) for call in model.call_args_list)
    assert ranks == {(0, 1): 3, (0, 0): 1, (1, 0): 2}


def test_games_of_a_match_are_interleaved_in_a_repeatable_order():
    first, second = (rated([("ab", 100, 0, 100)], method="openskill") for _ in range(2))
    assert mus(first) == mus(second) and abs(first.stats["a"] - first.stats["b"]) < 15


@pytest.mark.slow
@given(MATCHES)
@settings(max_examples=5)
def test_openskill_goes_on_from_a_saved_state(matches):
    unseen, rating = rated(method="openskill"), rated(method="openskill")
    for each in (unseen, rating):
        each.set_anchor("a")
    for (a, b), *result in matches:
        unseen.record(a, b, *result)
        assert unseen.stats
        rating.record(a, b, *result)
        rating = OpenSkillRating.from_tree(rating.to_tree())
    assert rating.method == "openskill" and rating.estimates == unseen.estimates


@pytest.mark.parametrize("mu", [0, 1000, 3000, -1e6])
def test_under_openskill_a_new_policy_starts_at_mu_and_the_anchor_stays(mu):
    rating = rated(mu=mu, anchor_mu=500, method="openskill")
    rating.set_anchor("a")
    assert rating.stats == {"a": 500, "b": mu, "c": mu, "d": mu}
    rating.update(["b", "a"])
    assert mus(rating)["a"] == 500 and mus(rating)["c"] == mu
    assert mu < mus(rating)["b"] < mu + 300


def test_error_against_the_anchor_adds_up_along_a_chain():
    rating = rated([(pair, 200, 0, 200) for pair in ("ab", "bc", "cd")], sigma=10_000)
    rating.set_anchor("a")
    errors = [estimate.anchored_sigma for estimate in rating.estimates.values()]
    one_link = 400 / np.log(10) / np.sqrt(400 / 4)
    assert errors == pytest.approx(one_link * np.sqrt(range(4)), abs=0.01)


@pytest.mark.parametrize("second_game", [-1, 1])
def test_intervals_of_paired_games_have_the_width_of_their_spread(second_game):
    """In half of the pairs the opening decides both games: for one seat, or for one player."""
    leads, errors = [], []
    for _ in range(300):
        results = torch.randint(2, (100, 2)) * 2 - 1
        results[:50, 1] = second_game * results[:50, 0]
        rating, results = rated(names="ab"), results.flatten()
        rating.set_anchor("b")
        rating.record_matches([Match("a", "b", Tally.of(results), weight_of_paired_games(results))])
        leads.append(rating.ratings["a"].mu)
        errors.append(rating._by_fit()["a"].anchored_sigma)
    assert np.mean(errors) == pytest.approx(np.std(leads), rel=0.1)


def test_mistakes_in_use_are_named():
    rating = rated()
    rating.set_anchor("a")
    for misuse, cause in [
        (lambda: OpenSkillRating(method="elo"), "fit or openskill"),
        (lambda: rating.add_policy("a"), "already"),
        (lambda: rating.record("a", "z", 1, 0, 0), "no policy"),
        (lambda: rating.record("a", "b", -1, 0, 0), "whole counts"),
        (lambda: rating.remove_policy("a"), "is the anchor"),
    ]:
        with pytest.raises(InputError, match=cause):
            misuse()


def test_retired_link_still_ties_the_others_together_in_another_rating():
    pruned = rated([("ab", 9000, 0, 1000), ("bc", 9000, 0, 1000)], "abc")
    pruned.remove_policy("b")
    merged = rated(names="xyz", sigma=10_000)
    merged.absorb(pruned, {"a": "x", "c": "y"})
    merged.record("z", "y", 100, 0, 9900)
    assert merged.stats["x"] - merged.stats["y"] == pytest.approx(763, abs=2)
    assert merged.stats["y"] - merged.stats["z"] == pytest.approx(798, abs=3)
