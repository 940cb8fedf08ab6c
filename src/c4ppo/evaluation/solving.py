"""Exact answers about any game: by its own accelerators if it has them, or else by general code."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor

from c4ppo.envs.make import make_env
from c4ppo.envs.samples import pace_of, size_of
from c4ppo.envs.simulators import simulator_of
from c4ppo.games.answers import ILLEGAL, UNSOLVED
from c4ppo.games.chance import random_legal_moves
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.lookahead import minimax
from c4ppo.games.lookahead.graph import Graph, StateGraph
from c4ppo.games.lookahead.walk import Walk
from c4ppo.games.positions import Positions, padded, without_padding
from c4ppo.games.scored import ScoredPositions, UnsolvedError
from c4ppo.support.progress import Progress

_SECONDS_FOR_A_POSITION, _SECONDS_FOR_A_SET = 5, 10
"""The general solver's budgets. They are turned into moves, so that results repeat exactly."""
_MOST_RANDOM_GAMES, _MOST_FROM_THE_END = 300, 12
_MOVES_FOR_A_POSITION = 500
"""A slow game gets fewer test positions, so that the solver can spend this much on each."""
_QUICK_NODES = 20_000_000


def new_walk(game: Game, seat: int, opening: Sequence[int] = (), plies: int | None = None) -> Walk:
    """An exhaustive search of the games that a deterministic player can reach from this seat."""
    return Walk(game, new_graph(game, seat, opening, plies))


def new_graph(
    game: Game, seat: int, opening: Sequence[int] = (), plies: int | None = None
) -> Graph:
    game.require_foresight("the walk")
    plies = min(plies or game.max_moves, game.max_moves)
    if game.extras.graph:
        return game.extras.graph(seat, opening, plies)
    return StateGraph(simulator_of(game), seat, opening, plies)


def outcomes_of(game: Game, games: Tensor, seconds: float = _SECONDS_FOR_A_POSITION) -> Tensor:
    """`Scores.outcomes` after these moves, by the general solver in about so many seconds."""
    game.require_foresight("the solver")
    simulator = simulator_of(game)
    budget = int(seconds * pace_of(game))
    return minimax.solve(Positions.of(simulator, games), budget).outcomes()


def best_outcomes(outcomes: Tensor) -> Tensor:
    """Each position's own outcome, from those of its moves, or `UNSOLVED`."""
    return outcomes.amax(1).masked_fill((outcomes == 1).any(1), 1)


def first_seats_outcome(game: Game) -> int | None:
    """With perfect play: 1, 0 or -1, or `None` if the solver can't tell."""
    return _first_seats_outcome(game, game.factory)


@lru_cache(maxsize=8)
def _first_seats_outcome(game: Game, _factory: object) -> int | None:
    if game.extras.first_seats_outcome:
        return game.extras.first_seats_outcome()
    outcome = int(best_outcomes(outcomes_of(game, padded([[]]))))
    return None if outcome == UNSOLVED else outcome


def seats_that_need_not_lose(game: Game) -> tuple[int, ...]:
    """Both, but for one that is known to lose against perfect play."""
    return {1: (0,), -1: (1,)}.get(first_seats_outcome(game) or 0, (0, 1))


