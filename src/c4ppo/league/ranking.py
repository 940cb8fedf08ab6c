"""Players rated together: the result of `c4ppo league`, and `tournament`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from itertools import combinations
from os import PathLike
from typing import Any

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import PlayerLike, agent_of, as_player, unique_labels
from c4ppo.agents.players.simple import NetworkPlayer, RandomPlayer
from c4ppo.envs.make import GameLike
from c4ppo.evaluation.matches import check_games, game_between
from c4ppo.league.archive import Archive
from c4ppo.ratings.metagame import supported_cycles
from c4ppo.ratings.mixtures import nash_weights
from c4ppo.ratings.payoffs import MAX_MATCH_GAMES
from c4ppo.ratings.rating import OpenSkillRating, RatingMethod
from c4ppo.support.errors import InputError
from c4ppo.support.intervals import Z_95
from c4ppo.support.progress import progress_of
from c4ppo.support.tables import Readable, table

MAX_PLAYERS = 100
_SHOWN = 10
_METHODS = {"openskill": "OpenSkill's", "fit": "a fit of all the games"}


@dataclass(frozen=True)
class Ranking(Readable):
    """Players rated together, best first."""

    ratings: list[dict[str, Any]]
    """Each player's `name` and `games`, and the fields of `OpenSkillRating.estimates`."""
    payoffs: dict[str, Any]
    """`names`, and the matrices `scores`, `wins`, `draws`, `losses` and `predicted` (never met)."""
    nash: dict[str, float]
    """Each player's share of the mixture that none of them beats. In a league, that is a mixture
    of the snapshots alone, and for one run it is `mix:RUN`."""
    cycles: list[list[str]]
    """Rings in which each player beats the next."""
    method: RatingMethod
    """Whose rating `mu` is."""

    @classmethod
    def of(cls, archive: Archive, mixture: Mapping[str, float] | None = None) -> "Ranking":
        """By default, the mixture is among all of its players."""
        everyone = list(archive)
        mixture = mixture or dict(
            zip(everyone, nash_weights(everyone, archive.rating), strict=True)
        )
        ratings, payoffs = archive.rating.ratings, archive.payoffs
        names = sorted(archive, key=lambda name: -ratings[name].mu)
        scores, games = archive.rating.score_matrix(names)
        counts, estimates = payoffs.counts(names), archive.rating.estimates
        return cls(
            [{"name": n, **estimates[n]._asdict(), "games": payoffs.games(n)} for n in names],
            {"names": names, "scores": scores.tolist(), "predicted": (games == 0).tolist()}
            | dict(zip(("wins", "draws", "losses"), counts.long().tolist(), strict=True)),
            {name: mixture.get(name, 0.0) for name in names},
            [[names[index] for index in cycle] for cycle in supported_cycles(counts)],
            archive.rating.method,
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        rings = [f"  {' beats '.join([*cycle, cycle[0]])}" for cycle in self.cycles[:_SHOWN]]
        lines = [
            self._ratings_table(),
            f"The rating is {_METHODS[self.method]}. Its 95% margin is against the anchor, if any.",
            "To compare two players, use the margins in the field, which are against its mean.",
            f"\nRow's score against column, in %, for the top {min(_SHOWN, len(self.nash))} "
            "(* is only predicted):",
            self._scores_table(),
            f"\nCycles that the counts support: {len(self.cycles) or 'none'}",
        ]
        return "\n".join(lines + rings)

    def _ratings_table(self) -> str:
        other = "fit" if self.method == "openskill" else "OpenSkill"
        rows = [("", "rating", "95%", "in field", other, "games", "Nash")]
        for rank, entry in enumerate(self.ratings, 1):
            name, share = entry["name"], self.nash[entry["name"]]
            rating = f"{entry['mu']:.0f}", _margin(entry["anchored_sigma"]), _margin(entry["sigma"])
            others = f"{entry[f'{other.lower()}_mu']:.0f}"
            nash = f"{share:.0%}" if share >= 0.005 else "<1%" * (share > 0)
            rows.append((f"{rank:2} {name}", *rating, others, f"{entry['games']:,}", nash))
        return table(rows)

    def _scores_table(self) -> str:
        top = range(min(_SHOWN, len(self.nash)))
        rows = [["", *(f"{column + 1} " for column in top)]]
        for row in top:
            scores, predicted = self.payoffs["scores"][row], self.payoffs["predicted"][row]
            cells = [f"{100 * scores[c]:.0f}{' *'[predicted[c]]}" if c != row else "" for c in top]
            rows.append([f"{row + 1:2}", *cells])
        return table(rows)


def _margin(sigma: float) -> str:
    return f"+/-{Z_95 * sigma:.0f}" if sigma else "anchor"


def tournament(
    players: Iterable[PlayerLike] | Mapping[str, PlayerLike],
    games: int = 100,
    *,
    env_id: "GameLike | None" = None,
    seed: int = 0,
    rating_method: RatingMethod = "openskill",
) -> Ranking:
    """Let every player meet every other, and rate them together. `random` is the anchor.

    Args:
        players: Agents, which play their top moves, names or functions: a list, or a dict by name.
        games: How many each pair plays, from the same paired openings.
        env_id: By default the networks' game, or else `c4`.
        seed: Fixes the openings and the players' draws.
        rating_method: `openskill` or `fit`: whose rating gives the order. Both are reported.
    """
    games = check_games(games, MAX_MATCH_GAMES)
    if isinstance(players, str | PathLike | Agent) or not isinstance(players, Iterable):
        raise InputError(f"a tournament takes a list or a dict of players, not {players!r:.60}")
    if not isinstance(players, Mapping):
        listed = list(players)
        players = dict(zip(unique_labels(listed), listed, strict=True))
    if not 2 <= len(players) <= MAX_PLAYERS:
        raise InputError(f"a tournament takes 2 to {MAX_PLAYERS} players, not {len(players)}")
    loaded = {str(name): as_player(player) for name, player in players.items()}
    archive = Archive(
        game_between(list(loaded.values()), env_id), OpenSkillRating(method=rating_method)
    )
    for name, player in loaded.items():
        # As in a league, a bare network samples where the game has no openings to vary it.
        is_bare = isinstance(player, NetworkPlayer) and not player.sample
        archive.add(name, (is_bare and agent_of(player)) or player)
        if player == RandomPlayer():
            archive.rating.set_anchor(name)
    pairings = list(combinations(archive, 2))
    with progress_of(len(pairings) * games, "games") as progress:
        archive.play(pairings, games, seed=seed, progress=progress)
    return Ranking.of(archive)
