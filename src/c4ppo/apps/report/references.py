"""What a figure is to be compared with: its scale's origin, its positions, and known players."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from c4ppo.agents.players.grammar import built_in_player
from c4ppo.apps.report.runs import RunData
from c4ppo.envs.make import game_of
from c4ppo.evaluation.mistakes import assess
from c4ppo.games.game import Game

KNOWN_MISTAKE_RATES = {"random": 0.348, "minimax:4": 0.228, "pretrained": 0.024}
"""On the shipped positions. A test measures them, so that a report need not."""


class Reference(NamedTuple):
    sentence: str = ""
    levels: tuple[tuple[str, float], ...] = ()
    """Known players, each with its figure."""


def for_mistakes(runs: Sequence[RunData]) -> Reference:
    game = runs[0].game
    if game == game_of("c4"):
        sentence = "On the 3,000 shipped positions, as in c4ppo eval."
        return Reference(sentence, tuple(KNOWN_MISTAKE_RATES.items()))
    return Reference(f"On the positions of c4ppo eval for {game.name}.", _measured_levels(game))


@cache
def _measured_levels(game: Game) -> tuple[tuple[str, float], ...]:
    if not game.extras.scored_positions:
        return ()
    positions = game.extras.scored_positions()
    return tuple(
        (n, assess(built_in_player(n), positions).mistake_rate) for n in ("random", "greedy")
    )


def for_ratings(runs: Sequence[RunData]) -> Reference:
    anchor, rating = runs[0].settings["anchor"], runs[0].settings["anchor_mu"]
    who = "random player" if anchor == "random" else "untrained network"
    shared = [name for name in runs[0].fixed if all(name in run.fixed for run in runs)]
    levels = tuple((name, sum(run.fixed[name] for run in runs) / len(runs)) for name in shared)
    sentence = f"The {who} is {rating:g}, and a lead of 400 is odds of 10 to 1."
    if runs[0].game.has_hidden_information:
        sentence += " With hidden information, a higher rating need not be harder to exploit."
    return Reference(sentence, levels)