def blunders(
    game: Game,
    lost_games: Tensor,
    seat: int,
    nodes: int,
    progress: Progress | None = None,
    before_draws: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The last position of each game that this seat had not yet lost, and its best moves there.

    With `before_draws`, which are unfinished games, it is the last that the seat could still win.

    Returns:
        The distinct positions as moves, padded with -1, and a mask of the moves.
    """
    waiting, target = _without_last_moves(lost_games), 0
    if before_draws is not None:
        waiting, target = torch.cat([waiting, before_draws]), 1
    if game.extras.blunders:
        return game.extras.blunders(waiting, seat, target, nodes, progress)
    simulator, waiting = simulator_of(game), _distinct(waiting)
    found = [(lost_games[:0], torch.zeros(0, game.num_actions, dtype=torch.bool))]
    while len(waiting):
        is_own_turn = Positions.of(simulator, waiting).seat == seat
        is_lost = torch.zeros_like(is_own_turn)
        if len(own := waiting[is_own_turn]):
            outcomes = outcomes_of(game, own, seconds=1)
            best = best_outcomes(outcomes)
            is_blunder = (best >= target) & (best != UNSOLVED)
            found.append((own[is_blunder], (outcomes == best[:, None])[is_blunder]))
            is_lost[is_own_turn] = best < target
        waiting = _one_move_earlier(waiting[is_lost | ~is_own_turn])
        if progress:
            progress(1)
    positions, moves = zip(*found, strict=True)
    return torch.cat(positions), torch.cat(moves)


def _one_move_earlier(games: Tensor) -> Tensor:
    return _distinct(_without_last_moves(games))


def _without_last_moves(games: Tensor) -> Tensor:
    """A game with no move is left out."""
    games = games[games[:, 0] != NO_MOVE]
    return games.scatter(1, (games != NO_MOVE).sum(1, keepdim=True) - 1, NO_MOVE)


def _distinct(games: Tensor) -> Tensor:
    return games.unique(dim=0) if len(games) else games


def with_scores(
    positions: ScoredPositions, progress: Progress | None = None, *, quickly: bool = False
) -> ScoredPositions:
    """Ask the solver for the scores that are missing. It may raise an `UnsolvedError`."""
    game, scores = positions.game, list(positions.scores)
    for row, moves in enumerate(positions.moves):
        scores[row] = scores[row] or _scores_after(game, moves, quickly)
        if progress:
            progress(1)
    only_outcomes = positions.outcomes_only or not game.extras.solve
    return replace(positions, scores=scores, outcomes_only=only_outcomes)


def _scores_after(game: Game, moves: Tensor, quickly: bool) -> tuple[int, ...]:
    if game.extras.solve:
        return game.extras.solve(moves.tolist(), _QUICK_NODES if quickly else None)
    outcomes = outcomes_of(game, moves[None], 1 if quickly else _SECONDS_FOR_A_POSITION)[0]
    if UNSOLVED in outcomes:
        position = game.write_moves(moves.tolist()) or "the first position"
        raise UnsolvedError(f"{position} is too early in a game of {game.name} for the solver")
    return tuple(outcomes.tolist())


def scored_positions(game: Game) -> ScoredPositions:
    """Those on which `eval` counts mistakes. Nothing trains on them."""
    if game.extras.scored_positions:
        return game.extras.scored_positions()
    return _within_the_solvers_reach(game, game.factory)


@lru_cache(maxsize=4)
def _within_the_solvers_reach(game: Game, _factory: object) -> ScoredPositions:
    """Late positions of random games in which the solver proves that some move is a mistake."""
    if game.has_hidden_information or game.has_chance:
        raise UnsolvedError(
            f"no solver can judge the moves of {game.name}, which has chance or hidden "
            "information: measure the player with match, or with exploit --method exact"
        )
    logging.getLogger("c4ppo").info(f"Solving test positions of {game.name}...")
    seconds = _SECONDS_FOR_A_SET / 2
    # Each of a game's late positions is reached by playing that game again.
    cost = max(_MOVES_FOR_A_POSITION, _MOST_FROM_THE_END * size_of(game).length / 2)
    affordable = int(seconds * pace_of(game) / cost)
    games = _random_games(game, max(1, min(_MOST_RANDOM_GAMES, affordable)))
    if not simulator_of(game).is_vectorized:  # each of its states may take several kilobytes
        seconds /= 2
    found: dict[tuple[int, ...], tuple[int, ...]] = {}
    for _ in range(_MOST_FROM_THE_END):
        if not len(games := _one_move_earlier(games)):
            break
        outcomes = outcomes_of(game, games, seconds)
        best = best_outcomes(outcomes)
        can_err = ((outcomes < best[:, None]) & (outcomes != ILLEGAL)).any(1) & (best != UNSOLVED)
        for moves, scores in zip(games[can_err].tolist(), outcomes[can_err].tolist(), strict=True):
            found[tuple(moves)] = tuple(scores)
        if (outcomes == UNSOLVED).any():  # the budget was spent, and the halves add up to the whole
            seconds /= 2
    if not found:
        raise UnsolvedError(
            f"the solver reaches no position of {game.name} in which a move is a mistake: "
            "measure the player with match"
        )
    positions, sets = torch.tensor(list(found)), ["late"] * len(found)
    return ScoredPositions(game, positions, sets, list(found.values()), outcomes_only=True)


def _random_games(game: Game, count: int) -> Tensor:
    env = make_env(game, count, seed=0)
    while not env.over.all():
        env.step(random_legal_moves(env.legal(), env.generator))
    return without_padding(env.moves)
