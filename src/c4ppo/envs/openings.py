"""Random openings, made in bulk so that starting a game costs almost nothing."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.games.chance import random_legal_moves
from c4ppo.games.game import NO_MOVE
from c4ppo.games.positions import Positions, without_padding
from c4ppo.games.simulator import Simulator
from c4ppo.support.storage import StateDict

_POOL_PER_BOARD, _STEPS_FOR_AN_OPENING, _MOST_STEPS_FOR_AN_OPENING = 8, 8, 100


class Openings(NamedTuple):
    moves: Tensor
    """Padded with -1."""
    positions: Positions | None
    """Where they lead, if that is tensors that no seed has a hand in. Else they are replayed."""

    @classmethod
    def of(cls, simulator: Simulator, moves: Tensor) -> "Openings":
        can_share = simulator.is_vectorized and not simulator.game.has_chance
        return cls(moves, Positions.of(simulator, moves) if can_share else None)


def random_openings(
    simulator: Simulator, lengths: Tensor, longest: int, generator: torch.Generator
) -> Tensor:
    """Uniformly random moves, (games, longest), padded with `NO_MOVE`.

    An opening falls short of its length only where its next move would have ended the game.
    """
    moves = lengths.new_full((len(lengths), longest), NO_MOVE)
    if not longest:
        return moves
    positions = Positions.start(simulator, len(lengths))
    for ply in range(longest):
        move = random_legal_moves(positions.legal(), generator)
        move = move.where(~positions.over & (ply < lengths), NO_MOVE)
        positions = positions.after(move)
        moves[:, ply] = move.masked_fill(positions.over, NO_MOVE)
    return moves


class OpeningSupply:
    """Deals openings of 0 to `longest` moves from a pool, in turn, and any starts it is offered.

    The pool is renewed by the count of deals, and not when it runs out, since only the device
    knows how many games have ended. Games that last under 8 moves may meet an opening twice.
    """

    def __init__(
        self,
        simulator: Simulator,
        scratch: Simulator,
        longest: int,
        num_envs: int,
        generator: torch.Generator,
    ) -> None:
        """The openings are for `simulator`, and are found on `scratch`, which may be faster."""
        self._simulator, self._generator = simulator, generator
        self.longest, self._boards, size = longest, num_envs, _POOL_PER_BOARD * num_envs
        self._pool = torch.full((size, longest), NO_MOVE, device=simulator.device)
        self._dealt, self._steps_left = self._pool.new_zeros(()), 0
        self._starts, self._share = self._pool[:0], 0.0
        self._ready: Openings | None = None
        self._has_slow_rules = not (scratch.is_vectorized and scratch.is_traceable)
        self.make: Callable[[Tensor, int, torch.Generator], Tensor] = partial(
            random_openings, scratch
        )
        """From lengths, the longest and a generator to the moves of new openings."""
        self.refine: Callable[..., Tensor] | None = None
        """If set, it is called in that one's place, with it as the first argument."""
        self.empty_share = 0.0
        """Of new openings, the share that have no move at all."""

    @property
    def _are_dear(self) -> bool:
        return self._has_slow_rules or self.refine is not None

    @property
    def _steps_for_one(self) -> int:
        """Where openings are dear, a long game should not pay for any that it never uses."""
        half_a_game = min(self._simulator.max_moves // 2, _MOST_STEPS_FOR_AN_OPENING)
        return max(_STEPS_FOR_AN_OPENING, half_a_game if self._are_dear else 0)

    def offer(self, starts: Tensor, share: float) -> None:
        """Until the next offer, deal these unfinished games in place of a share of the openings."""
        if len(starts) or len(self._starts):
            self._starts = without_padding(starts).to(self._pool)
            self._share, self._ready = share, None

    def prepare(self, *, to_all: bool = False) -> None:
        """The host's part of a deal, which comes first."""
        self._renew_if_due()
        self._steps_left -= self._steps_for_one if to_all else 1
        if self._ready is None:
            self._ready = Openings.of(self._simulator, self._pool_with_starts())

    def deal(self, which: Tensor) -> Openings:
        """A row for every board. Those of the mask `which` each get an opening of their own."""
        assert self._ready is not None
        moves, positions = self._ready
        rows = (self._dealt + which.cumsum(0)) % len(moves)
        self._dealt = self._dealt + which.sum()
        return Openings(
            moves.index_select(0, rows), None if positions is None else positions.select(rows)
        )

    def _pool_with_starts(self) -> Tensor:
        if not len(self._starts):
            return self._pool
        width = max(self.longest, self._starts.shape[1])
        pool, starts = (
            F.pad(moves, (0, width - moves.shape[1]), value=NO_MOVE)
            for moves in (self._pool, self._starts)
        )
        # Evenly spaced, so that any stretch of deals has its share.
        due = (torch.arange(len(pool) + 1, device=pool.device) * self._share).long()
        return starts[due[1:] % len(starts)].where(due.diff()[:, None] > 0, pool)

    def _renew_if_due(self) -> None:
        longest, device = self._pool.shape[1], self._pool.device
        if longest and self._steps_left <= 0:
            # One large pool of dear ones would hold up a single rollout.
            per_board = 1 if self._are_dear else _POOL_PER_BOARD
            size, self._steps_left = per_board * self._boards, per_board * self._steps_for_one
            lengths = torch.randint(longest + 1, (size,), generator=self._generator, device=device)
            if self.empty_share:
                draws = torch.rand(size, generator=self._generator, device=device)
                lengths = lengths.masked_fill(draws < self.empty_share, 0)
            make = partial(self.refine, self.make) if self.refine else self.make
            self._pool = make(lengths, longest, self._generator)
            self._dealt, self._ready = self._dealt * 0, None

    def discard(self) -> None:
        self._steps_left = 0

    def state_dict(self) -> StateDict:
        return {"pool": self._pool.short(), "dealt": self._dealt, "steps_left": self._steps_left}

    def load_state_dict(self, state: StateDict) -> None:
        self._pool, self._dealt = state["pool"].to(self._pool), state["dealt"].to(self._dealt)
        self._steps_left, self._ready = state["steps_left"], None
