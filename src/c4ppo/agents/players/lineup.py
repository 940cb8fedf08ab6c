"""Several players, of whom each new game draws one."""

from collections.abc import Iterable

from c4ppo.agents.players.grammar import PlayerLike, as_player
from c4ppo.agents.players.mixture import Mixture
from c4ppo.support.errors import InputError


class Lineup(Mixture):
    """Weighted opponents for `rollout`. Without `None`, it is also a player: their mixture.

    Args:
        players: Agents, which sample their moves, names, or functions. `None` is self-play.
        weights: Each one's share of the games, on any scale. By default they are equal.
    """

    def __init__(
        self, players: Iterable[PlayerLike | None], weights: Iterable[float] | None = None
    ) -> None:
        if isinstance(players, str) or not isinstance(players, Iterable):
            raise InputError(f"a lineup takes a list of players, not {players!r:.60}")
        loaded = [None if p is None else as_player(p, sample=True) for p in players]
        shares = [1.0] * len(loaded) if weights is None else [float(w) for w in weights]
        super().__init__(loaded, shares)
