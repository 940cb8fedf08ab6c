"""The one interface through which rollouts, matches and the league ask for moves."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.envs.turn import Turn
from c4ppo.envs.views import Views
from c4ppo.support.checked_once import anything_may_change
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import name_of, running

Player = Callable[[Turn], Tensor]
"""Returns each action's probability, (games, actions), or just its moves, (games,)."""


class Bot:
    """A player that is a program of its own. It forfeits a game by returning `NO_MOVE`.

    It may keep state for each game, so a match gives it only a few at a time.
    """

    games_at_once: int


class HasTable:
    """A player whose probabilities in every view of a small game are known in advance."""

    views: Views
    table: Tensor
    """(views, actions)."""


def uniform_over(chosen: Tensor) -> Tensor:
    return chosen / chosen.sum(1, keepdim=True)


@torch.no_grad()
def ask(player: Player, turn: Turn) -> tuple[Tensor, bool]:
    """A player's probabilities, and whether it told them, as opposed to only its moves.

    Where a bot forfeits, the row is all 0.
    """
    shape, is_ours = turn.action_mask.shape, type(player).__module__.startswith("c4ppo.")
    if isinstance(player, Bot) or not is_ours:
        with running(f"the player {name_of(player)}"), anything_may_change():
            answer = torch.as_tensor(player(turn), device=turn.action_mask.device)
    else:
        answer = player(turn).to(turn.action_mask.device)
    if isinstance(player, Bot):
        return (answer[:, None] == torch.arange(shape[1], device=answer.device)).float(), False
    if answer.shape == shape:
        totals = answer.sum(1, keepdim=True)
        if answer.min() >= 0 and totals.min() > 0 and totals.max() < torch.inf:
            return (answer / totals).float(), True
    are_moves = answer.shape == shape[:1] and not answer.is_floating_point()
    if are_moves and answer.min() >= 0 and answer.max() < shape[1]:
        return F.one_hot(answer.long(), shape[1]).float(), False
    found = "NaN" if answer.isnan().any() else f"others, of the shape {tuple(answer.shape)}"
    raise InputError(
        f"a player must return {shape[0]} moves from 0 to {shape[1] - 1}, or probabilities of "
        f"the shape {tuple(shape)}, but {name_of(player)} returned {found}"
    )


def ask_each(players: Mapping[int, Player], who: Tensor, turn: Turn) -> tuple[Tensor, Tensor]:
    """`ask` each player about the games where `who` holds its key. Other rows are left at 0."""
    if players and all(isinstance(player, HasTable) for player in players.values()):
        return _look_up(players, who, turn)
    probabilities = torch.zeros_like(turn.action_mask, dtype=torch.float32)
    told = torch.zeros_like(who, dtype=torch.bool)
    keys, counts = who.unique(return_counts=True)
    groups = who.argsort(stable=True).split(counts.tolist())
    for key, rows in zip(keys.tolist(), groups, strict=True):
        if key in players:
            probabilities[rows], told[rows] = ask(players[key], turn.select(rows))
    return probabilities, told


def _look_up(players: Mapping[int, Any], who: Tensor, turn: Turn) -> tuple[Tensor, Tensor]:
    """`ask_each` in one step, however many players there are."""
    tables = torch.stack([player.table for player in players.values()])
    told, owners = (who[:, None] == who.new_tensor(list(players))).max(1)
    rows = next(iter(players.values())).views.rows_of(turn.obs, turn.action_mask)
    return tables[owners, rows] * told[:, None], told
