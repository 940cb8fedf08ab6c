"""A mixture: a player that draws one of its members for each game, and keeps it to the end.

That is not the same as averaging the members' policies at each move. So whatever plays games draws
the members itself, with the functions here.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from c4ppo.agents.players.player import Player, ask
from c4ppo.envs.simulators import simulator_of
from c4ppo.envs.turn import Turn
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions, padded
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded


class Mixture:
    """Players with weights that sum to 1. A mixture among them is replaced by its own members."""

    def __init__(self, players: Sequence[Any], weights: Sequence[float]) -> None:
        if len(weights) != len(players) or not 0 < sum(weights) < math.inf or min(weights) < 0:
            raise InputError("a lineup needs one weight of 0 or more for each player, not all 0")
        self.players: list[Any] = []
        self.weights: list[float] = []
        for player, weight in zip(players, weights, strict=True):
            members, shares = members_of(player)
            self.players += members
            self.weights += [weight / sum(weights) * share for share in shares]

    def __call__(self, turn: Turn) -> Tensor:
        raise InputError(
            "a mixture keeps one member for a whole game, so it can't be asked about a single "
            "move: use one of its members, such as RUN@NAME"
        )

    def __str__(self) -> str:
        return "mixture"


def refuse_mixture(player: Player | None, who: str) -> None:
    if isinstance(player, Mixture):
        raise InputError(f"{who} needs one network, not a mixture: name a member, as RUN@NAME")


def members_of(player: Player) -> tuple[list[Player], list[float]]:
    """A mixture's members and their weights. Any other player is its own only member."""
    return (player.players, player.weights) if isinstance(player, Mixture) else ([player], [1.0])


def draw_members(
    players: Sequence[Player], seated: Tensor, generator: torch.Generator
) -> tuple[list[Player], Tensor]:
    """Put a drawn member in each seat that a mixture has.

    Args:
        players: Some of them may be mixtures.
        seated: Who has each seat of each game, as an index into `players`.
        generator: Draws the members. It is not touched if there is no mixture.

    Returns:
        Players among whom there is no mixture, and `seated` as indices into those.
    """
    members: list[Player] = []
    drawn = torch.empty_like(seated)
    for index, player in enumerate(players):
        is_its_seat = seated == index
        drawn[is_its_seat] = len(members)
        if isinstance(player, Mixture):
            weights, count = torch.tensor(player.weights), int(is_its_seat.sum())
            drawn[is_its_seat] += torch.multinomial(weights, count, True, generator=generator)
        members += members_of(player)[0]
    return members, drawn


def draw_member(
    player: Player, game: Game, history: Sequence[int], generator: torch.Generator
) -> Player:
    """The member that plays one game, which has come as far as `history`."""
    if not isinstance(player, Mixture):
        return player
    weights = weights_after(player, game, history)
    return player.players[int(torch.multinomial(weights, 1, generator=generator))]


def weights_after(player: Player, game: Game, history: Sequence[int]) -> Tensor:
    """The probability of each member, given the moves that the player to move has made so far.

    That is the member's weight times its reach: the probability that it would have made those
    moves. Where no member would have, the weights stay as they are.

    Args:
        player: Any player.
        game: What it plays.
        history: The moves and chance outcomes of an unfinished game.
    """
    members, shares = members_of(player)
    weights = torch.tensor(shares, dtype=torch.float64)
    if len(members) == 1 or not (own_plies := _plies_of_the_mover(game, history)):
        return weights
    turn = Turn.after(game, padded([list(history[:ply]) for ply in own_plies]), seeded(0))
    moves = torch.tensor([[history[ply]] for ply in own_plies])
    reach = torch.stack([ask(m, turn)[0].gather(1, moves).double().prod() for m in members])
    joint = weights * reach
    return joint / joint.sum() if joint.sum() > 0 else weights


def _plies_of_the_mover(game: Game, history: Sequence[int]) -> list[int]:
    positions, movers = Positions.start(simulator_of(game), 1), []
    for action in history:
        movers.append(int(positions.seat))
        positions = positions.after(torch.tensor([action]))
    return [ply for ply, mover in enumerate(movers) if mover == int(positions.seat)]


def ask_as_new_games(player: Player, turn: Turn) -> Tensor:
    """Any player's probabilities, if its games began in these positions."""
    weighted = [w * ask(member, turn)[0] for member, w in zip(*members_of(player), strict=True)]
    return torch.stack(weighted).sum(0)
