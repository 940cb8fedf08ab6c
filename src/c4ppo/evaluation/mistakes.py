"""A player's moves and values, judged against solved positions."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.player import Player
from c4ppo.collect import distribution
from c4ppo.envs.simulators import simulator_of
from c4ppo.evaluation.opinions import consult
from c4ppo.evaluation.solving import best_outcomes
from c4ppo.games.answers import ILLEGAL, UNSOLVED
from c4ppo.games.lookahead.minimax import minimax_scores
from c4ppo.games.positions import Positions
from c4ppo.games.scored import ScoredPositions, UnsolvedError
from c4ppo.support.intervals import mean_interval
from c4ppo.support.progress import Progress


@dataclass(frozen=True)
class Assessment:
    """How a player did on solved positions. A rate is in 0..1, or `None` if nothing tests it."""

    positions: int
    """How many there were."""
    mistake_rate: float
    """How often a judged move worsens the game's outcome: the mean over the sets."""
    interval: tuple[float, float]
    """Its 95% interval. At its lower end the `unsolved_moves` are good, at its upper mistakes."""
    by_set: dict[str, float]
    """The mistake rate in each set of positions."""
    interval_by_set: dict[str, tuple[float, float]]
    """The 95% interval of each of those."""
    missed_wins: float | None
    """Where a move wins at once, how often it is not played."""
    missed_blocks: float | None
    """Where blocking such a move saves the game, how often it is not done."""
    allowed_wins: float | None
    """Where it can be avoided, how often the opponent is left such a move, in lost games too."""
    value_accuracy: float | None
    """How often the network's value names the outcome."""
    value_error: float | None
    """The value's mean squared error."""
    good_moves: float
    """The share of the judged moves that keep the outcome."""
    unsolved_moves: float
    """The share of the moves that were beyond the solver's reach. Those rates leave them out."""
    perfect_moves: float | None
    """The share that have the best score, where the scores tell how soon a game ends."""


def assess(
    player: Player, positions: ScoredPositions, progress: Progress | None = None
) -> Assessment:
    """Judge a player on scored positions. A mistake is a move that worsens the game's outcome.

    A player that draws its moves is charged the probability that it draws a mistake.
    """
    game, scores = positions.game, torch.tensor(positions.scores)
    choices, _, values = consult(player, game, positions.moves, progress)
    values = None if values is None else values / game.payoff_scale
    outcomes = _outcomes(positions)
    best = best_outcomes(outcomes)

    def chance_of(faults: Tensor) -> Tensor:
        return (choices.double() * faults).sum(1) + ~choices.any(1)  # a forfeit is every fault

    mistakes = chance_of(outcomes < best[:, None])
    slower = chance_of(scores < scores.amax(1, keepdim=True))
    unsolved = (choices.double() * (outcomes == UNSOLVED)).sum(1)
    members: dict[str, list[int]] = {}
    for index, name in enumerate(positions.sets):
        members.setdefault(name, []).append(index)
    judged = 1 - unsolved
    if not judged.any():
        raise UnsolvedError(
            f"all of the player's moves in {game.name} are beyond the solver: measure it with match"
        )
    members = {name: rows for name, rows in members.items() if judged[rows].any()}
    by_set = {n: float(mistakes[rows].sum() / judged[rows].sum()) for n, rows in members.items()}
    distinct = len(positions.moves.unique(dim=0)) / len(positions)

    def interval_of(*sets: list[int]) -> tuple[float, float]:
        low, _ = mean_interval(*(mistakes[rows] for rows in sets), distinct=distinct)
        _, high = mean_interval(*((mistakes + unsolved)[rows] for rows in sets), distinct=distinct)
        return low, high

    start = Positions.of(simulator_of(game), positions.moves)
    wins, safe = minimax_scores(start, 1) > 0, minimax_scores(start, 2) >= 0
    can_win, find_blocks = wins.any(1), game.extras.wins_and_blocks
    blocks = find_blocks(positions.moves)[1] if find_blocks else torch.zeros_like(wins)
    must_block = blocks.any(1) & ~can_win & (best >= 0)
    can_slip = ~can_win & safe.any(1) & (safe != start.legal()).any(1)
    return Assessment(
        positions=len(positions),
        mistake_rate=sum(by_set.values()) / len(by_set),
        interval=interval_of(*members.values()),
        by_set=by_set,
        interval_by_set={name: interval_of(rows) for name, rows in members.items()},
        missed_wins=_mean(chance_of(~wins)[can_win]),
        missed_blocks=_mean(chance_of(~blocks)[must_block]),
        allowed_wins=_mean(chance_of(~safe)[can_slip]),
        value_accuracy=None if values is None else _mean(_as_outcome(values) == best),
        value_error=None if values is None else _mean((values - best).square()),
        good_moves=max(0.0, 1 - float(mistakes.sum() / judged.sum())),
        unsolved_moves=float(unsolved.mean()),
        perfect_moves=None if positions.outcomes_only else max(0.0, 1 - float(slower.mean())),
    )


class MistakeMeter:
    """The `mistake_rate` of `assess` alone, for an agent that is measured again and again."""

    def __init__(self, positions: ScoredPositions, agent: Agent) -> None:
        start = Positions.of(simulator_of(positions.game, agent.device), positions.moves)
        self._features = agent.frozen().compute_features(start.observe())
        self._mask, outcomes = start.legal(), _outcomes(positions)
        sizes = Counter(positions.sets)
        shares = torch.tensor([1 / sizes[name] / len(sizes) for name in positions.sets]).double()
        self._costs = (shares[:, None] * (outcomes < outcomes.amax(1, True))).to(agent.device)

    def __call__(self, agent: Agent) -> float:
        """Of that agent as it is now, or of one of its snapshots."""
        # A copy is never compiled, which for these few rows would take longer than it saves.
        moves = agent.frozen().top_moves(self._features, self._mask)
        return float(distribution.pick(self._costs, moves).sum())


def _outcomes(positions: ScoredPositions) -> Tensor:
    scores = torch.tensor(positions.scores)
    return scores.where((scores == ILLEGAL) | (scores == UNSOLVED), scores.sign())


def _as_outcome(values: Tensor) -> Tensor:
    """A win above 1/3, a loss below -1/3, and a draw between."""
    return values.sign() * (values.abs() > 1 / 3)


def _mean(samples: Tensor) -> float | None:
    return float(samples.double().mean()) if len(samples) else None
