"""The league's settings."""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from c4ppo.agents.players.grammar import player_name, unique_labels
from c4ppo.ratings.rating import MAX_SIGMA, MU, SIGMA, RatingMethod
from c4ppo.support.own_code import Code
from c4ppo.support.settings import OWN_CODE, Count, Maybe, Settings, Several, Share, UsedIf

PlayerName = Annotated[
    str, BeforeValidator(lambda v: player_name(v) if isinstance(v, PathLike) else v)
]
Players = Several[PlayerName | Callable[..., Any]]
PLAYER_SETTINGS = ("opponents", "reference_players")
Rating = Annotated[float, Field(ge=-1e6, le=1e6)]

_WITH_ARCHIVE_GAMES = UsedIf(
    lambda c: (
        c.novelty_coef or (c.self_play_share < 1 and not (c.opponents and c.opponents_share == 1))
    ),
    "with no games against the archive",
)
_WITH_PSRO = UsedIf(lambda c: c.psro, "without psro")
_WITHOUT_PSRO = UsedIf(lambda c: not c.psro, "with psro")
_WITH_OPPONENTS = UsedIf(lambda c: c.opponents, "without opponents")
_BY_WIN_RATE = UsedIf(lambda c: c.admission == "win-rate", "without win-rate admission")
_BY_NOVELTY = UsedIf(lambda c: c.admission == "novelty", "without novelty admission")
_WITH_PROFILES = UsedIf(
    lambda c: c.admission not in ("interval", "win-rate"), "without novelty admission"
)


class LeagueSettings(Settings):
    """The league"""

    psro: bool = False
    """Train a new network against the archive's mixture in each round. Use --config psro."""
    payoff_games: Annotated[Count, Field(ge=2, le=1_000_000), _WITH_PSRO] = 4000
    """With psro, each snapshot's payoff against the mixture is as precise as so many games."""
    self_play_share: Share = 0.9
    """The share of games in which the learner has both seats."""
    matchmaking: Annotated[
        Literal["latest", "uniform", "pfsp", "nash"] | Code, OWN_CODE, _WITH_ARCHIVE_GAMES
    ] = "pfsp"
    """Or your own, as FILE.py:NAME. Which snapshots the learner meets in the other games."""
    active_opponents: Annotated[Count, Field(le=64), _WITH_ARCHIVE_GAMES, _WITHOUT_PSRO] = 1
    """How many snapshots are drawn at a time. More of them batch less well."""
    opponents: Players = ()
    """Fixed players to train against, such as greedy, RUN, sample:RUN or FILE.py:NAME."""
    opponents_share: Annotated[Share, _WITH_OPPONENTS] = 0.5
    """Their share of the games that are not self-play."""
    reference_players: Players = ()
    """More fixed players to rate but not train against."""
    league_interval: Count = 48
    """Updates from one rating of the learner to the next. With psro, the length of a round."""
    rating_share: Annotated[Maybe[Share], _WITHOUT_PSRO] = None
    """A timed run skips ratings past this share of its time. 0.09 without league_interval."""
    rating_opponents: Annotated[Count, Field(le=64)] = 4
    """How many matches the learner plays each time that it is rated."""
    n_eval_matches: Annotated[Count, Field(le=10_000)] = 64
    """Pairs of games in each rating match. A short run of a slow game has fewer."""
    admission: Annotated[Literal["interval", "win-rate", "novelty"] | Code, OWN_CODE] = "interval"
    """Or your own, as FILE.py:NAME. Which of the rated learners enter the archive."""
    win_rate_threshold: Annotated[Share, _BY_WIN_RATE] = 0.55
    """For win-rate admission, the least score against the newest snapshot."""
    mc_threshold: Annotated[Share, _BY_NOVELTY] = 0.5
    """For novelty admission, the minimal criterion: the least score against the archive."""
    novelty_threshold: Annotated[Share, _BY_NOVELTY] = 0.15
    """For novelty admission, the least novelty."""
    novelty_neighbours: Annotated[Count, _WITH_PROFILES] = 1
    """How many of the nearest profiles novelty averages over."""
    archive_size: Annotated[Count, Field(ge=2, le=1000)] = 32
    """The most snapshots to keep. With psro, all those with weight stay as well."""
    rating_method: RatingMethod = "openskill"
    """The rating that is acted on and shown: OpenSkill's update, or a fit of all the games."""
    anchor: Literal["random", "initial"] = "random"
    """Whose rating is fixed: the random player's, or the untrained network's."""
    anchor_mu: Rating = MU
    """The anchor's rating."""
    mu: Rating = MU
    """What a policy's rating is believed to be before it has played."""
    sigma: Annotated[float, Field(ge=0.01, le=MAX_SIGMA)] = SIGMA
    """How unsure that belief is, in Elo. Against games it counts as at least 350."""

    @property
    def fixed_players(self) -> dict[str, Any]:
        """The random player, the opponents and the reference players, by their archived names."""
        players: list[Any] = []
        for player in ("random", *self.opponents, *self.reference_players):
            if player not in players:
                players.append(player)
        return dict(zip(unique_labels(players), players, strict=True))

    @property
    def opponent_names(self) -> list[str]:
        return self.archived_names(self.opponents)

    def archived_names(self, players: Iterable[Any]) -> list[str]:
        fixed = self.fixed_players.items()
        return [name for player in players for name, known in fixed if known == player]
