"""Several players, of whom each new game draws one."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from c4ppo.agents.players.grammar import PlayerLike, as_player
from c4ppo.agents.players.mixture import Mixture
from c4ppo.agents.players.player import Player, ask_each
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.envs.turn import Turn
from c4ppo.support import devices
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

    def ask(self, players: Mapping[int, Player], mover_ids: Tensor, turn: Turn) -> Tensor:
        """For each board, the probabilities of the player with its id, or else zeros."""
        are_networks = all(isinstance(player, NetworkPlayer) for player in players.values())
        if not (are_networks and devices.on_accelerator(mover_ids)):
            return ask_each(players, mover_ids, turn)[0]
        # On a GPU, picking out each player's boards would force a synchronization. So every player
        # answers for all the boards, and the answers that are not needed are zeroed.
        answers = [
            player(turn).to(mover_ids.device) * (mover_ids == number)[:, None]
            for number, player in players.items()
        ]
        return torch.stack(answers).sum(0)
