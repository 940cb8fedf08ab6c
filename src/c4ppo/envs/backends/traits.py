"""What kind of game a user's own environment plays, from its metadata and from trial games."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import torch
from pettingzoo import AECEnv

from c4ppo.envs.backends.aec_metadata import Declared, declared_by
from c4ppo.envs.backends.aec_steps import payoff_of
from c4ppo.envs.backends.pettingzoo import observed_parts
from c4ppo.envs.backends.trials import Trial, Trials
from c4ppo.games.game import Game
from c4ppo.games.rule_checks import final_payoffs
from c4ppo.support.errors import InputError

_GAMES_TO_REPEAT = 8


def with_traits(game: Game, env: AECEnv) -> Game:
    """The game, with its chance, its hidden information and its payoffs, if it is zero-sum."""
    declared, trials = declared_by(env), Trials(env, game)
    games = trials.random_games()
    shows_chance = not trials.go_alike(games, same_seeds=False)
    if shows_chance and declared.has_chance is False:
        raise InputError(
            f'{game.name} has metadata["has_chance"] = False, but the same moves gave different '
            "games"
        )
    has_chance = shows_chance or bool(declared.has_chance)
    repeats = not has_chance or trials.go_alike(games[:_GAMES_TO_REPEAT], same_seeds=True)
    # The games of a batch share the global generators, so seeding those repeats none of them.
    repeats = repeats and not (has_chance and trials.draws_globally(games[:_GAMES_TO_REPEAT]))
    if not repeats:
        warnings.warn(
            f"{game.name} does not take its chance from reset(seed=...), by a generator of its "
            "own, so paired games share no luck, and a resume starts new games",
            stacklevel=1,
        )
    hides, why = declared.hidden_information, ""
    if hides is None:
        hides = bool(why := _sign_of_hiding(trials, games, has_chance))
    games += trials.games_of_habit(game.num_actions, longest=4 * max(map(len, games)))
    game = replace(game, has_chance=has_chance, repeats=repeats, has_hidden_information=hides)
    game = replace(game, may_have_chance=declared.has_chance is None and not has_chance)
    game = _with_payoffs(game, games, declared, env)
    return replace(game, summary=_summary(game, env, declared, why))


def _sign_of_hiding(trials: Trials, games: Sequence[Trial], has_chance: bool) -> str:
    """Why the game counts as having hidden information. Empty if nothing suggests that."""
    if has_chance:
        return "the safe reading of a game with chance"
    views = {move.before[:3] for game in games for move in game}
    if len({(seat, own) for seat, own, _ in views}) < len(views):
        return "the waiting player sees what the mover does not"
    return "different moves look the same to the opponent" if trials.hides_a_move(games) else ""


def _with_payoffs(game: Game, games: Sequence[Trial], declared: Declared, env: AECEnv) -> Game:
    pays_in_last = _pays_in_last(game.name, games)
    paid = [_paid(trial, pays_in_last) for trial in games]
    finished = [steps for steps, trial in zip(paid, games, strict=True) if trial[-1].ends_game]
    names_winner = _names_winner(game.name, finished)
    largest = max(_largest_return(steps, names_winner) for steps in paid)
    if not largest and getattr(type(env.unwrapped), "last", AECEnv.last) is not AECEnv.last:
        raise InputError(f"{game.name} has its own last(): put its rewards in env.rewards too")
    if not (largest or declared.max_payoff):
        warnings.warn(
            f"no trial game of {game.name} had a winner: if one should have, check that step() "
            "sets env.rewards",
            stacklevel=1,
        )
    scale = declared.max_payoff or largest or 1.0
    totals = [payoff_of(a, b, names_winner) for a, b in (steps.sum(0) for steps in finished)]
    final_payoffs(torch.tensor(totals), scale, game.name)
    return replace(game, payoff_scale=scale, names_winner=names_winner, pays_in_last=pays_in_last)


def _paid(trial: Trial, in_last: bool) -> np.ndarray:
    """Each move's rewards, (moves, seats)."""
    return np.array([move.rewards.in_last if in_last else move.rewards.listed for move in trial])


def _pays_in_last(name: str, games: Sequence[Trial]) -> bool:
    """Whether only `last()` shows the rewards. A game whose two accounts differ is refused."""
    unlisted = [game for game in games if any(move.rewards.is_unlisted for move in game)]
    if not any(_paid(game, False).any() for game in games):
        return bool(unlisted)
    for game in unlisted:
        listed, in_last = (_paid(game, place).sum(0) for place in (False, True))
        if game[-1].ends_game and not np.allclose(listed, in_last):
            raise InputError(
                f"one game of {name} paid {listed.tolist()} by env.rewards, and {in_last.tolist()} "
                "by last(): put every reward in env.rewards"
            )
    return False


def _names_winner(name: str, games: Sequence[np.ndarray]) -> bool:
    """Whether rewards such as 1 for a win and 0 for all else only name a winner.

    Any other game has to be zero-sum, or to have a constant sum.
    """
    totals = {(a, b) for a, b in (steps.sum(0).tolist() for steps in games)}
    sums = {round(a + b, 6) for a, b in totals}
    margins = {round(abs(a - b), 6) for a, b in totals if round(a + b, 6)} - {0}
    pays_early = any(steps[:-1].any() for steps in games)
    is_cooperative = any(a > c and b > d for (a, b), (c, d) in permutations(totals, 2))
    names_winner = len(margins) <= 1 and not pays_early and not is_cooperative
    if len(sums) > 1 and not names_winner:
        a, b = max(sorted(totals), key=lambda pair: abs(sum(pair)))
        raise InputError(
            f"c4ppo can't play {name}, which is not zero-sum: one game paid {a:g} and {b:g}. "
            "To shape the rewards, use reward_bonus"
        )
    return names_winner


def _largest_return(steps: np.ndarray, names_winner: bool) -> float:
    """The most that was still to be won or lost at any point of a game."""
    still_to_pay = steps[::-1].cumsum(0).tolist()
    return max(abs(payoff_of(a, b, names_winner)) for a, b in still_to_pay)


def _summary(game: Game, env: AECEnv, declared: Declared, why_hidden: str) -> str:
    facts = [
        ("has_chance", "Chance", "yes" if game.has_chance else "no"),
        (
            "hidden_information",
            "Hidden information",
            ("yes" if game.has_hidden_information else "no")
            + f" ({why_hidden})" * bool(why_hidden),
        ),
        ("max_payoff", "Largest payoff", f"{game.payoff_scale:g}"),
        ("max_moves", "Move limit", f"{game.max_moves:,}, and then a draw"),
    ]
    paths = [part.path for part in observed_parts(env, env.possible_agents[0])]
    keys = dict.fromkeys(path[0] for path in paths if path and isinstance(path[0], str))
    if len(keys) > 1 or declared.observation_keys:
        facts.append(("observation_keys", "The network sees", ", ".join(map(str, keys))))
    lines = [f"What c4ppo has inferred about {game.name}, from trial games:"]
    for key, title, value in facts:
        source = "To overrule, set" if getattr(declared, key) is None else "This is from"
        lines.append(f'  {title}: {value}. {source} metadata["{key}"].')
    if game.pays_in_last:
        lines.append("  Rewards: those that last() shows, since env.rewards has none.")
    return "\n".join(lines)
