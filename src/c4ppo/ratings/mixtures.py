"""An archive's Nash mixture. Whatever plays it, samples it or prints it gets its weights here."""

from c4ppo.ratings.metagame import MetaGame
from c4ppo.ratings.nash import nash_mixture, without_traces
from c4ppo.ratings.rating import OpenSkillRating
from c4ppo.support.errors import InputError
from c4ppo.support.storage import StateDict


def nash_weights(
    names: list[str], rating: OpenSkillRating, meta_game: MetaGame | None = None
) -> list[float]:
    """By the meta-game, where a run has measured one, and else by the rating matches."""
    if not names:
        raise InputError("the archive has no snapshot to make a mixture of")
    if meta_game:
        return meta_game.nash
    return without_traces(nash_mixture(rating.score_matrix(names)[0])).tolist()


def stored_mixture(archive: StateDict, *, is_runs_own: bool) -> dict[str, float]:
    """The members of a stored archive's Nash mixture, or of the result of its PSRO run."""
    names, measured = archive["snapshots"], archive.get("meta_game")
    meta_game = MetaGame(**measured) if measured else None
    if is_runs_own and meta_game:
        weights = meta_game.weights
    else:
        weights = nash_weights(names, OpenSkillRating.from_tree(archive["rating"]), meta_game)
    return {name: weight for name, weight in zip(names, weights, strict=True) if weight}
