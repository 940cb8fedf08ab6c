"""Minimax and the exact solver, for any game without chance.

Both go forward one ply at a time, with all positions in one batch, and then back. Minimax stops at
a depth. The solver goes on until every game has ended or its budget is spent.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.answers import ILLEGAL, UNSOLVED
from c4ppo.games.positions import Positions

_HASTE = 1e-6
"""A score is a share of the largest payoff, plus up to this much for winning soon."""
_MERGE_FROM_DEPTH = 6


class Scores(NamedTuple):
    """Each move's score for its player, (positions, actions). An illegal move has -inf."""

    lower: Tensor
    """What the player is sure to get."""
    even: Tensor
    """What it gets if nothing more is paid beyond the last ply that was looked at."""
    upper: Tensor

    def outcomes(self) -> Tensor:
        """1, 0 or -1 for a win, a draw or a loss; or else `UNSOLVED` or `ILLEGAL`."""
        lower, upper = self.lower.sign().long(), self.upper.sign().long()
        return lower.masked_fill(lower != upper, UNSOLVED).masked_fill(self.lower.isinf(), ILLEGAL)


class _Ply(NamedTuple):
    """How the scores of one ply's positions follow from those of the next."""

    signs: Tensor
    """Of the players to move."""
    parents: Tensor
    """For each move, the position in which it is made."""
    scores: Tensor
    """For each move, seat 0's lower, even and upper score as far as that move shows, (moves, 3)."""
    followed: Tensor
    """The moves after which the next ply goes on."""
    successors: Tensor
    """Their positions in the next ply. Several may share one."""


def minimax_scores(positions: Positions, depth: int) -> Tensor:
    """`Scores.even` after `depth` plies, this move included. It has no heuristic."""
    branching = int(positions.legal().sum(1).max())
    stepped_plies = depth - bool(positions.simulator.winning_moves)
    rows = torch.arange(len(positions), device=positions.seat.device)
    leaves_at_once = positions.simulator.moves_a_second // 4  # slow states are large ones too
    parts = rows.split(max(1, leaves_at_once // branching**stepped_plies))
    merge = depth >= _MERGE_FROM_DEPTH
    return torch.cat([_look_ahead(positions.select(p), depth, None, merge).even for p in parts])


def solve(positions: Positions, budget: int) -> Scores:
    """Bounds on the moves' scores, from at most about `budget` moves. In a small game they meet."""
    return _look_ahead(positions, positions.simulator.max_moves + 1, budget, merge=True)


def _look_ahead(roots: Positions, depth: int, budget: int | None, merge: bool) -> Scores:
    plies: list[_Ply] = []
    positions, moves_made, below = roots, 0, None
    while len(positions) and len(plies) < depth:
        if plies and len(plies) == depth - 1 and positions.simulator.winning_moves:
            below = _scores_by_wins_at_once(positions)
            break
        cost = int(positions.legal().sum())
        if plies and budget is not None and moves_made + cost > budget:
            break
        ply, positions = _next_ply(positions, is_first=not plies, merge=merge)
        plies.append(ply)
        moves_made += cost
    for ply in reversed(plies):
        if below is not None:
            ply.scores[ply.followed] = below[ply.successors]
        below = _best_by_parent(ply)
    first = plies[0]
    table = first.scores.new_full((*roots.legal().shape, 3), -torch.inf)
    table[roots.legal()] = first.scores * first.signs[first.parents, None]
    return Scores(table.amin(2), table[..., 1], table.amax(2))


def _next_ply(positions: Positions, *, is_first: bool, merge: bool) -> tuple[_Ply, Positions]:
    parents, _, _, children = positions.children()
    scores, goes_on, signs = _scores_so_far(children), ~children.over, positions.sign
    if not is_first:  # where one move wins all that there is, the others need no closer look
        wins_all = children.over & (scores[:, 1] * signs[parents] >= 1)
        goes_on &= ~torch.zeros_like(positions.over).index_fill(0, parents[wins_all], True)[parents]
    followed = goes_on.nonzero()[:, 0]
    children, successors = children.select(followed), torch.arange(len(followed)).to(followed)
    if merge and len(followed) and (keys := children.keys()) is not None:
        _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
        children = children.select(torch.from_numpy(firsts).to(followed))
        successors = torch.from_numpy(copies).to(followed)
    return _Ply(signs, parents, scores, followed, successors), children


def _scores_so_far(positions: Positions) -> Tensor:
    """Seat 0's lower, even and upper score, without looking ahead, (positions, 3)."""
    share, haste = positions.paid / positions.simulator.max_payoff, _haste(positions, 0)
    share = share.where(share.abs() > _HASTE, 0)  # payoffs that cancel may leave a rounding error
    even = share + share.sign() * haste * positions.over
    most = even.where(positions.over, 1 + haste)
    return torch.stack([even.where(positions.over, -most), even, most], 1)


def _scores_by_wins_at_once(positions: Positions) -> Tensor:
    assert positions.simulator.winning_moves
    can_win = positions.simulator.winning_moves(positions.state).any(1, keepdim=True)
    win = positions.sign * (1 + _haste(positions, 1))
    return win[:, None].where(can_win, _scores_so_far(positions))


def _haste(positions: Positions, more_moves: int) -> Tensor:
    length = positions.length.double() + more_moves
    return _HASTE * (1 - length / (positions.simulator.max_moves + 1))


def _best_by_parent(ply: _Ply) -> Tensor:
    for_movers = ply.scores * ply.signs[ply.parents, None]
    best = for_movers.new_full((len(ply.signs), 3), -torch.inf)
    best.scatter_reduce_(0, ply.parents[:, None].expand_as(for_movers), for_movers, "amax")
    return best * ply.signs[:, None]
