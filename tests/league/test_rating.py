import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c4ppo import OpenSkillRating
from c4ppo.errors import InputError

COUNT = st.integers(0, 200)
MATCHES = st.lists(
    st.tuples(st.sampled_from(list(itertools.permutations("abcd", 2))), COUNT, COUNT, COUNT),
    min_size=1,
    max_size=10,
)


def rated(matches=(), names="abcd", **scale):
    rating = OpenSkillRating(**scale)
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


@given(MATCHES)
def test_anchoring_shifts_all_by_one_offset_and_removes_nobody(matches):
    rating = rated(matches, anchor_mu=1500)
    free = mus(rating)
    for anchor in "ab":
        rating.set_anchor(anchor)
        assert mus(rating) == pytest.approx({n: mu - free[anchor] + 1500 for n, mu in free.items()})
        assert rating.ratings[anchor].mu == 1500


@given(MATCHES)
def test_removing_a_policy_moves_no_other_rating(matches):
    rating = rated(matches)
    expected = {name: mu for name, mu in mus(rating).items() if name != "b"}
    rating.remove_policy("b")
    assert mus(rating) == pytest.approx(expected, abs=1e-3)
    assert mus(OpenSkillRating.from_tree(rating.to_tree())) == mus(rating)


def test_hundred_wins_and_then_a_hundred_losses_leave_two_policies_level():
    rating = rated()
    for scores in [[1, 0]] * 100 + [[0, 1]] * 100:
        rating.update(["a", "b"], scores=scores)
    assert rating.stats["a"] == rating.stats["b"]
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
    rating, sigmas = rated(sigma=200), []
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


def test_simulated_players_are_rated_within_40_elo_and_intervals_cover_them():
    truth, errors, covered = np.linspace(0, 950, 20), [], []
    for seed in range(10):
        chance, rating = random.Random(seed), rated(names=map(str, range(20)))
        for _ in range(4000):
            a, b = chance.sample(range(20), 2)
            won = chance.random() < 1 / (1 + 10 ** ((truth[b] - truth[a]) / 400))
            rating.update([str(a), str(b)], scores=[won, not won])
        mu, sigma = np.array([(r.mu, r.sigma) for r in rating.ratings.values()]).T
        error = mu - truth - (mu - truth).mean()
        errors.append(np.sqrt(np.mean(error**2)))
        covered.extend(abs(error) < 1.96 * sigma)
    print(f"RMS error {np.mean(errors):.1f} Elo, coverage {np.mean(covered):.1%}")
    assert np.mean(errors) < 40
    assert 0.85 <= np.mean(covered) < 0.995


def test_mistakes_in_use_are_named():
    rating = rated()
    rating.set_anchor("a")
    for misuse, cause in [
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
