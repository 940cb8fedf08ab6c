"""Players without a network that go by the rules alone. Agents are measured against them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.players.player import uniform_over
from c4ppo.envs.make import make_env
from c4ppo.envs.samples import size_of
from c4ppo.envs.simulators import simulator_of
from c4ppo.envs.turn import Turn
from c4ppo.games.answers import UNSOLVED
from c4ppo.games.chance import random_legal_moves
from c4ppo.games.game import Game
from c4ppo.games.lookahead import minimax, tree_search
from c4ppo.games.scored import UnsolvedError
from c4ppo.support.errors import InputError

MAX_DEPTH, MAX_PLAYOUTS = 8, 1_000_000
_MAX_LEAVES = 9**MAX_DEPTH  # so games with 10 moves or more allow less depth
_SOLVER_SECONDS, _MOST_SOLVER_MOVES = 10, 2_000_000  # it keeps all its moves in memory
_FEWEST_RANDOM_GAMES, _MOST_RANDOM_GAMES, _MOST_RANDOM_STEPS = 16, 256, 300
_SECONDS_OF_RANDOM_GAMES = 0.5


def _uniform_over_best(scores: Tensor) -> Tensor:
    return uniform_over(scores == scores.amax(1, keepdim=True))


@dataclass(frozen=True)
class GreedyPlayer:
    """In Connect Four it wins at once if it can, else blocks such a win, else plays at random.

    In any other game it favours the moves that have paid best in random games.
    """

    def __call__(self, turn: Turn) -> Tensor:
        game = turn.game
        if game.extras.wins_and_blocks and not game.has_hidden_information:
            wins, blocks = game.extras.wins_and_blocks(turn.moves)
            urgency = turn.action_mask.long().masked_fill(blocks, 2).masked_fill(wins, 3)
            return _uniform_over_best(urgency)
        merits = _merits_of_moves(game, game.factory).to(turn.obs.device)[turn.obs[:, -1].long()]
        return merits.masked_fill(~turn.action_mask, -torch.inf).softmax(1)

    def __str__(self) -> str:
        return "greedy"


@lru_cache(maxsize=8)
def _merits_of_moves(game: Game, _factory: object) -> Tensor:
    """By how many standard errors each move beat its seat's mean result, (seats, actions)."""
    steps: list[tuple[Tensor, Tensor, Tensor]] = []
    budget = _SECONDS_OF_RANDOM_GAMES * simulator_of(game).moves_a_second
    games = int(budget / min(size_of(game).length, _MOST_RANDOM_STEPS))
    env = make_env(game, min(max(games, _FEWEST_RANDOM_GAMES), _MOST_RANDOM_GAMES), seed=0)
    while not env.over.all() and len(steps) < _MOST_RANDOM_STEPS:
        actions = random_legal_moves(env.legal(), env.generator)
        steps.append((env.seat, actions, ~env.over))
        env.step(actions)
    seats, actions, made = map(torch.stack, zip(*steps, strict=True))
    leads = (env.totals - env.totals.mean()) / env.totals.std().clamp(min=1e-6) * (1 - 2 * seats)
    sums, counts = torch.zeros(2, 2, game.num_actions)
    sums.index_put_((seats[made], actions[made]), leads[made], accumulate=True)
    counts.index_put_((seats[made], actions[made]), torch.ones(()), accumulate=True)
    return sums / counts.clamp(min=1).sqrt()


@dataclass(frozen=True)
class MinimaxPlayer:
    """Draws at random among the moves with the best score."""

    depth: int

    def __call__(self, turn: Turn) -> Tensor:
        positions = turn.to_look_ahead("minimax")
        if int(turn.action_mask.sum(1).max()) ** self.depth > _MAX_LEAVES:
            raise InputError(f"{self} is too deep for {turn.game.name}: lower its depth")
        return _uniform_over_best(minimax.minimax_scores(positions, self.depth))

    def __str__(self) -> str:
        return f"minimax:{self.depth}"


@dataclass(frozen=True)
class PerfectPlayer:
    """Draws at random among the moves that win soonest, or else draw, or else lose latest."""

    def __call__(self, turn: Turn) -> Tensor:
        if solve := turn.game.extras.solve:
            scores = [solve(moves, None) for moves in turn.moves.tolist()]
            return _uniform_over_best(turn.moves.new_tensor(scores))
        positions = turn.to_look_ahead("the solver")
        _, firsts, copies = np.unique(turn.moves.cpu(), True, True, axis=0)
        distinct = positions.select(torch.from_numpy(firsts).to(turn.moves))
        budget = min(_SOLVER_SECONDS * positions.simulator.moves_a_second, _MOST_SOLVER_MOVES)
        found = minimax.solve(distinct, budget)
        if ((found.outcomes() == UNSOLVED).any(1) & (found.lower.amax(1) < 1)).any():
            raise UnsolvedError(
                f"{turn.game.name} is too large for the perfect player, which gives up after "
                f"{budget:,} moves: use minimax or mcts"
            )
        return _uniform_over_best(found.lower)[torch.from_numpy(copies).view(-1)]

    def __str__(self) -> str:
        return "perfect"


@dataclass(frozen=True)
class MctsPlayer:
    """Tree search by random playouts. It returns moves, since their probabilities are not known."""

    simulations: int

    def __call__(self, turn: Turn) -> Tensor:
        positions = turn.to_look_ahead("mcts", weighs_chance=True)
        judge = tree_search.by_playouts(turn.generator)
        results = tree_search.search(positions, judge, self.simulations)
        return turn.moves.new_tensor([result.move for result in results])

    def __str__(self) -> str:
        return f"mcts:{self.simulations}"
