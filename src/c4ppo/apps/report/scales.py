"""Which runs' numbers can be compared, and which would mislead."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from c4ppo.apps.report.proofs import LOST
from c4ppo.games.game import Game
from c4ppo.training.metrics import Metrics

MISTAKES, RATING, EXACT_EXPLOITABILITY = "eval/mistake_rate", "league/rating", "eval/exploitability"
MIXTURE_EXPLOITABILITY = "eval/mixture_exploitability"
LOWER_BOUND = "mixture/exploitability_lower_bound"


EXPLOITABILITY = "exploitability"
"""That of the player which a run's name stands for: its network, or after PSRO its mixture."""


def value_in(row: Metrics, name: str) -> Any:
    if name == EXPLOITABILITY:
        return row.get(MIXTURE_EXPLOITABILITY if LOWER_BOUND in row else EXACT_EXPLOITABILITY)
    return row.get(name)


def own_measures(rows: Iterable[Iterable[str]]) -> list[str]:
    """The names under which a user's `measure` has logged its figures."""
    return list(dict.fromkeys(name for row in rows for name in row if name.startswith("measures/")))


def identity_of(game: Game) -> tuple[Game, str | None]:
    """Equal for the same game. Two games of the user's own may share a name and a board."""
    return game, game.source


def scale_of(key: str, game: Game, settings: Mapping[str, Any]) -> tuple[Any, ...]:
    """Two runs' values of a metric are on one scale only where this is the same."""
    if key == RATING:
        return *identity_of(game), settings["anchor"], settings["anchor_mu"]
    of_one_game = MISTAKES, EXACT_EXPLOITABILITY, MIXTURE_EXPLOITABILITY, LOWER_BOUND, LOST
    is_of_one_game = key in (*of_one_game, EXPLOITABILITY) or key.startswith("measures/")
    return identity_of(game) if is_of_one_game else ()


def rating_misleads(game: Game, rows: Sequence[Metrics]) -> bool:
    """Whether tables should give the run's exploitability in place of its rating.

    With hidden information, the policy that beats weak opponents by the most is often the easiest
    to exploit. With PSRO, the rating is that of one round's network, and not of the result.
    """
    is_exact = any(EXACT_EXPLOITABILITY in row for row in rows)
    return (game.has_hidden_information and is_exact) or any(LOWER_BOUND in row for row in rows)


def name_among(game: Game, games: Sequence[Game]) -> str:
    """A game's name, with whatever tells it from the others of that name."""
    namesakes = {identity_of(other) for other in games if other.name == game.name}
    if len(namesakes) < 2:
        return game.name
    details = [str(value) for name, value in game.settings.items() if name != "env_id"]
    return f"{game.name} ({', '.join(details) or game.source or game.board_shape})"
