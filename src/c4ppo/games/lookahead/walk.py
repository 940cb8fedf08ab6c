"""The exact walk: every game that a deterministic player can meet from one seat.

Such a player has one move in each position. So going forward turn by turn, with that move and every
reply to it, reaches all its games. Equal positions are merged. Mirror images are not, since a
network need not answer them alike.
"""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.lookahead.graph import Graph, Level, Replies, check_fits

Chooser = Callable[["Walk"], tuple[np.ndarray, np.ndarray]]
"""Gives the player's move, and its value, in each position of a walk's frontier."""
_REPEATS = 10


class Walk:
    """One seat's walk, as far as it has come.

    Attributes:
        levels: The player's turns so far.
        frontier: The keys of the positions in which it is to move next.
        losses: The keys of the final positions that it has lost, by how many turns it had had.
        draws: The keys of the positions from which a game is drawn by the next turn, by turn.
        worst_payoff: Its lowest, among the games that have ended.
        is_whole: False once positions, or other orders of moves that may matter, were left out.
    """

    def __init__(self, game: Game, graph: Graph) -> None:
        self.game, self.graph = game, graph
        self.levels: list[Level] = []
        self.losses: dict[int, np.ndarray] = {}
        self.draws: dict[int, np.ndarray] = {}
        self.worst_payoff: float | None = None
        self.is_whole, self.frontier = True, np.zeros(0, np.int64)
        self._arrive(graph.start())

    @property
    def is_over(self) -> bool:
        return not len(self.frontier)

    @property
    def is_complete(self) -> bool:
        """Whether every game has been followed to its end."""
        return self.is_over and self.is_whole

    @property
    def positions(self) -> int:
        return sum(len(level.keys) for level in self.levels)

    @property
    def lost_positions(self) -> int:
        return sum(map(len, self.losses.values()))

    @property
    def drawn_positions(self) -> int:
        return sum(map(len, self.draws.values()))

    def run(self, choose: Chooser, budget: int | None = None) -> Self:
        """Go to the end, or through about `budget` positions.

        To keep to a budget, it goes on only from the positions that the player likes least.
        """
        while not self.is_over:
            width = None
            if budget is not None:
                left = budget - self.positions - len(self.frontier)
                width = max(1, left // max(2, self.game.max_moves + 1 - 2 * len(self.levels)))
            self.advance(choose, width)
        return self

    def advance(self, choose: Chooser, width: int | None = None) -> None:
        """Make the player's move, and then every reply, in at most `width` of the positions."""
        moves, values = choose(self)
        level = followed = Level(self.frontier, moves)
        if width is not None and len(moves) > width:
            rows = self._least_liked(values, width)
            followed = Level(level.keys[rows], moves[rows])
        self._check_fits(len(followed.keys))
        replies = self.graph.replies(followed, len(self.levels))
        if len(drawn := followed.keys[replies.endings == 0]):
            self.draws[len(self.levels)] = drawn
        self.levels.append(level)
        self._arrive(replies)

    def narrow(self, values: np.ndarray, width: int) -> None:
        """Keep only so many of the frontier's positions: those with the lowest values."""
        if len(self.frontier) > width:
            self.frontier = self.frontier[self._least_liked(values, width)]

    def games_to(self, keys: np.ndarray, turn: int | None = None) -> Tensor:
        """A game to each of these positions of one turn, by default the frontier's."""
        games = self.graph.games_to(keys, self.levels[:turn])
        return F.pad(games, (0, self.game.max_moves - games.shape[1]), value=NO_MOVE)

    def lost_games(self, most: int) -> Tensor:
        """Up to so many, spread evenly over all of them from the shortest on, padded with -1."""
        return self._some_games_to(self.losses, most)

    def games_before_draws(self, most: int) -> Tensor:
        """The same for the drawn games, each up to the player's last turn."""
        return self._some_games_to(self.draws, most)

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        """Up to so many positions from each turn, as games, and a mask of the player's moves.

        Those of the first turns come several times, since all the others follow from them.
        """
        games, chosen = [], []
        for turn, (keys, moves) in enumerate(self.levels):
            places = np.linspace(0, len(keys) - 1, min(count, _REPEATS * len(keys)))
            rows = places.round().astype(int)
            games.append(self.games_to(keys[rows], turn))
            chosen.append(torch.from_numpy(moves[rows, None] == np.arange(self.game.num_actions)))
        return torch.cat(games), torch.cat(chosen)

    def _some_games_to(self, by_turn: dict[int, np.ndarray], most: int) -> Tensor:
        games = [torch.zeros(0, self.game.max_moves, dtype=torch.long)]
        stride = -(-sum(map(len, by_turn.values())) // most)
        games += [self.games_to(keys[::stride], turn) for turn, keys in by_turn.items()]
        return torch.cat(games)[:most]

    def _least_liked(self, values: np.ndarray, width: int) -> np.ndarray:
        self.is_whole = False
        return np.sort(values.argsort(kind="stable")[:width])

    def _arrive(self, replies: Replies) -> None:
        self.frontier, self.is_whole = replies.keys, self.is_whole and not replies.is_cut
        if len(replies.lost):
            self.losses[len(self.levels)] = replies.lost
        payoffs = [payoff for payoff in (self.worst_payoff, replies.worst) if payoff is not None]
        self.worst_payoff = min(payoffs, default=None)

    def _check_fits(self, moves: int) -> None:
        plies = int((self.games_to(self.frontier[:1]) != NO_MOVE).sum())
        next_turn = f"after {self.positions:,} positions, ply {plies + 2}"
        check_fits(self.graph, moves, next_turn, f": stop sooner, with --plies {plies}")
